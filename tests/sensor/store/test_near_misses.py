from dataclasses import replace
from datetime import UTC, datetime, timedelta

from tests.sensor.store.records import PUMP, at, device, incident
from wardwatch.sensor.near_misses import NearMiss
from wardwatch.sensor.shadow import Outcome
from wardwatch.sensor.store import retention

VIEW, LAPTOP = "scan/sender", "20/02:00:00:00:00:09"


def near_miss(second=0, strength=12.0, by=LAPTOP, on=PUMP):
    row = {"silent_services_run": strength}
    return NearMiss(by or on, at(second), "traffic/1", VIEW, row, strength, "10.0.0.9", "10.0.0.1", by, on, "TCP")


def test_the_strongest_of_a_stretch_stays_in_any_order(store):
    store.add_near_misses([near_miss(1, 5.0), near_miss(2, 9.0), near_miss(300, 6.0)])
    store.add_near_misses([near_miss(3, 7.0), near_miss(301, 8.0)])
    assert (
        store.near_misses()
        == store.near_misses(PUMP)
        == store.near_misses(LAPTOP)
        == [near_miss(301, 8.0), near_miss(2, 9.0)]
    )
    assert store.near_misses(PUMP, at(2), at(2)) == [near_miss(2, 9.0)]
    assert store.near_misses(PUMP, limit=1) == [near_miss(301, 8.0)]
    assert store.near_misses("nobody\0") == []


def test_the_usual_level_is_the_median_of_the_devices_own_past(store):
    store.add_near_misses(near_miss(300 * n, level) for n, level in enumerate([5.0, 90.0, 7.0, 500.0]))
    store.add_near_misses(near_miss(300 * n, by=None) for n in range(4))
    assert store.usual_level(LAPTOP, VIEW, "silent_services_run", at(900)) == 7
    assert store.usual_level(LAPTOP, VIEW, "echoes_1s", at(900)) == 0
    assert store.usual_level(LAPTOP, VIEW, "never_measured", at(900)) is None
    assert store.usual_level(LAPTOP, VIEW, "silent_services_run", at(600)) is None
    assert store.usual_level(PUMP, VIEW, "silent_services_run", at(9000)) is None


def test_retention_spares_what_a_standing_missed_attack_covers(store, monkeypatch):
    store.save_devices([device()], "a")
    for number in range(4):
        store.add_near_misses([near_miss(300 * number)])
    verdict = store.add_missed_attack(PUMP, at(0), at(10), by="ann")
    monkeypatch.setattr(retention, "MOST_NEAR_MISSES", 2)
    assert store.prune(400) == 1
    later = datetime.now(UTC) + timedelta(days=15)
    store.prune(400, later)
    assert store.near_misses() == [near_miss(0)]
    store.revert_verdict(verdict, "ann")
    store.prune(400, later)
    assert store.near_misses() == []


def test_shadow_incidents_are_apart_and_summed_up(store):
    assert store.shadow_summary(1).since is None
    new, both, gone = incident("new", 5), incident("both"), incident("gone")
    store.add_shadow(1, "a", [Outcome(new, True), Outcome(both, True), Outcome(gone, False)])
    since = store.shadow_summary(1).since
    store.add_shadow(1, "a", [Outcome(both, True, True), Outcome(both, False, True)])
    store.add_shadow(1, "b", [], "it broke")
    summary = store.shadow_summary(1)
    assert (summary.since, summary.sensors, summary.failures) == (since, ("a", "b"), {"b": "it broke"})
    assert (summary.both, summary.only_candidate, summary.only_active) == (1, 1, 1)
    assert [replace(one, evidence=new.evidence) for one in summary.only_candidate_examples] == [new]
    assert [one.id for one in summary.only_active_examples] == ["gone"]
    assert store.shadow_incidents(1) == [new, both]
    assert store.shadow_incidents(2) == store.incidents() == []
