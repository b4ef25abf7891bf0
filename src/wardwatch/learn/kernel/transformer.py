"""The Nyström map as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from wardwatch.learn.kernel.classifier import settings_of
from wardwatch.learn.kernel.landmarks import choose
from wardwatch.learn.kernel.maps import gamma_for, nystrom_map
from wardwatch.learn.kernel.settings import EQUAL
from wardwatch.model.kernel.scoring import Floats


@dataclass(repr=False, eq=False)
class NystromTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Features whose inner products approximate the Gaussian kernel, from landmarks chosen in one of four ways.

    It takes finite numbers as they are, so put a scaler before it. The parameters are `NystromClassifier`'s, but the
    weights of QI-AWNS cannot be "search": give `CANDIDATE_WEIGHTS` to a grid search instead. Only QI-AWNS uses `y`.

    Attributes
    ----------
    landmarks_ : ndarray of shape (landmarks, columns)
        There is a feature for each. Landmarks that repeat others add features that are always 0.

    Examples
    --------
    >>> features = NystromTransformer(gamma=1).fit_transform([[0.0], [1.0]])
    >>> (features @ features.T).round(3).tolist()
    [[1.0, 0.368], [0.368, 1.0]]
    """

    n_components: int = 600
    gamma: float | str = 0.1
    landmarks: Any = "uniform"
    _: KW_ONLY
    pool: int | None = 5000
    importance_weights: Sequence[float] = EQUAL
    top_m: bool = False
    kmeans_inits: int = 3
    leverage_ridge: float = 0.1
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        settings = settings_of(self)
        if settings.landmarks == "qi-awns":
            X, y = validate_data(self, X, y, dtype=np.float64)
            check_classification_targets(y)
            labels = np.unique(y, return_inverse=True)[1]
        else:
            X = validate_data(self, X, dtype=np.float64)
            labels = np.zeros(len(X), np.intp)
        gamma = gamma_for(X, settings.gamma)
        # The map keeps its landmarks in float32, which would blur columns that lie far from zero.
        self._centre = X.mean(axis=0)
        if isinstance(self.landmarks, str):
            self.landmarks_ = choose(X - self._centre, labels, gamma, settings) + self._centre
        else:
            self.landmarks_ = check_array(self.landmarks, dtype=np.float64, copy=True, input_name="landmarks")
            if self.landmarks_.shape[1] != X.shape[1]:
                raise ValueError(f"the landmarks have {self.landmarks_.shape[1]} columns, but X has {X.shape[1]}")
        self._map = nystrom_map(self.landmarks_ - self._centre, gamma)
        self._n_features_out = len(self.landmarks_)
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        features = np.zeros((len(X), self._n_features_out))
        self._map.fill(X - self._centre, features[:, : len(self._map.points)])
        return features

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = isinstance(self.landmarks, str) and self.landmarks == "qi-awns"
        return tags
