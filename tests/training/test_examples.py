from dataclasses import replace

import numpy as np

from tests import attacks
from tests.attacks import ATTACKER, VICTIM
from tests.frames import START, Connection, in_order, write_pcap
from wardwatch import load_model
from wardwatch.detections import FAMILIES, UNKNOWN
from wardwatch.sensor.first_stage import tree_name
from wardwatch.traffic import features as f
from wardwatch.traffic.labels import Attack
from wardwatch.training.example_files import shipped_examples
from wardwatch.training.examples import ROWS_AN_ATTACK, harvest
from wardwatch.training.fitting import first_stage
from wardwatch.training.splits import TEST_WARDS, TRAINING_WARDS, VALIDATION_WARDS
from wardwatch.training.views import VIEWS, WATCHED

SCANS = f.PROBES, f.SENDER
PROBES = VIEWS[SCANS].index(f.EMPTY_PROBES + f.SCALES - 1)
LABEL = Attack("scan", (ATTACKER,), ("10.0.0.0/24",), START, START + 90)


def test_an_attack_gives_its_stronger_rows_and_a_bystander_its_peak(tmp_path):
    bystander = attacks.port_scan(ports=6, gap=2, attacker="10.0.1.5", victim="10.0.1.6")
    aftermath = Connection(ATTACKER, "10.0.5.5", 9100, at=100).refuse().frames
    capture = write_pcap(tmp_path / "a.pcap", in_order(attacks.port_scan(ports=90, gap=1), bystander, aftermath))
    result = harvest(capture, [LABEL])
    attack, benign, _ = result.examples[SCANS]
    assert len(attack) == ROWS_AN_ATTACK
    assert 58 <= attack[:, PROBES].min() < attack[:, PROBES].max() <= 90
    assert benign[:, PROBES].max() == 5
    assert (result.attacks, result.unseen) == (1, [])


def test_a_scan_is_a_counter_example_of_a_flood_but_is_not_ordinary(tmp_path):
    result = harvest(write_pcap(tmp_path / "a.pcap", attacks.port_scan()), [LABEL])
    attack, benign, ordinary = result.examples[f.LOAD, f.RECEIVER]
    assert len(attack) == len(ordinary) == 0 < len(benign)


def test_a_flood_of_unnamed_sources_is_found_at_its_victim(tmp_path):
    capture = write_pcap(tmp_path / "a.pcap", attacks.syn_flood(source=lambda n: f"11.0.{n >> 8}.{n & 255}"))
    examples = harvest(capture, [Attack("flood", (), (VICTIM,), START, START + 5)]).examples
    strangers = VIEWS[f.LOAD, f.RECEIVER].index(f.STRANGERS)
    np.testing.assert_array_equal(examples[f.LOAD, f.RECEIVER].attack[:, strangers], 1000)


def test_an_attack_that_no_tree_finds_is_no_example_and_no_cause_for_a_warning(tmp_path, monkeypatch):
    monkeypatch.setitem(FAMILIES, "toy", replace(UNKNOWN, name="toy", is_provisional=False))
    bystander = attacks.port_scan(ports=6, gap=2, attacker="10.0.1.5", victim="10.0.1.6")
    capture = write_pcap(tmp_path / "a.pcap", in_order(attacks.port_scan(ports=90, gap=1), bystander))
    for label in (replace(LABEL, family="toy"), replace(LABEL, family="toy", attackers=())):
        result = harvest(capture, [label])
        attack, benign, _ = result.examples[SCANS]
        assert (len(attack), benign[:, PROBES].max(), result.attacks, result.unseen) == (0, 5, 0, [])
    ordinary = harvest(capture, [replace(LABEL, family="policy")]).examples[SCANS].ordinary
    assert ordinary[:, PROBES].max() > 80


def test_a_model_lists_only_the_columns_that_it_reads():
    watched = {f.COLUMNS[at].name for columns in WATCHED.values() for at in columns}
    assert {feature.name for feature in first_stage([shipped_examples()], "hybrid").features} == watched
    model = first_stage([shipped_examples()], "c45")
    assert {at for tree in model.trees.values() for at in tree.used_columns} == set(range(len(model.features)))


def test_the_shipped_model_saw_only_the_training_wards():
    model = load_model()
    assert list(model.trees) == [tree_name(*view) for view in VIEWS]
    assert model.trained_on["captures"] == "none"
    assert model.trained_on["simulated wards"] == f"seeds 0 to {TRAINING_WARDS[-1]}"
    assert TRAINING_WARDS[-1] < VALIDATION_WARDS[0] <= VALIDATION_WARDS[-1] < TEST_WARDS[0]
