"""An incident holds all its endpoints, has the times of its traffic, and tells one address on two VLANs apart."""

import json

import pytest

from tests import attacks
from tests import frames as f
from tests.attacks import ATTACKER, VICTIM
from tests.frames import START, Connection, in_order, mac_of, write_pcap
from tests.traffic.tracked import incidents
from wardwatch import load_model
from wardwatch.detections.findings import Finding
from wardwatch.incidents import Incident
from wardwatch.inventory.baseline import baseline_of
from wardwatch.inventory.rules import Rule
from wardwatch.sensor.correlator import MAX_ENDPOINTS, Correlator
from wardwatch.sensor.pipeline import Sensor
from wardwatch.sensor.store import Store
from wardwatch.traffic.stream import Stream

PUMPS = [f"10.0.0.{number}" for number in range(100, 110)]


def visit(client, server, port=443, at=0):
    return Connection(client, server, port, 40000 + int(at), at).open().send(b"hello").reply(b"welcome").close().frames


def ends(incident, role):
    return {end.address for end in incident.evidence.endpoints if end.role == role}


@pytest.mark.parametrize("gap", [0.005, 4])
def test_a_sweep_is_found_from_each_pump_and_is_as_grave_as_they_are(gap, wardwatch, store_url, tmp_path):
    routine = [visit(pump, "10.0.0.2") for pump in PUMPS] + [visit(ATTACKER, "10.8.0.1", at=499)]
    targets = [f"10.0.0.{number}" for number in range(70, 140)]
    probes = [(500 + gap * n, f.tcp_frame(ATTACKER, target, 40000, 23, f.SYN)) for n, target in enumerate(targets)]
    capture, assets = write_pcap(tmp_path / "ward.pcap", in_order(*routine, probes)), tmp_path / "assets.csv"
    assets.write_text("MAC,Name,Criticality\n" + "".join(f"{mac_of(one)},Pump {one[-1]},high\n" for one in PUMPS))

    done = wardwatch("detect", capture, "--assets", assets, "--store", store_url, "--format", "eve")
    (alert,) = map(json.loads, done.stdout.splitlines())
    assert (alert["dest_ip"] in PUMPS, alert["alert"]["severity"]) == (True, 2)
    assert set(alert["wardwatch"]["dest_ips"]) == set(targets)
    with Store(store_url) as store:
        (stored,) = store.incidents()
        assert stored.incident.first_seen.timestamp() == pytest.approx(START + 500, abs=1)
        verdict = store.add_verdict(stored.incident.id, "attack", by="ana")
        for pump in PUMPS:
            device = f"0/{mac_of(pump)}"
            for way in ({"device": device}, {"address": pump}, {"search": pump}, {"search": f"pump {pump[-1]}"}):
                assert len(store.incidents(**way)) == 1
            assert [one.id for one in store.verdicts(device=device)] == [verdict]
        assert not store.incidents(address="10.8.0.1")
        assert {f"0/{mac_of(pump)}" for pump in PUMPS} <= {risk.id for risk in store.devices_at_risk(20)}


def test_real_hosts_are_kept_before_unused_addresses():
    targets = [f"10.{1 + n // 250}.0.{1 + n % 250}" for n in range(4000)]
    targets[1500:1510] = PUMPS
    probes = [(9 + n / 4000, f.tcp_frame(ATTACKER, target, 40000, 23, f.SYN)) for n, target in enumerate(targets)]
    (scan,) = incidents(in_order(*(visit(pump, "10.0.0.2") for pump in PUMPS), probes))
    assert set(PUMPS) < ends(scan, "victim")
    assert len(ends(scan, "victim")) == MAX_ENDPOINTS < scan.victims


def test_a_flood_lists_its_sources_and_not_the_victims_clients():
    bots = [f"10.0.1.{number}" for number in range(1, 7)]
    clients = [visit(pump, VICTIM, 80, at=1 + n / 3) for n, pump in enumerate(PUMPS)]
    (flood,) = incidents(in_order(attacks.syn_flood(source=lambda number: bots[number % 6]), *clients))
    assert ends(flood, "attacker") == set(bots)


def tagged(frames, vlan, mac=None, ttl=64):
    tag, sender = b"\x81\x00" + vlan.to_bytes(2), f.mac_bytes(mac_of(ATTACKER))
    own = [(at, frame) for at, frame in frames if frame[6:12] == sender]
    return [
        (at, x[:6] + (f.mac_bytes(mac) if mac else sender) + tag + x[12:22] + bytes([ttl]) + x[23:]) for at, x in own
    ]


@pytest.mark.parametrize(("ttl", "vlans"), [(64, [10, 20]), (63, [10])], ids=["on both links", "through a router"])
def test_one_address_on_two_vlans(ttl, vlans):
    found = incidents(
        in_order(tagged(attacks.port_scan(), 10), tagged(attacks.port_scan(), 20, "02:00:00:00:00:14", ttl))
    )
    assert sorted(one.vlan for one in found) == vlans
    assert len({one.id for one in found}) == len(vlans)


def breaches(tmp_path, frames, rules=(), learning=None):
    sensor = Sensor(Stream([write_pcap(tmp_path / "later.pcap", frames)]), load_model())
    sensor.policy.rules = rules
    if learning:
        before = Sensor(Stream([write_pcap(tmp_path / "before.pcap", learning)]), load_model())
        before.policy.rules = [Rule("allow", port=1)]
        list(before.events())
        sensor.policy.baseline = baseline_of(before.inventory.devices.values(), "ana")
    found = [one for one in sensor.events() if isinstance(one, Incident) and one.state == "closed"]
    return [(one.sign, one.first_seen.timestamp() - START, one.last_seen.timestamp() - START) for one in found]


@pytest.mark.parametrize("later", [[], visit(VICTIM, "10.0.0.2", at=5000)], ids=["to the end", "and then silence"])
def test_a_breach_lasts_as_long_as_its_conversation(tmp_path, later):
    talk = Connection(PUMPS[0], VICTIM, 22, at=100).open()
    for _ in range(61):
        talk.send(b"keystroke").reply(b"echo").wait(10)
    assert breaches(tmp_path, talk.frames + later, [Rule("deny", port=22)]) == [("denied", 100, 700)]


def test_an_upload_starts_with_its_first_bytes(tmp_path):
    talk = Connection(PUMPS[0], "34.1.1.1", 443, at=1000).open().send(b"hello").reply(b"welcome")
    for _ in range(400):
        talk.send(bytes(60_000)).segment(f.ACK, from_client=False).wait(0.6)
    frames = talk.close().frames + visit(PUMPS[0], "34.1.1.1", at=1500)
    ((sign, first, last),) = breaches(tmp_path, frames, learning=visit(PUMPS[0], "34.1.1.1"))
    assert (sign, first) == ("upload", 1000)
    assert 1230 <= last <= 1500


def test_a_changed_incident_is_given_once_as_it_stands():
    correlator = Correlator()
    for second in (10, 20, 30):
        times = {"first": second * 10**9, "last": second * 10**9, "now": second}
        list(
            correlator.add(Finding(family="scan", sign="probes", reason="", attacker=ATTACKER, victim=VICTIM, **times))
        )
    (current,) = correlator.take_changed(10)
    assert (current.state, (current.last_seen - current.first_seen).seconds) == ("open", 20)
    assert correlator.take_changed(10) == []
