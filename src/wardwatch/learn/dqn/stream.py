"""Labelled rows as stage 2 meets them."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wardwatch.model.agent import THRESHOLD, Agent
from wardwatch.model.history import state_names
from wardwatch.model.network import Floats, weight_count
from wardwatch.model.second_stage import SecondStage


@dataclass(frozen=True, eq=False)
class Stream:
    """Rows in time order. Stage 1's probabilities must come from trees that were not fitted on these rows."""

    probabilities: NDArray[Any]  # (n, classes); class 0 is benign
    novelty: NDArray[Any] | None  # (n, 2): among benign rows, and in the device's own past
    labels: NDArray[Any]  # (n,) each row's class
    slots: NDArray[Any] | None = None  # (n,) a number for each row's device, or None for rows with no order
    leaves: NDArray[Any] | None = None  # (n,) from 0 to 1, for the paper's state

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", np.asarray(self.labels).astype(np.int32))
        if self.probabilities.ndim != 2 or not len(self) or self.classes < 2:
            raise ValueError("a stream needs at least one row, and the probabilities of at least two classes")
        if any(part is not None and len(part) != len(self) for part in self._parts):
            raise ValueError("the arrays of a stream differ in length")
        if self.labels.ndim != 1 or self.labels.min() < 0 or self.labels.max() >= self.classes:
            raise ValueError("a label is not among the classes")
        if not np.isfinite(self.probabilities).all():
            raise ValueError("a probability is not a number")
        if self.slots is not None:
            object.__setattr__(self, "slots", np.unique(self.slots, return_inverse=True)[1].astype(np.int32))

    def __len__(self) -> int:
        return len(self.probabilities)

    def __getitem__(self, rows: Any) -> "Stream":
        return Stream(*(None if part is None else part[rows] for part in self._parts))  # type: ignore[arg-type]

    @property
    def classes(self) -> int:
        return int(self.probabilities.shape[1])

    @property
    def devices(self) -> int:
        return 0 if self.slots is None else int(self.slots.max()) + 1

    def states(self, state: str) -> Floats:
        """(rows, inputs). They are made by the code that decides, so that training and use cannot drift apart."""
        sizes = len(state_names(state, self.classes)), self.classes
        stage = SecondStage(Agent(state, sizes, np.zeros(weight_count(sizes), np.float32)), self.devices)
        return stage.states(self.probabilities, self.slots, self.novelty, self.leaves)

    def actions(self, agent: Agent | None, threshold: float = THRESHOLD) -> NDArray[np.int32]:
        """What an agent, or else the threshold, does with each row."""
        stage = SecondStage(agent, self.devices, threshold)
        return np.array(stage.decide(self.probabilities, self.slots, self.novelty, leaves=self.leaves)["action"])

    @property
    def _parts(self) -> list[NDArray[Any] | None]:
        return [getattr(self, field.name) for field in fields(self)]


def by_device(slots: NDArray[Any] | None, rows: int) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The order that puts each device's rows together, and whether each place in it starts a device."""
    if slots is None:
        return np.arange(rows), np.ones(rows, bool)
    order = np.argsort(slots, kind="stable")
    return order, np.diff(slots[order], prepend=-1) != 0
