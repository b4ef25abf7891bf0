"""The settings of a random forest or of XGBoost. `evaluate` and `train` both build their classifiers from these."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

LIBRARIES = ("forest", "xgboost")
SKLEARN_BOOSTING = "boosting"
"""scikit-learn's histogram boosting, which `--kind auto` tries where XGBoost is not installed."""
MOST_ROWS = {"forest": 250_000, "xgboost": 500_000, SKLEARN_BOOSTING: 500_000}
"""More training rows are subsampled."""

_DEFAULTS: dict[str, dict[str, Any]] = {
    "forest": {"n_estimators": 200, "class_weight": "balanced"},
    "xgboost": {"n_estimators": 300, "class_weight": "balanced", "max_depth": 6},
    SKLEARN_BOOSTING: {"n_estimators": 100, "class_weight": None},
}
_POWERS = {"balanced": 1.0, "sqrt": 0.5, None: 0.0}

_Range = tuple[str, Callable[[Any], bool]]


def _whole(least: int, most: int) -> _Range:
    return f"a whole number from {least} to {most:,}", lambda x: isinstance(x, Integral) and least <= int(x) <= most


def _either(names: tuple[str | None, ...], numbers: _Range | None = None) -> _Range:
    wording = " or ".join([*map(str, names), *(numbers[:1] if numbers else ())])
    return wording, lambda x: x in names or bool(numbers and numbers[1](x))


_SHARE: _Range = "a share above 0 and up to 1", lambda x: isinstance(x, Real) and 0 < float(x) <= 1
_AMOUNT: _Range = "a number from 0 to 1,000", lambda x: isinstance(x, Real) and 0 <= float(x) <= 1000
_COMMON = {"n_estimators": _whole(1, 2000), "class_weight": _either(tuple(_POWERS))}
_RANGES: dict[str, dict[str, _Range]] = {
    "forest": _COMMON
    | {
        "max_depth": _either((None,), _whole(1, 1000)),
        "min_samples_leaf": _whole(1, 100_000),
        "max_features": _either(("sqrt",), _SHARE),
        "criterion": _either(("gini", "entropy")),
    },
    "xgboost": _COMMON
    | {
        "max_depth": _whole(1, 16),
        "learning_rate": _SHARE,
        "subsample": _SHARE,
        "colsample_bynode": _SHARE,
        "min_child_weight": _AMOUNT,
        "gamma": _AMOUNT,
        "max_bin": _whole(2, 4096),
    },
    SKLEARN_BOOSTING: _COMMON | {"max_leaf_nodes": _whole(2, 4096), "learning_rate": _SHARE, "max_features": _SHARE},
}


@dataclass(frozen=True)
class ForestSettings:
    """`options` have the library's names, and hold the defaults of Tarish and others for those that are not given.

    `class_weight` gives each class the same total weight if "balanced", and goes half way there if "sqrt".

    >>> ForestSettings("xgboost", {"max_depth": 3}).options
    {'n_estimators': 300, 'class_weight': 'balanced', 'max_depth': 3}
    """

    library: str  # one of LIBRARIES, or SKLEARN_BOOSTING
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.library not in _RANGES:
            raise ValueError(f"an ensemble is {' or '.join(LIBRARIES)}, not {self.library!r}")
        ranges = _RANGES[self.library]
        for name, value in self.options.items():
            if name not in ranges:
                raise ValueError(f"{self.library} has no setting {name!r}; it has {', '.join(ranges)}")
            if isinstance(value, bool) or not ranges[name][1](value):
                raise ValueError(f"{name} must be {ranges[name][0]}, not {value!r}")
        object.__setattr__(self, "options", _DEFAULTS[self.library] | dict(self.options))

    def but(self, **options: Any) -> "ForestSettings":
        return ForestSettings(self.library, {**self.options, **options})

    def classifier(self, seed: int) -> Any:
        """The library's own. Its fit is to be given `class_weights`."""
        options = {name: value for name, value in self.options.items() if name != "class_weight"}
        if self.library == "forest":
            from sklearn.ensemble import RandomForestClassifier

            if options.get("max_features") == 1:
                options["max_features"] = 1.0  # all columns, where scikit-learn would read one
            return RandomForestClassifier(random_state=seed % 2**32, **options)
        if self.library == SKLEARN_BOOSTING:
            from sklearn.ensemble import HistGradientBoostingClassifier

            # Without the penalty, a leaf of a few sure rows takes a step that ruins the fit.
            fixed = {"max_iter": options.pop("n_estimators"), "l2_regularization": 1, "min_samples_leaf": 5}
            return HistGradientBoostingClassifier(early_stopping=False, random_state=seed % 2**32, **fixed, **options)
        from xgboost import XGBClassifier

        # More threads would add in another order, and so give another model.
        return XGBClassifier(n_jobs=1, random_state=seed % 2**32, **options)


def class_weights(labels: NDArray[Any], class_weight: str | None) -> NDArray[np.float64]:
    """Each row's weight. Their mean is 1."""
    _, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
    power = _POWERS[class_weight]
    return np.asarray((len(labels) / (np.sum(counts ** (1 - power)) * counts**power))[numbers])
