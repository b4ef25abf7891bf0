from datetime import UTC, datetime, timedelta

from tests.sensor.store.records import PUMP, at, device, incident
from wardwatch.incidents import Evidence, Named
from wardwatch.inventory.devices import Link, Service
from wardwatch.inventory.rules import Rule
from wardwatch.sensor.acceptance import accept_baseline, baseline_status, proposed_baseline

NOW = int(at(0).timestamp())


def attack(id, start, victim, port, **changes):
    parties = {"attacker": "10.0.0.1", "attacker_device": Named(PUMP), "victim": victim, "victim_device": None}
    return incident(id, start, dst_port=port, evidence=Evidence(), **parties | changes)


def test_deleted_incidents_keep_their_links_out_until_a_false_alarm_names_them(store, monkeypatch):
    monkeypatch.setattr("wardwatch.sensor.store.incidents._PAGE", 2)
    began = {"0/usual": -500, "0/named": -500, "0/suppressed": -500, "0/during": 105, "0/false": -500}
    links = {Service(server, "TCP", 22): Link(NOW + start, NOW + 900) for server, start in began.items()}
    links |= {Service("8.8.4.4", "TCP", 4444): Link(NOW + 800, NOW + 900)}
    store.save_devices([device(links=links, serves=("TCP 23",), is_listed=True)], "icu")
    found = [attack("a", 0, "0/named", 22), attack("b", 50, "0/suppressed", 22, suppressed_by="s")]
    found += [attack("c", 100, "0/other", 22), attack("d", 200, "0/false", 22), attack("e", 300, "8.8.8.8", 4444)]
    store.add([*found, incident("f", 400, attacker="9.9.9.9", evidence=Evidence())], "icu")
    store.add_verdict("d", "false_alarm", by="kim")

    def taken_in():
        baseline = proposed_baseline(store, "ana")
        return {server for _, server, _ in baseline.remote_access}, baseline.outbound, baseline.inbound

    assert taken_in() == ({"0/usual", "0/false"}, set(), set())
    store.prune(30, datetime.now(UTC) + timedelta(days=31))
    assert [each.incident.id for each in store.incidents()] == ["d"]
    assert taken_in() == ({"0/usual", "0/false"}, set(), set())

    store.add([attack("g", 2000, "0/named", 22), attack("h", 2000, "8.8.4.4", 4444)], "icu")
    store.add_verdicts("gh", "false_alarm", by="kim")
    assert taken_in() == ({"0/usual", "0/false", "0/named"}, {(PUMP, "TCP 4444")}, set())


def test_the_status_says_what_was_accepted_and_what_is_new(store):
    store.save_devices([device(name="Pump 7", links={Service("0/pc", "TCP", 22): Link(100, 200)})], "icu")
    status = baseline_status(store)
    assert (status.accepted, status.devices, status.new_devices, status.new_links) == (None, 1, 1, 1)
    baseline = proposed_baseline(store, "ana")
    accept_baseline(store, baseline)
    store.save_devices([device(id="0/pc", first_seen=201, last_seen=300, links={})], "icu")
    store.save_devices([device(name="Pump 7", links={Service("0/pc", "TCP", 80): Link(250, 260)})], "icu")
    status = baseline_status(store)
    assert (status.accepted.by, status.accepted.accepted, status.accepted.devices) == ("ana", baseline.accepted, 1)
    assert status.accepted.sections[0][1:] == (1, [f"Pump 7 ({PUMP}) to 0/pc: SSH"])
    assert (status.devices, status.links, status.new_devices, status.new_links) == (2, 2, 1, 1)
    assert [each.id for each in status.newest] == ["0/pc"]


def test_a_sensor_s_rules_keep_out_what_its_own_devices_did(store):
    links = {Service("0/pc", "TCP", port): Link(100, 200) for port in (22, 23)}
    store.save_devices([device(links=links)], "icu")
    store.save_devices([device(id="0/lab", links=links)], "lab")

    def taken_in(*rules):
        return {(client, what) for client, _, what in proposed_baseline(store, "ana", rules).remote_access}

    store.put_rules("icu", [Rule("allow", port=22), Rule("deny", protocol="TCP")])
    assert taken_in() == {(PUMP, "SSH"), ("0/lab", "SSH"), ("0/lab", "Telnet")}
    assert taken_in(Rule("deny", application="SSH")) == {("0/lab", "Telnet")}
    store.put_rules("icu", [])
    assert (len(taken_in()), store.rules()) == (4, {})
