"""Where a chart's marks go, in percent of its plot. The templates draw them."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from wardwatch.times import DAY, HOUR

_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, HOUR, 2 * HOUR, 4 * HOUR, 12 * HOUR, DAY, 2 * DAY)
_MOST_TICKS = 7


class Axes(NamedTuple):
    start: float  # seconds since 1970
    end: float
    top: float

    def x(self, second: float) -> float:
        return round(100 * (second - self.start) / (self.end - self.start), 2)

    def y(self, value: float) -> float:
        return round(100 - 100 * value / self.top, 2)

    def times(self) -> list[tuple[float, str]]:
        least = (self.end - self.start) / _MOST_TICKS
        step = next((step for step in _STEPS if step >= least), math.ceil(least / DAY) * DAY)
        form = "%H:%M:%S" if step < 60 else "%H:%M" if step < 12 * HOUR else "%d %b %H:%M" if step < DAY else "%d %b"
        seconds = range(math.ceil(self.start / step) * step, math.floor(self.end) + 1, step)
        return [(self.x(at), f"{datetime.fromtimestamp(at, UTC):{form}}") for at in seconds if self.x(at) < 97]

    def levels(self) -> list[tuple[float, str]]:
        return [(self.y(value), short(value)) for value in (0, self.top / 2, self.top)]


def axes_for(start: float, end: float, values: Sequence[float]) -> Axes:
    """The top and its half are round whole numbers."""
    half = max([*values, 2]) / 2
    power = 10 ** math.floor(math.log10(half))
    halves = (math.ceil(step * power) for step in (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10))
    return Axes(start, end, 2 * next(rounded for rounded in halves if rounded >= half))


def short(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:g}"
