import pytest

from tests import attacks
from tests import frames as f
from tests.traffic.reading import flow_table
from wardwatch import detect
from wardwatch.simulation import Mirror, Settings, simulate
from wardwatch.traffic.stream import Stream

A, B = "10.0.0.5", "10.0.0.9"


def tagged(frames, client, ours, theirs):
    def with_tags(frame):
        vlans = ours if frame[6:12] == f.mac_bytes(f.mac_of(client)) else theirs
        return frame[:12] + b"".join(b"\x81\x00" + vlan.to_bytes(2) for vlan in vlans) + frame[12:]

    return [(time, with_tags(frame)) for time, frame in frames]


def talk(port=50000, at=0.0):
    return f.Connection(A, B, 22, port, at).open().send(b"a").reply(b"b").close().frames


def flows(tmp_path, frames):
    table = flow_table(Stream([f.write_pcap(tmp_path / "link.pcap", frames)], chunk_bytes=200))
    return sorted(table["vlan", "fwd_packets", "bwd_packets"].rows())


@pytest.mark.parametrize(("ours", "theirs", "vlan"), [([7], [], 7), ([], [7], 0), ([7], [100, 7], 7)])
def test_a_connection_with_a_tag_in_one_direction_is_one_flow(tmp_path, ours, theirs, vlan):
    lookup = [(0, f.arp_request(A, B)), (0, f.arp_reply(B, A))]
    frames = tagged(f.in_order(lookup, *(talk(50000 + port) for port in range(5))), A, ours, theirs)
    assert flows(tmp_path, frames) == [(vlan, 1, 1)] + [(vlan, 5, 3)] * 5


@pytest.mark.parametrize("other", [0, 8])
@pytest.mark.parametrize("later", [0, 0.0015, 60])
def test_the_same_addresses_on_two_networks_stay_apart(tmp_path, other, later):
    tags = [other] * bool(other)
    frames = f.in_order(tagged(talk(), A, [7], [7]), tagged(talk(at=later), A, tags, tags))
    assert flows(tmp_path, frames) == sorted([(7, 5, 3), (other, 5, 3)])


def test_a_simulated_ward_has_as_many_connections_with_tags_in_one_direction(tmp_path):
    tables = []
    for mirror in (Mirror(), Mirror(one_way_tags=True)):
        simulate(
            tmp_path / "ward.pcap", Settings(devices=8, duration=120, vlan=7, mirror=mirror, attacks=0, lookalikes=0)
        )
        tables.append(flow_table(Stream([tmp_path / "ward.pcap"])).filter(protocol=6))
    assert len(tables[0]) == len(tables[1])
    assert (set(tables[0]["vlan"]), set(tables[1]["vlan"])) == ({7}, {0, 7})


def test_a_packet_that_answers_nothing_keeps_its_vlan(decoded):
    assert decoded(f.udp_frame(A, B, 5000, 53), f.udp_frame(B, A, 6001, 53, vlans=[7])).packets["vlan"].tolist() == [
        0,
        7,
    ]


@pytest.mark.parametrize(("ours", "theirs"), [([7], []), ([], [7])])
def test_guessing_is_found_with_a_tag_in_one_direction(tmp_path, ours, theirs):
    path = f.write_pcap(tmp_path / "link.pcap", tagged(attacks.ftp_guessing(), attacks.ATTACKER, ours, theirs))
    assert [(one.family, str(one.attacker)) for one in detect(path)] == [("brute_force", attacks.ATTACKER)]
