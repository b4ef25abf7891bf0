"""C4.5 as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_consistent_length
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import _check_sample_weight

from wardwatch.learn.c45.fitting import CONFIDENCE, Settings, fit_c45
from wardwatch.learn.c45.records import Floats, cases_of
from wardwatch.learn.encoding import encode_labels, learn_encoding
from wardwatch.learn.estimator import TableClassifier

MAX_ROWS = 2**31 - 1
MAX_WEIGHT = 1e15


@dataclass(repr=False, eq=False)
class C45Classifier(TableClassifier):
    """A C4.5 decision tree: gain ratio, multiway nominal splits, fractional missing values, error-based pruning.

    One tree is readable and quick, but less accurate than a forest. Weights count as rows, so weights that sum to 1
    give a single leaf. See Quinlan, "C4.5: Programs for Machine Learning" (1993) and "Improved Use of Continuous
    Attributes in C4.5" (1996).

    Parameters
    ----------
    confidence : float in (0, 0.5], or None
        Lower values prune more. None does not prune.
    min_leaf : float
        The weight that at least two branches of a split must have.
    min_gap : float
        Neighbouring values are cut apart only if they differ by more. Use 0 for columns of tiny numbers.
    subtree_raising : bool
        Whether pruning may put a split's heaviest branch in its place.
    rising : bool
        For columns that are all evidence of the last class: cut only where that class is commoner above than below.
    nominal : sequence of column names or positions, or None
        Columns of numbers to take as categories. Text and categorical columns always are.

    Attributes
    ----------
    tree_ : Tree
    n_leaves_ : int
    classes_ : ndarray of shape (classes,)
    features_ : tuple of Feature
        The name of each column, and the categories of the nominal ones.

    Examples
    --------
    >>> C45Classifier().fit([[1], [2], [3], [40], [50], [60]], ["benign"] * 3 + ["scan"] * 3).predict([[45]]).tolist()
    ['scan']
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "confidence": [Interval(Real, 0, 0.5, closed="right"), None],
        "min_leaf": [Interval(Real, 0, None, closed="neither")],
        "min_gap": [Interval(Real, 0, None, closed="left")],
        "subtree_raising": ["boolean"],
        "rising": ["boolean"],
        "nominal": ["array-like", None],
    }

    confidence: float | None = CONFIDENCE
    min_leaf: float = 2
    _: KW_ONLY
    min_gap: float = 1e-5
    subtree_raising: bool = True
    rising: bool = False
    nominal: Sequence[int | str] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on (rows, columns) `X`: an array, or a pandas or Polars frame. NaN and null are missing values."""
        self._validate_params()
        rows, features, named = learn_encoding(X, () if self.nominal is None else self.nominal)
        if len(rows) > MAX_ROWS:
            raise ValueError(f"X has {len(rows)} rows, and the limit is {MAX_ROWS}")
        classes, labels = encode_labels(y, type(self).__name__)
        check_consistent_length(rows, labels)
        weights = _check_sample_weight(sample_weight, rows, dtype=np.float64, ensure_non_negative=True)
        if not weights.all():
            rows, labels, weights = rows[weights > 0], labels[weights > 0], weights[weights > 0]
        if not len(rows):
            raise ValueError("every sample weight is zero")
        if weights.sum() > MAX_WEIGHT:
            raise ValueError(f"the sample weights add up to more than {MAX_WEIGHT:g}: scale them down")

        cases = cases_of(np.arange(len(rows)), labels, weights)
        settings = Settings(self.confidence, self.min_leaf, self.min_gap, self.subtree_raising, self.rising)
        self.tree_ = fit_c45(rows, cases, features, tuple(map(str, classes)), settings)
        self.classes_, self.n_leaves_ = classes, self.tree_.n_leaves
        self._keep_features(features, named)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes). A frame's columns are matched by name, and an unseen category is a missing value."""
        rows = self._rows(X)
        return self.tree_.probabilities(rows)

    def predict(self, X: Any) -> NDArray[Any]:
        rows = self._rows(X)
        return np.asarray(self.classes_.take(self.tree_.likeliest(rows)))
