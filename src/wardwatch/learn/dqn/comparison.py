"""The reward that decisions earn, and whether one set of them earns more than another."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.learn.dqn.settings import Rewards
from wardwatch.learn.dqn.stream import Stream, by_device
from wardwatch.learn.sampling import bootstrap

LARGEST_DEVICE = 0.05  # as a share of the rows, for devices to be many enough to resample
MAX_GROUPS = 2000


class Difference(NamedTuple):
    """In reward a row, with a 95% interval."""

    mean: float
    low: float
    high: float
    unit: str  # what was resampled: "devices", "runs" or "rows"
    units: int

    def __str__(self) -> str:
        return f"{self.mean:+.4f} a row (95% interval {self.low:+.4f} to {self.high:+.4f}, {self.units:,} {self.unit})"


def reward(table: NDArray[np.float32], opening: float, label: Any, action: Any, alerting: Any) -> Any:
    """For one row or for arrays of them. `alerting` is 1 where the device's last row had an alert, and else 0."""
    return table[label, action] - opening * (action > 0) * (1 - alerting)


def row_rewards(stream: Stream, actions: NDArray[Any], rewards: Rewards) -> NDArray[np.float64]:
    """Each row's reward, less the opening charge where it is due. Rows with no order open no incidents."""
    actions = np.asarray(actions).astype(np.intp)
    if actions.shape != stream.labels.shape or actions.min() < 0 or actions.max() >= stream.classes:
        raise ValueError("each row needs one action, which is a class")
    order, first = by_device(stream.slots, len(stream))
    alerting = np.empty(len(stream))
    alerting[order] = np.roll(actions[order] > 0, 1) & ~first
    opening = 0.0 if stream.slots is None else rewards.opening
    return np.asarray(reward(rewards.table(stream.classes), opening, stream.labels, actions, alerting), np.float64)


def independent_units(labels: NDArray[Any], slots: NDArray[Any] | None) -> tuple[str, NDArray[np.intp]]:
    """What a bootstrap may resample, and each row's unit, from 0.

    Neighbouring rows are not independent, so a stream has whole devices or, if those are few, whole runs: an attack
    with the benign rows that follow it.
    """
    order, first = by_device(slots, len(labels))
    unit, units = "rows" if slots is None else "devices", np.empty(len(labels), np.intp)
    if slots is not None and np.bincount(slots).max() > LARGEST_DEVICE * len(labels):
        attack = labels[order] > 0
        unit, first = "runs", first | (attack & ~np.roll(attack, 1))
    units[order] = np.cumsum(first) - 1
    return unit, units


def grouped(units: NDArray[np.intp], random: np.random.Generator) -> NDArray[np.intp]:
    """Independent units stay independent when put into groups, and the groups are quicker to resample."""
    return np.asarray((random.permutation(units.max() + 1) % MAX_GROUPS)[units])


def compare(stream: Stream, actions: NDArray[Any], rival: NDArray[Any], rewards: Rewards, seed: int = 0) -> Difference:
    """How much more `actions` earn than `rival` on the same rows."""
    gains = row_rewards(stream, actions, rewards) - row_rewards(stream, rival, rewards)
    unit, members = independent_units(stream.labels, stream.slots)
    units, random = int(members.max()) + 1, np.random.default_rng(seed)
    groups = grouped(members, random)
    sums, sizes = np.bincount(groups, gains), np.bincount(groups)
    if units < 2:
        widest = float(np.ptp(rewards.table(stream.classes))) + rewards.opening
        return Difference(float(gains.mean()), -widest, widest, unit, units)
    drawn = bootstrap(len(sums), random)
    low, high = np.quantile((drawn * sums).sum(axis=1) / (drawn @ sizes), [0.025, 0.975])
    return Difference(float(gains.mean()), float(low), float(high), unit, units)
