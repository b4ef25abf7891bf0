import hashlib
import signal
from dataclasses import replace

import pytest

from tests.frames import write_pcap
from tests.sensor.service.test_running import eventually, scans, sensor, stored
from tests.sensor.test_sampler import everyday, without
from wardwatch import load_model
from wardwatch.model.detector import Allowance
from wardwatch.model.file import SHIPPED, model_to_bytes, save_model
from wardwatch.sensor.pipeline import Sensor
from wardwatch.sensor.service.models import ModelChoice
from wardwatch.sensor.store import Store
from wardwatch.traffic.stream import Stream

BASE = f"shipped@{hashlib.sha256(SHIPPED.read_bytes()).hexdigest()[:12]}"
KNOWING = model_to_bytes(replace(load_model(), scorers={"scan/sender/site": load_model().scorers["scan/sender"]}))
SCANNERS = [Allowance("scan/sender", f"10.0.1.{host}", None, None, None, {"peers_10s": 1e6}) for host in range(1, 4)]
ALLOWING = model_to_bytes(replace(load_model(), allowances=tuple(SCANNERS)))


@pytest.fixture
def blind(tmp_path):
    save_model(without("scan"), tmp_path / "blind")
    return tmp_path / "blind"


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "store.db") as store:
        yield store


@pytest.fixture
def choose(tmp_path):
    def start(path=None):
        running, told = Sensor(Stream([write_pcap(tmp_path / "scan.pcap", scans(0))]), load_model()), []
        return ModelChoice(running, path, told.append, tmp_path / "state" / "spare"), running, told

    return start


def promote(store, base, content):
    return store.promote_candidate(store.add_candidate(base, content, True, {}, "ann").id, "ann", 0)


def finds_scans(running):
    return any(getattr(event, "family", None) == "scan" for event in running.events())


def test_a_live_sensor_shadows_follows_a_promotion_and_rolls_back(tmp_path, store, blind):
    with sensor(tmp_path / "state", store.name, f'model = "{blind}"') as running:
        base = eventually(store.bases)[0].name
        assert store.base_content(base) == blind.read_bytes()
        store.add_candidate(base, KNOWING, True, {}, "ann")
        eventually(lambda: store.shadow_summary(1).since)
        running.feed(everyday(-1.0) + scans(0))
        eventually(lambda: store.shadow_summary(1).only_candidate and store.near_misses())
        store.promote_candidate(1, "ann", 0)
        running.told(f"taken up the promoted model {base}+1")
        eventually(lambda: store.sensors()["test"].model == f"{base}+1")
        running.process.send_signal(signal.SIGHUP)
        running.told(f"its asset list and the model {base}+1")
        running.feed(scans(1))
        running.opened(1)
        store.roll_back_model("ann")
        running.told(f"gone back to the model {base}.")
        running.feed(scans(2))
        assert running.end() == 0
    assert [one.attacker for one in store.shadow_incidents(1)] == ["10.0.1.1"]
    assert [one.attacker for one in stored(store.name).values()] == ["10.0.1.2"]
    assert running.reported == stored(store.name).keys()


def test_a_run_over_files_uses_the_promoted_model_and_the_candidate(wardwatch, tmp_path, store):
    promote(store, "shipped", ALLOWING)
    store.add_candidate("shipped", KNOWING, True, {}, "ann")
    done = wardwatch("detect", write_pcap(tmp_path / "scans.pcap", scans(0, 2)), "--store", store.name)
    assert f"promoted model {BASE}+1" in done.stderr
    assert "no incidents" in done.stderr
    assert (store.shadow_summary(2).only_candidate, store.incidents()) == (2, [])


def test_a_start_during_an_outage_runs_the_last_promoted_model(store, choose, blind):
    promote(store, "shipped", ALLOWING)
    choose()[0].follow(store, "a")
    choice, running, _ = choose()
    choice.fall_back()
    assert (choice.name, finds_scans(running)) == (f"{BASE}+1", False)
    other = choose(blind)[0]
    other.fall_back()
    assert "+" not in other.name
    store.roll_back_model("ann")
    choice.follow(store, "a")
    choice, running, _ = choose()
    choice.fall_back()
    assert (choice.name, finds_scans(running)) == (BASE, True)


def test_damaged_stored_models_are_told_of_once(store, choose):
    choice, running, told = choose()
    promote(store, "shipped", KNOWING[:-1])
    store.add_candidate("shipped", b"junk", True, {}, "ann")
    for round in range(2):
        store.put_state("round", round)
        choice.follow(store, "a")
    assert [news.split(":")[1] for news in told] == [" stored model 1", " stored model 2"]
    assert "not a wardwatch model" in store.shadow_summary(2).failures["a"]
    promote(store, "shipped", KNOWING)
    choice.follow(store, "a")
    assert choice.name == f"{BASE}+3"
    store.roll_back_model("ann")
    choice.follow(store, "a")
    assert (choice.name, finds_scans(running)) == (BASE, True)


def test_a_new_file_is_a_new_base_without_the_old_ones_descendants(store, choose, blind):
    choice, running, _ = choose()
    promote(store, "shipped", KNOWING)
    store.add_candidate("shipped", KNOWING, True, {}, "ann")
    choice.follow(store, "a")
    choice.take_up(blind, choice.read(blind))
    choice.follow(store, "a")
    assert [base.name for base in store.bases()] == [choice.name, "shipped"]
    assert (running.shadow, finds_scans(running)) == (None, False)


def test_the_shadow_rests_while_the_sensor_is_behind(store, choose, monkeypatch):
    choice, running, told = choose()
    store.add_candidate("shipped", KNOWING, True, {}, "ann")
    choice.follow(store, "a")
    choice.rest_shadow()
    choice.follow(store, "a")
    assert (running.shadow, len(told)) == (None, 1)
    monkeypatch.setattr("wardwatch.sensor.service.models._REST_SECONDS", 0)
    choice.rest_shadow()
    choice.follow(store, "a")
    assert running.shadow.model_id == 1
