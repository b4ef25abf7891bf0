import time

import numpy as np
import pytest

from wardwatch.packets import SECOND
from wardwatch.traffic.wallclock import WallClock

NOW = 1_900_000_000 * SECOND


def stepped(seconds):
    """A hundred packets a second, with the clock stepped after the first 1,050; and the same, mended."""
    stamps = NOW + np.arange(20_000) * (SECOND // 100)
    stamps[1050:] += int(seconds * SECOND)
    mended, clock = stamps.copy(), WallClock()
    for part in np.array_split(mended, 7):
        clock.steady(part)
    return stamps, mended


@pytest.mark.parametrize("seconds", [-1, -4.5, -9])
def test_a_small_step_back_crowds_no_second_and_is_made_up_later(seconds):
    stamps, mended = stepped(seconds)
    assert np.diff(mended).min() >= 0
    assert np.unique(mended // SECOND, return_counts=True)[1].max() <= 113
    assert mended[-1] == stamps[-1]


@pytest.mark.parametrize("seconds", [-3600, -0.1, 2, 10**8])
def test_other_steps_and_slight_disorder_are_left_alone(seconds):
    np.testing.assert_array_equal(*stepped(seconds))


def test_ticks_run_on_through_a_step_until_a_packet_shows_it(monkeypatch):
    monkeypatch.setattr(time, "monotonic_ns", lambda: 0)
    monkeypatch.setattr(time, "time_ns", lambda: NOW)
    clock, earlier = WallClock(), NOW - 3600 * SECOND
    monkeypatch.setattr(time, "time_ns", lambda: earlier)
    assert clock.at(SECOND) == NOW + SECOND
    clock.steady(np.array([earlier]))
    assert clock.at(SECOND) == earlier + SECOND
