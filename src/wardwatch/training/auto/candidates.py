"""The models that `--kind auto` tries. Their settings were chosen on validation rows of the public tables."""

from dataclasses import asdict, replace
from importlib.util import find_spec
from typing import Any, NamedTuple

from wardwatch.learn.forest.fitting import first_rounds
from wardwatch.learn.forest.settings import SKLEARN_BOOSTING, ForestSettings
from wardwatch.model.detector import Model
from wardwatch.training.prediction import TREE
from wardwatch.training.preparation import Preparation
from wardwatch.training.tables import TABLE_KERNEL

_LADDER = (1, 2, 3, 5, 7, 10, 14, 20, 30, 45, 70, 100)
_FEWEST_UNLIMITED = 30  # rounds. With no budget, fewer could win only by chance

_EVEN = {"class_weight": "sqrt"}  # macro-F1 wants small classes to count for more, but "balanced" overshoots
_FORESTS: dict[str, dict[str, Any]] = {
    "forest": {"n_estimators": 45, "min_samples_leaf": 2, "max_features": 0.3, "criterion": "entropy", **_EVEN},
}
_SMALL_FORESTS: dict[str, dict[str, Any]] = {
    "forest, leaves of 20": {"n_estimators": 14, "min_samples_leaf": 20, "max_features": 0.5, "class_weight": None},
}
_FINE = {"min_child_weight": 0.3, "max_bin": 1024, **_EVEN}
_SLOW = {"learning_rate": 0.1, "subsample": 0.8, **_FINE}
_BOOSTERS: dict[str, dict[str, dict[str, Any]]] = {
    "xgboost": {
        "depth 8": {"n_estimators": 140, "max_depth": 8, "colsample_bynode": 0.4, **_SLOW, "max_bin": 4096},
        "depth 12": {"n_estimators": 100, "max_depth": 12, "colsample_bynode": 0.3, "gamma": 0.3, **_SLOW},
        "depth 6": {"n_estimators": 100, "max_depth": 6, "class_weight": None},  # the library's own defaults
        "depth 4": {"n_estimators": 100, "max_depth": 4, "learning_rate": 0.3, "colsample_bynode": 0.6, **_FINE},
    },
    SKLEARN_BOOSTING: {
        "63 leaves": {"n_estimators": 140, "max_leaf_nodes": 63, "learning_rate": 0.1, "max_features": 0.4, **_EVEN},
        "15 leaves": {"n_estimators": 140, "max_leaf_nodes": 15, "learning_rate": 0.2},
    },
}
_SMALL_BOOSTERS: dict[str, dict[str, dict[str, Any]]] = {
    "xgboost": {"depth 6, pruned": {"n_estimators": 45, "learning_rate": 0.5, "gamma": 8, **_EVEN}},
    SKLEARN_BOOSTING: {"8 leaves": {"n_estimators": 45, "max_leaf_nodes": 8, "learning_rate": 0.3}},
}
_SMALL_LEAVES = (5, 12, 30, 100, 400)
_FEW_LANDMARKS = (40, 150)


class Candidate(NamedTuple):
    """An ensemble is fitted once, and is then tried with ever more of its rounds."""

    name: str
    kind: str
    steps: Preparation

    @property
    def rounds(self) -> int:
        """0 for a model that is no ensemble."""
        return int(self.steps.forest.options["n_estimators"]) if self.steps.forest else 0

    def __str__(self) -> str:
        unit = "tree" if self.kind == "forest" else "round"
        return f"{self.name}, {self.rounds} {unit}{'s' * (self.rounds > 1)}" if self.rounds else self.name

    def sizes(self, is_limited: bool) -> list["Candidate"]:
        """From the smallest to itself."""
        if not (forest := self.steps.forest):
            return [self]
        fewer = [rounds for rounds in _LADDER if (is_limited or rounds >= _FEWEST_UNLIMITED) and rounds < self.rounds]
        return [*(self._replace(steps=replace(self.steps, forest=forest.but(n_estimators=n))) for n in fewer), self]

    def cut_from(self, model: Model) -> Model:
        """The model that it would be fitted to, from that of one of its greater sizes."""
        if not self.rounds:
            return model
        scorers = {TREE: first_rounds(model.forests[TREE], self.rounds)}
        return replace(model, scorers=dict(scorers), trained_on=model.trained_on | {"preparation": asdict(self.steps)})


def has_xgboost() -> bool:
    return find_spec("xgboost") is not None


def candidates(steps: Preparation, is_stream: bool, is_limited: bool) -> list[Candidate]:
    """The simplest first. Smaller ones join where there is a budget."""
    library = "xgboost" if has_xgboost() else SKLEARN_BOOSTING
    forests = _FORESTS | (_SMALL_FORESTS if is_limited else {})
    boosters = _BOOSTERS[library] | (_SMALL_BOOSTERS[library] if is_limited else {})
    leaves = _SMALL_LEAVES if is_limited else _SMALL_LEAVES[:1]

    def ensemble(name: str, kind: str, options: dict[str, Any]) -> Candidate:
        return Candidate(name, kind, replace(steps, forest=ForestSettings(kind, options)))

    def kernel(landmarks: int) -> Candidate:
        settings = replace(TABLE_KERNEL, n_components=landmarks)
        return Candidate(f"kernel, {landmarks} landmarks", "kernel", replace(steps, kernel=settings))

    return [
        Candidate("c45", "c45", steps),
        *(Candidate(f"c45, leaves of {rows}", "c45", replace(steps, min_leaf=rows)) for rows in leaves),
        *([Candidate("hybrid", "hybrid", steps)] if is_stream else []),
        *(kernel(count) for count in (_FEW_LANDMARKS if is_limited else ())),
        Candidate("kernel", "kernel", steps),
        *(ensemble(name, "forest", options) for name, options in forests.items()),
        *(ensemble(f"{library}, {name}", library, options) for name, options in boosters.items()),
    ]
