"""A table's model, judging rows in memory. Nothing here imports scikit-learn."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.errors import InputError
from wardwatch.model.answering import choose, choose_by_leaf, reweigh
from wardwatch.model.detector import Model, Scorer
from wardwatch.model.forest import Forest
from wardwatch.model.forest.reasons import Tracer
from wardwatch.model.hybrid import DecisionRule, Stages
from wardwatch.model.rules import row_reason, traced_reason
from wardwatch.model.second_stage import SecondStage
from wardwatch.model.tree import Tree

SCHEMA = "table"
TREE = "classes"
ENVELOPE = "benign"
BATCH_ROWS = 2**14
_BATCH_CELLS = 2**21  # of probabilities: a model file may name any number of classes


class Decisions(NamedTuple):
    classes: NDArray[np.intp]  # positions in the tree's classes, where 0 is benign
    scores: NDArray[np.float64]  # the probability of any attack
    alerts: NDArray[np.bool_]
    probabilities: NDArray[np.float64]  # (rows, classes): 1 - score for benign, and the rest in the tree's shares


class Predictor:
    """A table's model, checked and prepared once."""

    def __init__(self, model: Model) -> None:
        self.first, self.fill = table_scorer(model), _fill(model)
        self.second = _second_stage(model) if model.kind == "hybrid" else None
        self.keeps_history = bool(self.second and self.second.keeps_history)
        self._stages = Stages(self.first, self.second) if self.second else None
        self._fill = None if self.fill is None else np.array(self.fill)
        self._leaves = _leaf_answers(self.first) if isinstance(self.first, Tree) and not self.second else None
        self._features = model.features
        self._tracer: Tracer | None = None

    def decide(
        self, rows: NDArray[np.float64], devices: NDArray[np.int32] | None = None, stage: SecondStage | None = None
    ) -> Decisions:
        """Judge rows in the order in which they happened, by default as one device's.

        Histories start empty, unless a running `stage` holds those of these `devices`.
        """
        complete = filled(rows, self._fill)
        if self._stages is not None:
            return decided(*self._stages.run(rows, complete, devices, stage))
        if self._leaves is None or not isinstance(self.first, Tree):
            return most_likely(self.first.probabilities(complete))
        probabilities, classes = self.first.reach(complete)
        scores, alerts = np.empty(len(rows)), np.empty(len(rows), bool)
        choose_by_leaf(*self._leaves, probabilities, classes, scores, alerts)
        return Decisions(classes, scores, alerts, probabilities)

    def start(self, devices: int) -> SecondStage | None:
        """Room for the histories of the devices that are numbered below `devices`."""
        return self.second.start(devices) if self.second else None

    def in_batches(
        self, rows: NDArray[np.float64], devices: NDArray[np.int32], size: int | None = None
    ) -> Iterator[Decisions]:
        """The answers of `decide`, a few rows at a time."""
        stage = self.start(int(devices.max(initial=0)) + 1)
        size = size or max(min(BATCH_ROWS, _BATCH_CELLS // len(self.first.classes)), 1)
        return (self.decide(rows[batch], devices[batch], stage) for batch in batches(len(rows), size))

    def reason(self, row: NDArray[np.float64], label: int) -> str:
        """For a row that raised an alert. A forest is quickest if it is asked about one class after another."""
        complete = filled(row[None], self._fill)
        if self.second and (score := 1 - self.first.probabilities(complete)[0, 0]) <= self.second.threshold:
            source = "the device's recent rows" if self.keeps_history else "its own judgement"
            return f"stage 1 scores this row {score:.2f}; the agent alerts on {source}"
        if not isinstance(self.first, Forest):
            return row_reason(self.first, self._features, complete[0], label)
        if self._tracer is None or self._tracer.label != label:
            self._tracer = Tracer(self.first, label)
        return traced_reason(self._tracer, self._features, complete[0])


def decided(probabilities: NDArray[np.float64], decisions: NDArray[np.void]) -> Decisions:
    """From stage 1's probabilities, which it overwrites, and stage 2's records."""
    answers = _empty(probabilities)
    reweigh(decisions, answers.probabilities, answers.classes, answers.scores, answers.alerts)
    return answers


def most_likely(probabilities: NDArray[np.float64]) -> Decisions:
    """An alert where an attack is likelier than none, with the likeliest attack as its class."""
    answers = _empty(probabilities)
    choose(answers.probabilities, answers.classes, answers.scores, answers.alerts)
    return answers


def _leaf_answers(tree: Tree) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each node's class and score, worked out once and not for every row. A split's class is -1."""
    classes, scores, *_ = most_likely(tree.answers.copy())
    return np.where(tree.branches == 0, classes, -1), scores


def _empty(probabilities: NDArray[np.float64]) -> Decisions:
    count = len(probabilities)
    return Decisions(np.empty(count, np.intp), np.empty(count), np.empty(count, bool), np.asarray(probabilities, float))


def batches(count: int, size: int | None = None) -> list[slice]:
    """At least one, each small enough for its copies and probabilities to take little memory."""
    size = size or BATCH_ROWS
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def filled(rows: NDArray[np.float64], fill: Sequence[float] | NDArray[Any] | None) -> NDArray[np.float64]:
    """Rows with each column's `fill` in the place of missing and infinite values."""
    return rows if fill is None else np.where(np.isfinite(rows), rows, np.asarray(fill, np.float64))


def table_scorer(model: Model) -> Scorer:
    if model.schema != SCHEMA:
        raise InputError("the model was trained on captures, not on a table: use it with `wardwatch detect`")
    if TREE not in model.scorers or len(model.scorers[TREE].classes) < 2:
        raise InputError("the model is damaged: it has no tree of classes")
    return model.scorers[TREE]


def _second_stage(model: Model) -> DecisionRule:
    threshold = model.settings.get("threshold")
    if not isinstance(threshold, float) or not 0 < threshold < 1:
        raise InputError("the model is damaged: its threshold is not between 0 and 1")
    if model.agent and model.agent.classes != len(table_scorer(model).classes):
        raise InputError("the model is damaged: its agent and its tree have different classes")
    if model.agent and model.agent.state == "paper" and TREE not in model.trees:
        raise InputError("the model is damaged: its agent reads a tree's leaves, and it has no tree")
    return DecisionRule(model.agent, threshold, model.novelties.get(ENVELOPE))


def named(model: Model, key: str) -> str | None:
    """A setting that names a column or a layout."""
    name = model.settings.get(key)
    if not isinstance(name, str | None):
        raise InputError(f"the model is damaged: its setting {key!r} is not a name")
    return name


def _fill(model: Model) -> list[float] | None:
    fill = model.settings.get("fill")
    if fill is None:
        return None
    values = [value for value in fill if isinstance(value, float)] if isinstance(fill, list) else []
    if len(values) != len(model.features):
        raise InputError("the model is damaged: it lacks a fill value for some feature")
    if any(
        one.categories and not 0 <= at < len(one.categories) for one, at in zip(model.features, values, strict=True)
    ):
        raise InputError("the model is damaged: a fill value is not among its feature's categories")
    return values
