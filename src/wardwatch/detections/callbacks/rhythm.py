"""Whether calls keep a beat."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_LEAST_STEADY, _LEAST_JITTERED = 10, 20
_SAME_CHECK_IN = 0.2  # of the period
_TIMER = 0.005  # of the period. Many pauses that agree so closely come from a timer, whatever disturbs the others
_BREAKS = 2  # so many of the longest gaps may be a night's sleep, or a change of pace
_EARLIEST, _LATEST = 0.42, 1.6


class Rhythm(NamedTuple):
    period: float  # in seconds
    jitter: float  # by what share of that a pause usually differs from the one before. 0 if delays explain it
    share: float  # of the calls, that began a check-in


def rhythm_of(gaps: NDArray[np.float32]) -> Rhythm | None:
    """Of the seconds between calls. A check-in may be several calls, and a few check-ins may be missing.

    >>> rhythm_of(np.array([59, 1] * 12))
    Rhythm(period=60.0, jitter=0.0, share=0.5)
    """
    ordered = np.sort(gaps)[:-_BREAKS]
    usual = ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)]  # half of the time is spent in shorter ones
    begins = gaps >= _SAME_CHECK_IN * usual
    pauses = np.diff(gaps.cumsum(dtype=float)[begins], prepend=0)
    if len(pauses) < _LEAST_STEADY:
        return None
    period, change, share = _median(pauses), _median(np.abs(np.diff(pauses))), len(pauses) / len(gaps)
    on_beat = np.count_nonzero((pauses > _EARLIEST * usual) & (pauses < _LATEST * usual)) / len(pauses)
    timed = np.count_nonzero(np.abs(pauses[:, None] - pauses) < _TIMER * period, axis=0).max() / len(pauses)
    if change < max(0.05 * period, min(1, 0.15 * period), 0.03) or timed >= 0.4:
        return Rhythm(period, 0.0, share) if on_beat >= 0.8 else None
    # Calls at random times fall on such a loose beat more than half of the time.
    return Rhythm(period, change / period, share) if len(pauses) >= _LEAST_JITTERED and on_beat >= 0.9 else None


def _median(values: NDArray[np.float64]) -> float:
    return float(np.sort(values)[len(values) // 2])
