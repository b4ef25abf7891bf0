"""What the three classifiers share as scikit-learn estimators."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from wardwatch.learn.reading import Reader
from wardwatch.model.detector import Feature


class TableClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """It takes arrays and frames, with categories and missing values."""

    def _keep_features(self, features: tuple[Feature, ...], named: bool) -> None:
        self.features_, self.n_features_in_ = features, len(features)
        self._reader = Reader(features, named, type(self).__name__)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array([feature.name for feature in features], object)

    def _rows(self, X: Any) -> NDArray[Any]:
        # For one row, scikit-learn's own check would take ten times as long as the model.
        if not hasattr(self, "_reader"):
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet: call 'fit' first")
        return self._reader(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
