from random import Random

import pytest

from tests import attacks
from tests import frames as f
from tests.traffic.reading import read

A, B = "10.0.0.5", "10.0.0.9"


def talks(at=0):
    each = (f.Connection(A, B, 80, 4000 + n, at + n).open().send(bytes(99)).reply(b"b").close() for n in range(99))
    return f.in_order(*(talk.frames for talk in each))


def sent_by(address):
    return [timed for timed in talks() if timed[1][26:30] == f.packed(address)]


def acks(number):
    return [(n / 100, f.tcp_frame(A, B, 4000 + n % 9, 80, f.ACK, seq=number(), ack=number())) for n in range(2000)]


BROADCASTS = [(at, f.arp_request(f"10.0.0.{at % 8 + 1}", B)) for at in range(200)]
STARVATION = [(n / 9, f.udp_frame("0.0.0.0", "255.255.255.255", 68, 67, src_mac=f"02{n % 9:010}")) for n in range(200)]
INPUTS = {
    "sound": (talks(), []),
    "clients only": (sent_by(A), ["both_directions"]),
    "servers only": (sent_by(B), ["both_directions"]),
    "too little to tell": (sent_by(A)[:20], []),
    "no mirror": (BROADCASTS, ["unicast"]),
    "syn flood": (attacks.syn_flood(), []),
    "ack flood": (acks(lambda: 7), []),
    "random ack flood": (acks(lambda rng=Random(0): rng.getrandbits(32)), []),  # noqa: B008
    "arp sweep": ([(at / 4, f.arp_request(A, f"10.0.1.{at}")) for at in range(250)], []),
    "starvation": (STARVATION, []),
}


@pytest.mark.parametrize("name", INPUTS)
def test_a_faulty_mirror_is_told_from_an_attack(decoded, name):
    frames, needs = INPUTS[name]
    assert [lack.need for lack in decoded(*frames).stream.lacks] == needs


def test_a_snap_length_counts_only_if_it_leaves_too_little(decoded):
    (lack,) = decoded(*talks(), snap=96).stream.lacks
    assert (lack.need, lack.cause) == ("payload", "50% of payloads are cut short by the snap length")
    assert decoded(*[f.udp_frame(A, B, 5000, 5000, bytes(9000))] * 50, snap=1514).stream.lacks == []


@pytest.mark.parametrize("chunk_bytes", [200, 1 << 20])
def test_a_mended_mirror_lacks_nothing_lately(tmp_path, chunk_bytes):
    faulty, mended = (
        read(f.write_pcap(tmp_path / "link.pcap", frames), chunk_bytes=chunk_bytes).stream
        for frames in (sent_by(A), sent_by(A) + talks(200))
    )
    assert [lack.need for lack in faulty.mirror.lately] == ["both_directions"]
    assert mended.mirror.lately == []
    assert [lack.need for lack in mended.lacks] == ["both_directions"]
