"""The kernel model as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import _check_sample_weight

from wardwatch.learn.encoding import encode, encode_labels, learn_encoding
from wardwatch.learn.estimator import TableClassifier
from wardwatch.learn.kernel.fitting import fit_in_full
from wardwatch.learn.kernel.inputs import as_rows
from wardwatch.learn.kernel.settings import EQUAL, KernelSettings
from wardwatch.model.kernel import MAX_COMPONENTS
from wardwatch.model.kernel.scoring import Floats


@dataclass(repr=False, eq=False)
class NystromClassifier(TableClassifier):
    """A linear model on an approximate Gaussian kernel, with its own selection, scaling and filling of gaps.

    It is small and quick, but far from its landmarks it answers with its intercept alone: see `clip`. After Tarish and
    others (2026); Williams and Seeger (2001) for the map.

    Parameters
    ----------
    n_components : int, at most 5000
        How many landmarks or random waves. Landmarks that repeat others are left out of the model.
    gamma : float or "scale"
        The kernel is exp(-gamma d^2), for a distance d between standardised rows.
    C : float
        Greater values regularise less.
    landmarks : "uniform", "kmeans", "leverage", "qi-awns", or rows like those of `X`
    map : "nystrom" or "fourier"
    head : "logistic" or "svm"
        The SVM's probabilities are a softmax of its decisions, with a temperature fitted on the training rows.
    balance : "none", "weights" or "smote"
        SMOTE is applied after the map.
    percentile : float in (0, 100]
        The share of columns to keep, by their ANOVA F.
    pool : int or None
        How many rows landmarks are sought among. None is all.
    importance_weights : four numbers, or "search"
        For QI-AWNS: uncertainty, nearness to the boundary, representativeness and rarity of the class. The search
        scores ten sets of weights by balanced accuracy on a fifth of the rows.
    top_m : bool
        Whether QI-AWNS takes the most important rows instead of drawing them.
    kmeans_inits : int
    leverage_ridge : float
    squash : bool
        Whether numbers become sign(x) log(1 + |x|) first, which suits counts and rates.
    clip : bool
        Whether numbers are held within their training range. If not, an infinite one counts as missing.
    nominal : sequence of column names or positions, or None
        Columns of numbers to take as categories. Text and categorical columns always are.
    random_state : int, RandomState or None

    Attributes
    ----------
    kernel_ : Kernel
    landmarks_ : ndarray of shape (landmarks, columns), or None for the Fourier map
        In the units of `X`, with categories as their positions and NaN in unused columns.
    scores_, support_ : ndarray of shape (columns,)
        Each column's ANOVA F, and whether it was kept.
    importance_weights_ : tuple of four floats, or None without QI-AWNS
    classes_ : ndarray of shape (classes,)
    features_ : tuple of Feature

    Examples
    --------
    >>> model = NystromClassifier(gamma=1).fit([[1], [2], [30], [31], [60]], ["odd", "odd", "usual", "usual", "odd"])
    >>> model.predict([[29], [58]]).tolist()
    ['usual', 'odd']
    """

    n_components: int = 600
    gamma: float | str = 0.1
    C: float = 100.0
    landmarks: Any = "uniform"
    _: KW_ONLY
    map: str = "nystrom"
    head: str = "logistic"
    balance: str = "none"
    percentile: float = 100.0
    pool: int | None = 5000
    importance_weights: Sequence[float] | str = EQUAL
    top_m: bool = False
    kmeans_inits: int = 3
    leverage_ridge: float = 0.1
    squash: bool = False
    clip: bool = False
    nominal: Sequence[int | str] | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on (rows, columns) `X`: an array, or a pandas or Polars frame. NaN and null are missing values."""
        settings = settings_of(self)
        rows, features, named = learn_encoding(X, () if self.nominal is None else self.nominal)
        classes, labels = encode_labels(y, type(self).__name__)
        check_consistent_length(rows, labels)
        weights = _check_sample_weight(sample_weight, rows, dtype=np.float64, ensure_non_negative=True)
        given = None if isinstance(self.landmarks, str) else encode(self.landmarks, features, named, "landmarks")
        fitted = fit_in_full(rows, labels, features, tuple(map(str, classes)), settings, weights, given)

        self.kernel_, self.importance_weights_ = fitted.kernel, fitted.importance_weights
        self.landmarks_ = None if fitted.landmarks is None else as_rows(fitted.kernel, fitted.landmarks, len(features))
        self.scores_, self.support_ = fitted.selection.scores, fitted.selection.support
        self.classes_ = classes
        self._keep_features(features, named)
        return self

    def decision_function(self, X: Any) -> Floats:
        """(rows, classes); or for two classes (rows,), where a positive value stands for the second."""
        rows = self._rows(X)
        decisions = self.kernel_.decisions(rows)
        return decisions[:, 1] - decisions[:, 0] if len(self.classes_) == 2 else decisions

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes). A frame's columns are matched by name, and an unseen category is a missing value."""
        rows = self._rows(X)
        return self.kernel_.probabilities(rows)

    def predict(self, X: Any) -> NDArray[Any]:
        rows = self._rows(X)
        return np.asarray(self.classes_[self.kernel_.decisions(rows).argmax(axis=1)])


def settings_of(estimator: Any) -> KernelSettings:
    """The checked settings that an estimator's parameters stand for."""
    parameters = estimator.get_params()
    chosen = {field.name: parameters[field.name] for field in fields(KernelSettings) if field.name in parameters}
    if not isinstance(estimator.landmarks, str):
        if len(shape := np.shape(chosen.pop("landmarks"))) != 2 or not 1 <= shape[0] <= MAX_COMPONENTS:
            raise ValueError(f"landmarks must be a strategy's name, or a table of 1 to {MAX_COMPONENTS} rows")
        if chosen.get("map") == "fourier":
            raise ValueError("the fourier map has no landmarks, so none can be given")
    state = estimator.random_state
    seed = int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31 - 1))
    return KernelSettings(**chosen, seed=seed)
