"""What was learned outlives a better shipped model, and a new column."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import wardwatch
from tests import attacks
from tests.formats.fixtures import V1
from tests.formats.test_models import run
from tests.frames import in_order, write_pcap
from tests.sensor.test_sampler import without
from tests.training.learning.test_learning import Site
from wardwatch import Incident, detect, load_model
from wardwatch.model.file import save_model
from wardwatch.sensor.archive.running import run_archive
from wardwatch.sensor.first_stage import SHIPPED_MODELS
from wardwatch.sensor.pipeline import Sensor
from wardwatch.sensor.service.models import ModelChoice
from wardwatch.sensor.service.settings import Settings
from wardwatch.sensor.store import Store
from wardwatch.traffic.features import SCHEMA
from wardwatch.traffic.stream import Stream
from wardwatch.training.learning import Report, promote, train_candidate
from wardwatch.workers import workers_for

ALLOWED, OTHER, GUESSER = "10.0.0.50", "10.0.0.51", "10.0.0.77"
AFTER_THE_UPGRADE = {("scan", OTHER), ("brute_force", GUESSER)}


def traffic():
    scans = (attacks.port_scan(attacker=one) for one in (ALLOWED, OTHER))
    return in_order(*scans, attacks.ftp_guessing(attacker=GUESSER))


def raised(events):
    return {(event.family, event.attacker) for event in events if isinstance(event, Incident)}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Its candidate allows one scanner. The shipped model had no tree for password guessing then, and has one now."""
    with Store(tmp_path / "store.db") as store:
        site = Site(store, tmp_path)
        save_model(without("brute_force"), tmp_path / "earlier")
        with monkeypatch.context() as earlier:
            earlier.setitem(SHIPPED_MODELS, SCHEMA, tmp_path / "earlier")
            site.judge(attacks.port_scan(attacker=ALLOWED))
            train_candidate(store, "ana")
            assert raised(site.sense(traffic())) == {("scan", ALLOWED), ("scan", OTHER)}
        yield site


def test_a_candidate_is_tried_checked_and_run_over_the_new_base(site, tmp_path):
    site.sense(traffic())
    assert raised(site.store.shadow_incidents(1)) == AFTER_THE_UPGRADE
    assert promote(site.store, 1, "ana").passed
    assert raised(site.sense(traffic())) == AFTER_THE_UPGRADE

    capture = site.capture(traffic())
    with workers_for(1) as workers:
        (judged,) = run_archive([capture], Settings(store=site.store.name), workers, lambda done: None)
    assert raised(judged.events) == AFTER_THE_UPGRADE

    run("model", "export", 1, "-o", tmp_path / "exported", "--store", site.store.name)
    assert raised(detect(capture, model=tmp_path / "exported")) == AFTER_THE_UPGRADE

    (check,) = (
        one for one in Report.of(train_candidate(site.store, "ana").report).guard if one.family == "brute_force"
    )
    assert check.caught_before == check.caught_after > 0


def test_a_whole_copy_in_a_spare_file_lies_over_the_installed_base(tmp_path, monkeypatch):
    """Of the copy's trees, that of the site goes on finding broken messages, and that for guessing is gone."""
    base = without("brute_force")
    save_model(replace(base, scorers={"scan/sender": base.scorers["scan/sender"]}), tmp_path / "installed")
    monkeypatch.setitem(SHIPPED_MODELS, SCHEMA, tmp_path / "installed")
    (tmp_path / "spare").write_bytes(b"shipped 7\n" + (V1 / "traffic.safetensors").read_bytes())
    frames = in_order(traffic(), attacks.BY_FAMILY["malformed"]())
    sensor = Sensor(Stream([write_pcap(tmp_path / "a.pcap", frames)]), load_model())
    choice = ModelChoice(sensor, None, lambda news: None, tmp_path / "spare")
    choice.fall_back()
    assert choice.name.endswith("+7")
    assert raised(sensor.events()) == {("scan", OTHER), ("malformed", attacks.ATTACKER)}


WITH_A_NEW_COLUMN = """
import json, sys
import numpy as np
from wardwatch import load_model
from wardwatch.sensor.store import Store
from wardwatch.sensor.stored_rows import POSITIONS, stored_row, whole_rows
from wardwatch.traffic.features import SCHEMA, WIDTH
from wardwatch.training.example_files import shipped_examples
from wardwatch.training.fitting import first_stage
from wardwatch.training.learning import learned_model, train_candidate

def rules(model):
    tree = model.trees["scan/sender"]
    return [model.features[at].name for at in tree.column if at >= 0]

def allowed(model):  # a limit that the traffic stayed under is the base's envelope, and changes with the base
    return [(one.party, one.peer, list(one.limits), one.limits["silent_ports_run"]) for one in model.allowances]

with Store(sys.argv[1]) as store:
    (old, *_) = (found.incident.evidence for found in store.incidents(family="scan", verdict="false_alarm"))
    candidate = train_candidate(store, "ana")
    promoted, learned = learned_model(store, 1), learned_model(store, candidate.id)
refitted = first_stage([shipped_examples()], "hybrid")
print(json.dumps({
    "schema": SCHEMA,
    "old row": [str(whole_rows(old.rows, SCHEMA)[0, POSITIONS[name]]) for name in ("novel", "echoes_1s")],
    "new row": [stored_row(np.zeros(WIDTH, np.float32), SCHEMA).get(name) for name in ("novel", "echoes_1s")],
    "passed": candidate.passed,
    "same allowance": allowed(learned) == allowed(promoted) != [],
    "same rules": rules(refitted) == rules(load_model()),
    "listed": [any(one.name == "novel" for one in model.features) for model in (learned, refitted)],
}))
"""


def test_a_new_column_needs_no_new_schema_and_breaks_nothing_stored(tmp_path):
    """It comes first, so that every other column moves, and the scan tree may read it."""
    package = shutil.copytree(Path(wardwatch.__file__).parent, tmp_path / "wardwatch")
    for file, old, new in (
        ("traffic/features.py", "\nPACKETS = ", '\nNOVEL = _single("novel", "", "something new")\nPACKETS = '),
        ("detections/scan.py", "f.SENDER: f.at(\n", "f.SENDER: (f.NOVEL,) + f.at(\n"),
    ):
        text = (package / file).read_text()
        assert text.count(old) == 1
        (package / file).write_text(text.replace(old, new))
    (tmp_path / "store.db").write_bytes(gzip.decompress((V1 / "store.db.gz").read_bytes()))
    words = [sys.executable, "-W", "error", "-c", WITH_A_NEW_COLUMN, tmp_path / "store.db"]
    printed = subprocess.check_output(words, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert json.loads(printed) == {
        "schema": "traffic/1",
        "old row": ["nan", "0.0"],
        "new row": [0.0, None],
        "passed": True,
        "same allowance": True,
        "same rules": True,
        "listed": [False, False],
    }
