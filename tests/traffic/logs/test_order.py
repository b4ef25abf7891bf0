import time

import numpy as np
import pytest

from wardwatch.packets import ACK, FIN, PSH, SECOND, SYN, TCP, UDP
from wardwatch.traffic.logs.following import HOLD_SECONDS, held_back
from wardwatch.traffic.logs.records import RECORD
from wardwatch.traffic.logs.sorting import by_start
from wardwatch.traffic.logs.synthetic import MAX_OPEN, MOST_REPEATS, stand_ins


def records(starts, **fields):
    made = np.zeros(len(starts), RECORD)
    made["start"], made["vlan"] = starts, np.arange(len(starts))
    for name, value in fields.items():
        made[name] = value
    return made


def packets_of(given):
    return np.concatenate([batch.packets for batch in stand_ins([given])])


@pytest.mark.parametrize("different", [1, 50, 10**9])
def test_sorting_through_the_file_loses_nothing(different):
    given = records(np.random.default_rng(0).integers(0, different, 20_000))
    parts = list(by_start(np.array_split(given, 70), run_records=1000))
    found = np.concatenate(parts)
    assert np.array_equal(found["start"], np.sort(given["start"]))
    assert np.array_equal(np.sort(found, order="vlan"), given)
    assert max(map(len, parts)) < 1000


def test_a_conversation_is_its_opening_signs_of_life_and_its_close():
    flags = SYN | ACK | PSH | FIN
    found = packets_of(records([0], protocol=TCP, duration=60 * SECOND, packets=10**6, size=900, flags=flags))
    assert found["flags"].tolist() == [SYN, SYN | ACK, ACK, ACK, ACK, ACK, FIN | ACK]
    assert (found["time"] // SECOND).tolist() == [0, 0, 0, 0, 30, 60, 60]


def test_unanswered_packets_keep_their_rate_and_are_bounded():
    found = packets_of(records([0], protocol=UDP, duration=1000 * SECOND, packets=(10**6 + 1, 0)))
    gaps = np.diff(found["time"])
    assert (len(found), (gaps == SECOND // 1000).sum()) == (1 + 35 * MOST_REPEATS, 35 * MOST_REPEATS - 34)
    assert gaps.max() < 30 * SECOND
    assert found["time"][-1] / SECOND == pytest.approx(1000)


def test_more_open_flows_than_the_limit_keep_their_packets_and_their_order():
    count = MAX_OPEN + 1000
    durations = np.random.default_rng(0).integers(SECOND, 2 * SECOND, count)
    found = packets_of(records(np.arange(count), protocol=UDP, duration=durations, packets=(2, 0)))
    assert (np.bincount(found["vlan"]) == 2).all()
    assert (np.diff(found["time"]) >= 0).all()


def test_a_live_flow_waits_for_earlier_ones_and_a_late_one_keeps_its_end():
    now = time.time_ns()
    late = records([now - 5 * HOLD_SECONDS * SECOND], duration=5 * HOLD_SECONDS * SECOND, packets=1)
    parts = list(held_back([], [records([now + 9], packets=1), records([now], packets=1), late]))
    found = np.concatenate(parts)
    assert (np.diff(found["start"]) >= 0).all()
    assert (found["start"] + found["duration"])[found["packets"][:, 0] > 0].tolist() == [now, now, now + 9]
