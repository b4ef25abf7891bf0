from tests import frames as f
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


def test_a_flood_of_identical_packets_is_not_hidden(decoded):
    assert sum(duplicates(decoded(*((i / 1000, FRAME) for i in range(1000))))) == 3


def test_a_flow_key_is_the_same_both_ways_and_differs_in_all_else(decoded):
    others = [f.udp_frame(A, B, 53, 5000), f.udp_frame(A, B, 5000, 53, vlans=[1]), f.tcp_frame(A, B, 5000, 53, f.SYN)]
    keys = decoded(FRAME, f.udp_frame(B, A, 53, 5000), *others).packets["flow_key"]
    assert keys[0] == keys[1]
    assert len(set(keys)) == 4


def test_keys_cannot_be_foreseen(decoded):
    assert decoded(FRAME).packets["flow_key"] != decoded(FRAME).packets["flow_key"]
