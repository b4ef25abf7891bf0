"""Passing over quiet candidates changes nothing that a sensor finds."""

import numpy as np
import pytest

from wardwatch.incidents import Incident
from wardwatch.model.file import load_model
from wardwatch.model.tree import Tree
from wardwatch.sensor.decisions import DecisionStage
from wardwatch.sensor.first_stage import detector_of
from wardwatch.sensor.pipeline import Sensor, detect
from wardwatch.sensor.sampler import NearMissSampler
from wardwatch.simulation import Settings, simulate
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Tracker


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    path = tmp_path_factory.mktemp("ward") / "ward.pcap"
    simulate(path, Settings(seed=41, devices=30, duration=1200, attacks=16, lookalikes=20, flood_packets=3000))
    return path


def found(ward):
    sensor = Sensor(Stream([ward]), load_model())
    sensor.sampler = NearMissSampler(sensor.stream.schema, sensor.inventory.named)
    return list(sensor.events()), sensor.sampler.take(is_last=True)


def test_events_and_near_misses_are_those_of_all_candidates(ward, monkeypatch):
    events, near_misses = found(ward)
    assert len(events) > 20
    assert near_misses
    monkeypatch.setattr("wardwatch.sensor.pipeline._PACKETS_GATHERED", 1000)
    monkeypatch.setattr(Tracker, "skip_below", lambda self, ceilings: None)
    for of_all, of_few in zip(found(ward), (events, near_misses), strict=True):
        assert sorted(map(repr, of_all)) == sorted(map(repr, of_few))


def test_most_candidates_are_passed_over(ward):
    def candidates(ceilings=None):
        tracker = Tracker((stream := Stream([ward])).secret)
        if ceilings is not None:
            tracker.skip_below(ceilings)
        return sum(len(rows.candidates) for rows in tracker.rows(stream))

    assert 0 < candidates(DecisionStage(detector_of(load_model())).ceilings) < candidates() / 4


@pytest.mark.parametrize("seed", range(20))
def test_no_row_under_a_trees_ceilings_reaches_a_leaf_that_is_not_calm(seed):
    rng = np.random.default_rng(seed)
    counts = np.zeros((31, 2))
    counts[15:] = np.eye(2)[(rng.random(16) < 0.3).astype(int)]
    for node in range(14, -1, -1):
        counts[node] = counts[2 * node + 1] + counts[2 * node + 2]
    tree = Tree(
        ("benign", "scan"), [*rng.integers(0, 3, 15), *[-1] * 16], rng.integers(0, 9, 31), [2] * 15 + [0] * 16, counts
    )
    rows = np.indices((10, 10, 10)).reshape(3, -1).T.astype(float)
    is_under = (rows <= tree.ceilings(np.full(3, np.inf), tree.answers[:, 1] == 0)).all(axis=1)
    assert not tree.probabilities(rows)[is_under, 1].any()
    assert is_under.any() == (counts[15, 1] == 0)


def test_incidents_do_not_depend_on_whether_links_are_followed(ward):
    closed = [event for event in found(ward)[0] if isinstance(event, Incident) and event.state == "closed"]
    assert list(detect(ward)) == closed
