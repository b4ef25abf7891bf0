from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests import attacks
from tests.attacks import ATTACKER, VICTIM
from tests.frames import START, Connection, in_order, mac_of, write_pcap
from wardwatch import load_model
from wardwatch.incidents import Incident
from wardwatch.sensor import pipeline, sampler
from wardwatch.sensor.pipeline import Sensor
from wardwatch.sensor.store import Store
from wardwatch.simulation import Settings, simulate
from wardwatch.traffic.stream import Stream


def without(family):
    model = load_model()
    return replace(model, scorers={k: v for k, v in model.scorers.items() if not k.startswith(family)}, novelties={})


def everyday(at=0.0):
    return Connection(ATTACKER, VICTIM, 443, at=at).open().send(b"x").reply(b"y").close().frames


def watched(capture, model=None):
    sensor = Sensor(Stream([capture]), model or load_model())
    sensor.sampler = sampler.NearMissSampler(sensor.stream.schema, sensor.inventory.named)
    incidents = [event for event in sensor.events() if isinstance(event, Incident)]
    return sensor, incidents


@pytest.fixture
def seen(tmp_path):
    def run(frames, model=None):
        sensor, incidents = watched(write_pcap(tmp_path / "test.pcap", frames), model)
        return sensor.sampler.take(is_last=True), incidents

    return run


@pytest.mark.parametrize("family", attacks.BY_FAMILY)
def test_a_family_that_the_model_does_not_know_is_sampled_with_both_devices(seen, family):
    model = without(family)
    near_misses, incidents = seen(in_order(everyday(), attacks.BY_FAMILY[family](at=1.0)), model)
    assert family not in {incident.family for incident in incidents}
    (view,) = load_model().scorers.keys() - model.scorers.keys() - {"flood/sender"}
    (near_miss,) = (one for one in near_misses if one.view == view)
    assert (near_miss.attacker_device, near_miss.victim_device) == (f"0/{mac_of(ATTACKER)}", f"0/{mac_of(VICTIM)}")
    assert near_miss.is_own
    assert near_miss.row["packets_run"]
    assert near_miss.row.get("mqtt_publishes_run") != 0  # a released column is left out when it is 0


def test_a_scan_of_a_dozen_ports_is_stored_once_and_found_by_either_device(wardwatch, store_url, tmp_path):
    capture = write_pcap(tmp_path / "scan.pcap", in_order(everyday(), attacks.port_scan(1.0, ports=12, gap=0.3)))
    found = []
    for _ in range(2):
        assert "no incidents" in wardwatch("detect", capture, "--store", store_url).stderr
        with Store(store_url) as store:
            found += [store.near_misses(f"0/{mac_of(party)}") for party in (ATTACKER, VICTIM)]
    assert all(one == found[0] for one in found)
    (near_miss,) = (one for one in found[0] if one.view == "scan/sender")
    assert (near_miss.attacker, near_miss.victim, near_miss.row["silent_services_run"]) == (ATTACKER, VICTIM, 12)
    assert 4 < (near_miss.time - datetime.fromtimestamp(START, UTC)).total_seconds() < 5


def test_everyday_traffic_and_rows_that_raised_an_incident_are_not_kept(seen):
    near_misses, incidents = seen(in_order(everyday(), attacks.port_scan(at=1.0, ports=100), everyday(500)))
    assert incidents
    assert not [one for one in near_misses if one.view == "scan/sender"]
    assert seen(in_order(everyday(), attacks.port_scan(1.0, ports=2)))[0] == []


def test_a_file_run_can_take_its_near_misses_before_they_pass_their_bound(tmp_path, monkeypatch):
    scans = (attacks.port_scan(1.0 + 20_000 * turn, ports=12, gap=0.3) for turn in range(6))
    capture = write_pcap(tmp_path / "scans.pcap", in_order(everyday(), *scans))
    expected = watched(capture)[0].sampler.take(is_last=True)
    monkeypatch.setattr(sampler, "MOST_HELD", len(expected) // 2)
    monkeypatch.setattr(pipeline, "_PACKETS_GATHERED", 24)
    sensor, taken = Sensor(Stream([capture]), load_model()), []
    sensor.sampler = sampler.NearMissSampler(sensor.stream.schema, sensor.inventory.named)
    list(sensor.events(lambda position: taken.extend(sensor.sampler.take())))
    assert len(taken + sensor.sampler.take(is_last=True)) == len(expected) >= 6


def test_forged_sources_add_no_more_than_one_source_does(seen):
    flood = attacks.syn_flood(1.0, 4, 5000, source=lambda n: f"11.0.{n >> 8 & 255}.{n & 255}")
    near_misses, _ = seen(in_order(everyday(), flood), without("flood"))
    assert {(one.device, one.view) for one in near_misses} == {(f"0/{mac_of(VICTIM)}", "flood/receiver")}
    assert len(near_misses) == 1


def test_a_crowded_stretch_keeps_its_strongest_and_an_outage_the_newest(seen, monkeypatch):
    monkeypatch.setattr(sampler, "MOST_A_STRETCH", 2)
    monkeypatch.setattr(sampler, "MOST_HELD", 5)
    crowd = (attacks.port_scan(n, 6 + n * 3 % 7, attacker=f"10.0.1.{n + 1}") for n in range(7))
    assert {one.strength for one in seen(in_order(everyday(), *crowd))[0] if one.view == "scan/sender"} == {11, 12}
    series = (attacks.port_scan(600 * n, 8, attacker=f"10.0.1.{n + 1}") for n in range(20))
    kept = [one.attacker for one in seen(in_order(everyday(), *series))[0]]
    assert len(kept) <= 5
    assert "10.0.1.20" in kept


def test_near_misses_do_not_depend_on_where_batches_end(tmp_path, monkeypatch):
    simulate(tmp_path / "ward.pcap", Settings(seed=5000, devices=10, flood_packets=2000))
    runs = []
    for packets in (100, 200_000):
        monkeypatch.setattr(pipeline, "_PACKETS_GATHERED", packets)
        runs.append(watched(tmp_path / "ward.pcap", without("scan"))[0])
    small, large = (sorted(sensor.sampler.take(is_last=True), key=repr) for sensor in runs)
    assert small == large != []
