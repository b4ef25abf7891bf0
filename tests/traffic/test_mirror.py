import pytest

from tests import attacks
from tests import frames as f
from tests.traffic.reading import read
from wardwatch.traffic.mirror import MirrorCheck

TALKS = [
    f.Connection("10.0.0.5", "10.0.0.9", 80, 4000 + at, at).open().send(b"a").reply(b"b").close() for at in range(99)
]
BOTH_WAYS = f.in_order(*(talk.frames for talk in TALKS))
ONE_WAY = [timed for timed in BOTH_WAYS if timed[1][26:30] == f.packed("10.0.0.5")]
BROADCASTS = [(at, f.arp_request("10.0.0.5", "10.0.0.9")) for at in range(200)]


@pytest.mark.parametrize(
    ("periods", "finding"),
    [
        ([BOTH_WAYS], None),
        ([ONE_WAY], "The mirror shows many connections in one direction only"),
        ([ONE_WAY, BOTH_WAYS], None),
        ([ONE_WAY[:20]], None),
        ([BOTH_WAYS + attacks.syn_flood()], None),
        ([BROADCASTS], "Nearly all packets are broadcast or multicast, as on a switch port that is not a mirror"),
    ],
    ids=["sound", "one way", "mended", "too little to tell", "flooded", "no mirror"],
)
def test_the_latest_period_is_judged(tmp_path, periods, finding):
    check = MirrorCheck()
    for number, frames in enumerate(periods):
        packets = read(f.write_pcap(tmp_path / "link.pcap", frames)).packets
        check.add(packets[:-1], 10 * number)
        check.add(packets[-1:], 10 * number + 10)
    assert (check.finding and check.finding.split(".")[0]) == finding
