import pytest

from tests import frames as f
from tests.traffic.reading import read
from wardwatch.packets import DUPLICATE

A, B = "10.0.0.5", "10.0.0.9"
FRAME = f.udp_frame(A, B, 5000, 53, b"query")


def duplicates(reading):
    marked = (reading.packets["marks"] & DUPLICATE != 0).tolist()
    assert sum(marked) == reading.stream.duplicates
    return marked


def test_a_copy_is_a_duplicate_even_after_a_router(decoded):
    routed = f.udp_frame(A, B, 5000, 53, b"query", ttl=63, src_mac="02:00:00:00:00:fe")
    assert duplicates(decoded((0, FRAME), (0.0001, FRAME), (0.001, routed))) == [False, True, True]


def test_a_retransmission_is_no_duplicate(decoded):
    renumbered = f.udp_frame(A, B, 5000, 53, b"query", identity=1)
    assert duplicates(decoded((0, FRAME), (0.001, renumbered), (0.2, FRAME))) == [False] * 3


@pytest.mark.parametrize("size", [1, 7, 8, 15, 16, 17, 33, 700])
@pytest.mark.parametrize("chunk_bytes", [100, 1 << 20])
def test_any_byte_of_the_payload_tells_packets_apart(tmp_path, size, chunk_bytes):
    frames = []
    for at in range(size):
        plain, altered = bytes(size), bytes(at) + b"!" + bytes(size - at - 1)
        payloads = plain, altered, plain, altered
        frames += [(at + n / 1000, f.tcp_frame(A, B, 5000, 2575, f.ACK, one)) for n, one in enumerate(payloads)]
    reading = read(f.write_pcap(tmp_path / "relayed.pcap", frames), chunk_bytes=chunk_bytes)
    assert duplicates(reading) == [False, False, True, True] * size


def test_later_fragments_are_told_apart_by_their_content(decoded):
    one, other = (f.ip_frame(A, B, 17, bytes(90) + end, offset=1480) for end in (b"a", b"b"))
    assert duplicates(decoded((0, one), (0, other), (0, other))) == [False, False, True]


def test_cut_payloads_are_compared_as_far_as_they_can_be(decoded):
    one, other = (f.udp_frame(A, B, 5000, 161, bytes(30) + middle + bytes(300)) for middle in (b"a", b"b"))
    wrapped = f.ip_frame("192.0.2.1", "192.0.2.2", 4, other[14:])
    assert duplicates(decoded((0, one), (0, other), (0, other), (0, wrapped), snap=96)) == [False, False, True, True]


def test_a_flood_of_identical_packets_is_not_hidden(decoded):
    assert sum(duplicates(decoded(*((i / 1000, FRAME) for i in range(1000))))) == 3


def test_a_flow_key_is_the_same_both_ways_and_differs_in_all_else(decoded):
    others = [f.udp_frame(A, B, 53, 5000), f.udp_frame(A, B, 5000, 53, vlans=[1]), f.tcp_frame(A, B, 5000, 53, f.SYN)]
    keys = decoded(FRAME, f.udp_frame(B, A, 53, 5000), *others).packets["flow_key"]
    assert keys[0] == keys[1]
    assert len(set(keys)) == 4


def test_keys_cannot_be_foreseen(decoded):
    assert decoded(FRAME).packets["flow_key"] != decoded(FRAME).packets["flow_key"]
