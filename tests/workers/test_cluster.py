import json
import socket
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from tests import attacks
from tests.clusters import Cluster
from tests.evaluation.tables import shuffled
from tests.frames import START, write_pcap
from wardwatch import InputError, evaluate
from wardwatch.evaluation.captures import evaluate_captures
from wardwatch.evaluation.competitors import imported
from wardwatch.traffic.labels import Attack, labels_path, write_labels
from wardwatch.workers import Task, WorkerError, requests, workers_for
from wardwatch.workers import cluster as clustering

KILLER = """
import os, pathlib, signal
from sklearn.tree import DecisionTreeClassifier

class Killer(DecisionTreeClassifier):
    def fit(self, X, y):
        try:
            pathlib.Path({fuse!r}).unlink()
        except FileNotFoundError:
            return super().fit(X, y)
        os.kill(os.getppid(), signal.SIGKILL)
        signal.pause()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("dask"))) as cluster:
        yield cluster


def untimed(result):
    cards = [replace(card, cost=card.cost.model_bytes) for card in result.detectors]
    return json.loads(replace(result, detectors=[]).to_json()), repr(cards)


def test_no_scheduler_and_no_workers_are_named(cluster, monkeypatch):
    cluster.have(0)
    monkeypatch.setattr(clustering, "FIRST_WORKER_SECONDS", 0)
    with pytest.raises(InputError, match="the cluster has had no workers"), workers_for(cluster=cluster.address):
        pass
    monkeypatch.setattr(clustering, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match=f"{address}: cannot reach a Dask"), workers_for(cluster=address):
            pass


def test_a_worker_with_another_wardwatch_is_refused(cluster, tmp_path, monkeypatch):
    (tmp_path / "wardwatch.py").touch()
    cluster.have(0).have(1, PYTHONPATH=str(tmp_path))
    with pytest.raises(InputError, match="has no wardwatch, or another"), workers_for(cluster=cluster.address):
        pass
    cluster.have(0).have(2)
    monkeypatch.setattr(clustering, "installed", lambda: {"wardwatch": "9.0"})
    with pytest.raises(InputError, match=r"another version of wardwatch: .* 9\.0"), workers_for(None, cluster.address):
        pass


def test_results_are_the_local_ones_also_when_a_worker_is_killed(cluster, tmp_path, monkeypatch, caplog):
    fuse, source, table = tmp_path / "fuse", tmp_path / "killer.py", shuffled(3000)
    source.write_text(KILLER.format(fuse=str(fuse)))
    monkeypatch.setattr(sys, "path", [*sys.path])
    detectors = [imported(f"{source}:Killer"), "logistic"]
    here = evaluate(table, detectors, folds=3, search=2)
    fuse.touch()
    there = evaluate(table, detectors, folds=3, search=2, cluster=cluster.have(2).address)
    assert sum(worker.poll() is None for worker in cluster.workers) == 1
    assert any("left the cluster), so it runs again" in message for message in caplog.messages)
    assert untimed(there) == untimed(here)


def test_captures_score_the_same_and_must_be_the_same_files(cluster, tmp_path, monkeypatch):
    for number in range(2):
        capture = write_pcap(tmp_path / f"{number}.pcap", attacks.port_scan(at=number))
        scan = Attack("scan", (attacks.ATTACKER,), (attacks.VICTIM,), START, START + 60)
        write_labels([scan], labels_path(capture))
    with workers_for(cluster=cluster.have(1).address) as workers:
        here, there = (evaluate_captures([tmp_path], [], models=["shipped"], jobs=one) for one in (1, workers))
        assert untimed(here) == untimed(there)
        assert there["shipped"].measures["attacks_caught"].value == 1
        monkeypatch.setattr(requests, "stamp", lambda path: "another file's")
        with pytest.raises(InputError, match=r"1\.pcap: the worker on .* does not see this file, or sees another"):
            workers.results([Task("read", int, [capture])])


def test_a_worker_under_a_nanny_may_start_its_process(cluster):
    with workers_for(cluster=cluster.have(0).have(1, nanny=True).address) as workers:
        assert workers.results([Task("nothing", int)]) == [0]


def test_a_scheduler_that_dies_ends_the_run(cluster):
    def tasks():
        cluster.scheduler.kill()
        yield Task("nothing", int)

    address = cluster.have(1).address
    with pytest.raises(WorkerError, match="stopped answering"), workers_for(cluster=address) as workers:
        workers.results(tasks())
