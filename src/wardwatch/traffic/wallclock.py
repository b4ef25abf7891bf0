"""Time on a live link, where the wall clock that stamps the packets may be set back or forth."""

import time

import numpy as np
from numpy.typing import NDArray

from wardwatch.bits import Records, layout
from wardwatch.jit import kernel
from wardwatch.packets import SECOND

_DISORDER = SECOND // 2  # processors hand in their packets a little out of order
_SMALL_STEP = 10 * SECOND
_SLEW = 10
_STATE = layout(latest=np.int64, ahead=np.int64)


class WallClock:
    """Follows the wall clock, but spreads a small step back over ten times its length.

    The tracker takes a large step as a new start. After a small one it would count several seconds' packets in one.
    """

    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)
        self._offset = time.time_ns() - time.monotonic_ns()

    def steady(self, stamps: NDArray[np.int64]) -> None:
        """Mend packets' times in place."""
        self._offset = time.time_ns() - time.monotonic_ns()
        stamps[:] = self._steadied(stamps.copy())

    def at(self, monotonic: int) -> int:
        """The time for a tick. It runs on from the latest packet, since the tracker ignores a tick from the past."""
        return int(self._steadied(np.array([monotonic + self._offset]))[0])

    def _steadied(self, stamps: NDArray[np.int64]) -> NDArray[np.int64]:
        _steady(self._state, stamps)
        return stamps


@kernel
def _steady(states: Records, stamps: NDArray[np.int64]) -> None:
    state = states[0]
    for i in range(len(stamps)):
        passed = stamps[i] - state.latest
        if passed >= 0:
            state.ahead = max(state.ahead - passed // _SLEW, 0)
        elif passed < -_DISORDER:
            state.ahead = state.ahead - passed if state.ahead - passed < _SMALL_STEP else 0
        if not -_DISORDER <= passed < 0:
            state.latest = stamps[i]
        stamps[i] += state.ahead
