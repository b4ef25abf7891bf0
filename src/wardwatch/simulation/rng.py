"""The simulator's random draws."""

import hashlib
import math
from typing import TypeVar

import numpy as np

from wardwatch.simulation.wire.addresses import Array

Option = TypeVar("Option")


class Rng:
    """While `plain` is set, draws are the ordinary ones: mid-range values, likely chances and first options."""

    def __init__(self, seed: int, name: str, plain: bool = False) -> None:
        """Each name has its own draws, which do not depend on what is drawn under any other."""
        self.generator = np.random.default_rng([seed, int.from_bytes(hashlib.sha256(name.encode()).digest())])
        self.plain = plain

    def log(self, low: float, high: float) -> float:
        """Log-uniform, so that every order of magnitude is as likely. `low` wins where it is above `high`."""
        share = self.generator.uniform(0.45, 0.65) if self.plain else self.generator.random()
        return low * math.pow(max(high / low, 1), share)

    def count(self, low: float, high: float) -> int:
        return int(self.log(low, high + 1))

    def logs(self, low: float, high: float, count: int) -> Array:
        return np.exp(self.generator.uniform(math.log(low), math.log(high), count))

    def counts(self, low: float, high: float, count: int) -> Array:
        return self.logs(low, high + 1, count).astype(int)

    def integers(self, low: int, end: int, count: int) -> Array:
        return self.generator.integers(low, end, count)

    def integer(self, low: int, end: int) -> int:
        return int(self.generator.integers(low, end))

    def chance(self, probability: float) -> bool:
        return probability >= 0.5 if self.plain else self.generator.random() < probability

    def chances(self, probability: float, count: int) -> Array:
        return self.generator.random(count) < probability

    def pick(self, *options: Option) -> Option:
        return options[0 if self.plain else self.integer(0, len(options))]

    def sample(self, rows: Array, count: int) -> Array:
        """Up to `count` distinct rows."""
        return rows.take(self.generator.permutation(len(rows))[:count])

    def choices(self, rows: Array, count: int) -> Array:
        return rows.take(self.integers(0, len(rows), count))

    def pace(self, counts: tuple[int, int], rates: tuple[float, float], room: float) -> tuple[int, float]:
        """How many events and how many a second, such that they fit in `room` seconds."""
        # Only a long capture has room for a crawl, so half of its draws go to one.
        crawls = room > 900 and rates[0] < 0.1 and self.chance(0.45)
        count = self.count(counts[0], min(counts[1], rates[1] * room, counts[0] * 12 if crawls else math.inf))
        return count, self.log(max(rates[0], 1.2 * count / room), 0.2 if crawls else rates[1])

    def times(self, start: float, count: int, rate: float) -> Array:
        """Rising times from `start` at a mean rate: steady, at random, or in volleys."""
        pattern = self.pick("steady", "steady", "random", "volleys")
        gaps = self.generator.exponential(1, count) if pattern == "random" else self.generator.uniform(0.9, 1.1, count)
        if pattern == "volleys":
            gaps[np.arange(count) % self.count(2, max(2, min(50, count / 5))) > 0] *= 0.01
        elapsed = np.cumsum(gaps) - gaps[:1]
        times: Array = start + elapsed * (count / rate / gaps.sum())
        return times

    def ticks(self, start: float, length: float, period: float, most: int = 2000) -> Array:
        """The times of a timer that runs for `length` seconds."""
        count = min(most, int(length / period) + 1)
        return start + period * (np.arange(count) + self.generator.uniform(0, 0.02, count))

    def within(self, start: float, length: float, count: int) -> Array:
        return start + np.sort(self.generator.uniform(0, length, count))
