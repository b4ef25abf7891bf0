"""Giving a model one row at a time, while it keeps each device's history. Nothing here imports scikit-learn."""

from collections import OrderedDict
from collections.abc import Hashable
from contextlib import suppress
from math import nan
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from wardwatch.model.detector import Feature, Model
from wardwatch.training.prediction import ENVELOPE, SCHEMA, TREE, Predictor


class Answer(NamedTuple):
    prediction: Any  # a class
    score: float  # from 0 to 1
    alert: bool


class Feed:
    """A table's model from `load_model`, or a fitted `HybridClassifier`, that is given rows as they happen.

    The answers are those that one call of `predict` gives for all the rows. Past `devices` devices, the one that has
    been silent longest is forgotten. One thread at a time may use it.

    >>> from wardwatch import HybridClassifier
    >>> feed = Feed(HybridClassifier().fit([[1], [2], [3], [40], [50], [60]], ["benign"] * 3 + ["arp"] * 3))
    >>> feed.judge([45], "pump 7")
    Answer(prediction='arp', score=1.0, alert=True)
    """

    def __init__(self, model: Any, devices: int = 100_000) -> None:
        if devices < 1:
            raise ValueError("a feed needs room for at least one device")
        if isinstance(model, Model):
            features, columns, self._by_name = model.features, list(range(len(model.features))), True
            self._predictor = Predictor(model)
            self._classes = list(self._predictor.first.classes)
        elif hasattr(model, "stages_"):
            features, columns, self._by_name = model.features_, model.columns_, hasattr(model, "feature_names_in_")
            self._predictor, self._classes = Predictor(_as_model(model)), model.actions_.tolist()
        else:
            raise TypeError("a feed needs a model from load_model, or a HybridClassifier that has been fitted")
        self.inputs = tuple(feature.name for feature in features)
        self._read = [features[at] for at in columns]
        self._picked = None if len(columns) == len(features) else columns
        self._named = itemgetter(*(feature.name for feature in self._read))
        nominal = ((at, feature.categories) for at, feature in enumerate(self._read) if feature.categories)
        self._nominal = [(at, _Numbers(names, any_case=isinstance(model, Model))) for at, names in nominal]
        self._stage, self._room = self._predictor.start(devices), devices
        self._slots: OrderedDict[Hashable, int] = OrderedDict()
        self._row, self._slot = np.empty((1, len(columns))), np.zeros(1, np.int32)

    def judge(self, row: Any, device: Hashable = None) -> Answer:
        """`row` gives values by name, or lists them in the order of `inputs`. None, NaN and "" are missing values."""
        cells = self._cells(row)
        try:
            self._row[0] = cells
        except (TypeError, ValueError):
            self._row[0] = list(map(_number, self._read, cells))
        if self._predictor.keeps_history:
            self._slot[0] = self._slot_of(_key(device))
        classes, scores, alerts, _ = self._predictor.decide(self._row, self._slot, self._stage)
        return Answer(self._classes[classes.item()], scores.item(), alerts.item())

    def forget(self, device: Hashable = None) -> None:
        """Start this device's history again."""
        if self._stage and (device := _key(device)) in self._slots:
            self._stage.forget(self._slots[device])

    def _cells(self, row: Any) -> Any:
        if isinstance(row, dict) or (self._by_name and hasattr(row, "keys")):
            try:
                cells = self._named(row) if len(self._read) > 1 else [self._named(row)]
            except KeyError as error:
                raise ValueError(f"the row has no value named {error}") from None
        elif len(row) != len(self.inputs):
            raise ValueError(f"the model reads one row of {len(self.inputs)} values, and this has {len(row)}")
        else:
            cells = row if self._picked is None else list(map(list(row).__getitem__, self._picked))
        if self._nominal:
            cells = list(cells)
            for at, numbers in self._nominal:
                cells[at] = numbers[cells[at]]
        return cells

    def _slot_of(self, device: Hashable) -> int:
        if device in self._slots:
            self._slots.move_to_end(device)
        elif len(self._slots) < self._room:
            self._slots[device] = len(self._slots)
        else:
            self.forget(next(iter(self._slots)))
            self._slots[device] = self._slots.popitem(last=False)[1]
        return self._slots[device]


def _key(device: Hashable) -> Hashable:
    """NaN, like None, names no device."""
    return None if device != device else device


def _as_model(estimator: Any) -> Model:
    agent, threshold, envelope = estimator.stages_.second
    features = tuple(estimator.features_[at] for at in estimator.columns_)
    settings, novelties = {"threshold": float(threshold)}, {ENVELOPE: envelope} if envelope else {}
    return Model("hybrid", SCHEMA, features, {TREE: estimator.scorer_}, {}, {**settings}, novelties, agent)


class _Numbers(dict[Any, float]):
    """Each category's number, or NaN. As in a table's file, `any_case` counts only where nothing else fits."""

    def __init__(self, categories: tuple[str, ...], any_case: bool) -> None:
        for number, category in enumerate(categories):
            self[category] = number
            with suppress(ValueError):
                self.setdefault(float(category), number)
        lower = {category.lower(): self[category] for category in categories}
        self._lower = lower if any_case and len(lower) == len(categories) else {}

    def __missing__(self, cell: Any) -> float:
        text = "" if cell is None else str(cell).strip()
        return self.get(text, self._lower.get(text.lower(), nan)) if text else nan


def _number(feature: Feature, cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        if str(cell).strip() in ("", "None", "<NA>"):
            return nan
        raise ValueError(f"{feature.name!r} must be a number, not {cell!r}") from None
