"""How a column's values are spread, and how they fall among the classes."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

ENOUGH_ROWS = 30
"""With fewer rows, an honest column may rise, be distinct or match the label by chance."""


class Leak(NamedTuple):
    reason: str  # one of those in tables.leaks
    evidence: str


class Tally(NamedTuple):
    values: NDArray[np.float64]  # (values,) sorted, with NaN last
    counts: NDArray[np.intp]  # (values, classes)

    @classmethod
    def of(cls, values: NDArray[np.float64], labels: NDArray[np.int32]) -> Self:
        distinct, places = np.unique(values, return_inverse=True)
        width = int(labels.max()) + 1
        return cls(distinct, np.bincount(places * width + labels, minlength=len(distinct) * width).reshape(-1, width))

    def is_even(self) -> bool:
        """Sizes and counts pile up on a few values, while hosts, sessions and seconds share the rows among them."""
        sizes = self.counts.sum(axis=1)
        return bool(sizes.sum() ** 2 / np.sum(sizes**2) > len(sizes) / 4)

    def skill(self, step: int = 0) -> float:
        """How much more often than by chance a row shares its class with another row of its value, up to 1.

        With a `step`, the other row has the value that many places on.
        """
        sizes = self.counts.sum(axis=1)
        others = np.roll(self.counts, -step, axis=0) - (step == 0)
        choices = np.roll(sizes, -step) - (step == 0)
        chance = np.sum((self.counts.sum(axis=0) / sizes.sum()) ** 2)
        agreeing = np.where(choices > 0, (self.counts * others).sum(axis=1) / np.maximum(choices, 1), chance * sizes)
        return float((agreeing.sum() / sizes.sum() - chance) / (1 - chance)) if chance < 1 else 0.0


def are_whole(values: NDArray[np.float64]) -> bool:
    return bool(np.all(values == np.floor(values)))


def chance_of_change(labels: NDArray[np.int32]) -> float:
    """How often two rows drawn at random differ in class."""
    return float(1 - np.sum((np.bincount(labels) / len(labels)) ** 2))


def has_tails(values: NDArray[np.float64], labels: NDArray[np.int32]) -> bool:
    """Whether values grow steadily sparser towards an end, as measurements do and moments or codes do not.

    Classes that lie apart hide each other's tails, so the largest is also tried alone.
    """
    largest = values[labels == np.bincount(labels).argmax()]
    return any(map(_thins_out, (values, -values, largest, -largest)))


def _thins_out(values: NDArray[np.float64]) -> bool:
    distinct, counts = np.unique(values, return_counts=True)
    shares = np.array([0.5, 0.75, 0.9, 0.97, 0.995])
    # Interpolated, because the plain quantiles of a count move in jumps.
    widths = np.diff(np.interp(shares, (np.cumsum(counts) - counts / 2) / len(values), distinct)) / np.diff(shares)
    return bool(widths[-2] > 0 and np.all(widths[1:] >= 1.2 * widths[:-1]))
