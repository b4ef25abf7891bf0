import numpy as np
import pytest

from tests.frames import (
    SYN,
    Connection,
    arp_reply,
    arp_request,
    icmp_frame,
    in_order,
    mac_bytes,
    mac_of,
    tcp_frame,
    udp_frame,
)
from tests.traffic.tracked import Tracked, incidents
from wardwatch.traffic.features import RECEIVER
from wardwatch.traffic.tracking.state import MAX_HOSTS, ROWS_AT_ONCE

A, B, C = "10.0.0.5", "10.0.0.9", "10.0.0.7"


def datagrams(*times):
    return [(time, udp_frame(A, B, 5000, 6000, b"reading %d" % n)) for n, time in enumerate(times)]


def chat(port=7000, **options):
    connection = Connection(A, B, port, gap=0.05, **options).open()
    for n in range(20):
        connection.send(b"question %d" % n).reply(b"answer")
    return connection.close().frames


def held(count):
    return [Connection(A, B, 80, 40000 + n, at=n / 100).open() for n in range(count)]


def frames_of(connections):
    return in_order(*(connection.frames for connection in connections))


def test_a_row_for_each_device_role_and_active_second_and_at_the_end():
    tracked = Tracked(datagrams(0.1, 0.9, 1.0, 7.5))
    assert tracked.column("packets_1s", A) == tracked.column("packets_1s", B, RECEIVER) == {0: 2, 1: 1, 7: 1}
    assert len(tracked.keys) == 6


def test_counts_fade_at_their_time_scales():
    tracked = Tracked(datagrams(*[0] * 100, 10))
    assert [tracked.last(f"packets_{scale}", A) for scale in ("1s", "10s", "100s", "run")] == [1, 38, 91, 101]


def test_a_second_with_more_rows_than_one_batch_loses_none():
    count = ROWS_AT_ONCE + 500
    tracked = Tracked([(0, udp_frame(f"10.1.{n >> 7}.{n & 127}", B, 5000, 6000)) for n in range(count)])
    assert len(np.unique(tracked.keys)) == len(tracked.keys) == count + 1


def test_rows_depend_on_neither_batch_ends_nor_the_hash_secret():
    scan = [(n / 50, tcp_frame(C, B, 40000, n + 1, SYN)) for n in range(400)]
    frames = in_order(chat(), scan, frames_of(held(20)), [(n, arp_reply(B, A, mac_of(C))) for n in range(9)])
    whole, pieces = Tracked(frames), Tracked(frames, chunk_bytes=700)
    assert np.array_equal(whole.values, pieces.values)
    assert np.array_equal(whole.keys, pieces.keys)
    fields = ["parties", "second", "device", "trail", "patience"]
    assert whole.candidates[fields].tolist() == pieces.candidates[fields].tolist() != []


def test_one_far_future_timestamp_does_not_stop_the_clock():
    seconds = Tracked(datagrams(0, 1, 2, 10**8, 3, 4, 5)).column("packets_1s", A)
    assert [seconds[second] for second in (3, 4, 5)] == [1, 1, 1]


@pytest.mark.parametrize("copies", [2, 4])
def test_mirror_duplicates_change_no_row(copies):
    frames = in_order(chat(), datagrams(0.5, 1.5), [(0.2, arp_request(A, B)), (0.3, arp_reply(B, A))])
    assert np.array_equal(Tracked(in_order(*[frames] * copies)).values, Tracked(frames).values)


def test_a_flood_of_identical_packets_is_not_taken_for_duplicates():
    frames = [(n / 2000, udp_frame(A, B, 5000, 6000, bytes(100))) for n in range(20000)]
    assert Tracked(frames).total("packets") == 20000 - 3
    assert [(one.family, one.attacker, one.victim) for one in incidents(frames)] == [("flood", A, B)]


@pytest.mark.parametrize("side", [A, B])
def test_one_direction_of_a_connection_is_a_working_conversation(side):
    tracked = Tracked([(time, frame) for time, frame in chat() if frame[6:12] == mac_bytes(mac_of(side))])
    assert (tracked.total("sessions"), tracked.total("loose"), tracked.total("silent_services")) == (1, 0, 0)


def test_hosts_and_ports_are_counted_once_however_often_they_are_tried():
    tries = [(host, port) for host in (B, C) for port in (81, 82, 83)] * 4
    tracked = Tracked([(n / 5, tcp_frame(A, host, 40000 + n, port, SYN)) for n, (host, port) in enumerate(tries)])
    counts = [
        tracked.last(f"{name}_run", A) for name in ("flows", "peers", "services", "silent_hosts", "silent_services")
    ]
    assert counts == [24, 2, 6, 2, 6]


@pytest.mark.parametrize("count", ["silent_hosts", "silent_services", "loose"])
@pytest.mark.parametrize(
    "exchange",
    [
        [frame for _, frame in Connection(A, B, 7000).open().frames],
        [udp_frame(A, B, 5000, 53, b"?"), udp_frame(B, A, 53, 5000, b"!")],
        [icmp_frame(A, B, 8), icmp_frame(B, A, 0)],
    ],
    ids=["tcp", "udp", "ping"],
)
def test_an_attempt_is_taken_back_when_it_is_answered(exchange, count):
    tracked = Tracked([*enumerate(exchange), (4, arp_request(A, A))])
    values = tracked.column(f"{count}_run", A)
    assert (values[0], values[4]) == (1, 0)


def test_connections_are_held_until_closed_and_starved_until_answered():
    connections = held(20)
    for connection in connections[:5]:
        connection.wait(2).close()
    for connection in connections[5:8]:
        connection.wait(2).reply(b"hello")
    connections[-1].wait(10).send(b"x")
    tracked = Tracked(frames_of(connections))
    assert [tracked.last(name, A) for name in ("held", "starved", "held_for")] == [15, 12, 10]
    assert tracked.parties("slow_dos") == {(A, B)}


def test_connections_held_in_silence_give_rows_for_a_while_and_count_until_they_expire():
    clock = [(time, udp_frame(C, "10.0.0.8", 5000, 6000)) for time in range(10, 2000, 10)]
    later = [Connection(A, B, 80, 45000 + n, at=2000).open() for n in range(10)]
    counts = Tracked(in_order(frames_of(held(20) + later), clock)).column("held", A)
    assert counts[90] == 20
    assert not [second for second in counts if 120 < second < 2000]
    assert counts[2000] == 10


def test_forged_sources_neither_push_out_a_known_device_nor_hide_their_flood():
    count, syn = MAX_HOSTS + 30000, tcp_frame("11.0.0.0", C, 40000, 80, SYN, ttl=50)
    flood = [(5 + n / 40000, syn[:27] + n.to_bytes(3) + syn[30:]) for n in range(count)]
    before = chat()
    frames = before + flood + datagrams(12)
    tracked = Tracked(frames)
    assert not any(tracked.tracker.evictions.values())
    assert tracked.last("packets_run", A) == Tracked(before).last("packets_run", A) + 1
    assert sum(tracked.column("half_open_1s", C, RECEIVER).values()) == count
    assert [(one.family, one.victim) for one in incidents(frames)] == [("flood", C)]


def test_a_known_device_outlasts_full_tables():
    count, syn = MAX_HOSTS // 2 + 9000, tcp_frame("11.0.0.0", "12.0.0.0", 40000, 80, SYN, ttl=50)
    scattered = [(5 + n / 40000, syn[:27] + n.to_bytes(3) + b"\x0c" + n.to_bytes(3) + syn[34:]) for n in range(count)]
    tracked = Tracked(chat() + scattered + datagrams(12))
    assert min(tracked.tracker.evictions[name] for name in ("hosts", "windows")) > 0
    assert tracked.last("packets_run", A) == Tracked(chat()).last("packets_run", A) + 1
