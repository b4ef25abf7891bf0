import importlib
import logging
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from functools import partial

import numpy as np
import psutil
import pytest

from tests.clusters import until
from wardwatch import InputError
from wardwatch.workers import Once, Task, WorkerError, workers_for


@pytest.fixture(scope="module")
def workers():
    with workers_for(2) as workers:
        yield workers


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_table_and_what_is_made_of_it_reach_each_worker_once(workers):
    def count(table, made):
        table[0] += 1  # which a fresh copy would forget
        made().append(0)
        return os.getpid(), table[0], len(made()), os.environ["OMP_NUM_THREADS"]

    seen = workers.results([Task("count", partial(count, np.zeros(10_000), Once(list)))] * 8)
    pids = {pid for pid, *_ in seen} - {os.getpid()}
    assert len(pids) == 2
    for pid in pids:
        own = [tuple(rest) for other, *rest in seen if other == pid]
        assert own == [(turn, turn, "1") for turn in range(1, len(own) + 1)]


def test_messages_and_errors_come_back_and_printing_does_no_harm(workers, caplog):
    def grumble():
        print("chatter")
        logging.getLogger("wardwatch.tables").warning("an odd cell")
        warnings.warn("an old option", stacklevel=1)
        raise InputError("rows.csv, line 3: no label")

    with pytest.raises(InputError) as raised:
        workers.results([Task("grumble", grumble)])
    assert str(raised.value) == "rows.csv, line 3: no label"
    assert caplog.messages == ["an odd cell", "UserWarning: an old option"]
    with pytest.raises(InputError, match=r"^locked cannot be sent to a worker"):
        workers.results([Task("locked", partial(print, threading.Lock()))])


def test_a_task_that_keeps_killing_its_worker_fails_alone(workers, caplog):
    tasks = [Task("crash", lambda: os.kill(os.getpid(), signal.SIGKILL)), *(Task("add", n.__neg__) for n in (1, 2))]
    found = dict(workers.outcomes(tasks))
    assert (found[1], found[2], type(found[0])) == (-1, -2, WorkerError)
    assert str(found[0]).startswith("crash: its worker died 3 times (signal 9)")
    assert "crash: its worker died (signal 9), so it runs again" in caplog.messages


def test_a_death_is_seen_though_a_forked_copy_lives_on(workers, tmp_path, caplog):
    def fork_and_die():
        if any(tmp_path.iterdir()):
            return "again"
        if not (child := os.fork()):
            time.sleep(300)
        (tmp_path / str(child)).touch()
        os._exit(3)

    assert workers.results([Task("fork", fork_and_die)]) == ["again"]
    assert "fork: its worker died (exit status 3), so it runs again" in caplog.messages
    until(lambda: all(is_gone(int(file.name)) for file in tmp_path.iterdir()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_run(tmp_path, number):
    script = """if True:
        import os, pathlib, signal, time
        from wardwatch.workers import Task, workers_for
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with workers_for(2) as workers:
            workers.results([Task("wait", lambda: (pathlib.Path(str(os.getpid())).touch(), time.sleep(300)))])
    """
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.DEVNULL) as run:
        until(lambda: any(tmp_path.iterdir()))
        run.send_signal(number)
    until(lambda: all(is_gone(int(file.name)) for file in tmp_path.iterdir()))


@pytest.mark.parametrize("choice", [(0, None), (1.5, None), (2, "tcp://127.0.0.1:1"), (None, "")])
def test_a_senseless_choice_is_refused(choice):
    with pytest.raises(InputError, match=r"jobs|address"), workers_for(*choice):
        pass


def test_workers_that_share_a_cache_compile_once(workers, tmp_path):
    source = tmp_path / "compiled.py"
    source.write_text("import numba\n@numba.njit(cache=True)\ndef double(x):\n    return 2 * x\n")

    def misses():
        sys.path.append(str(tmp_path))
        double = importlib.import_module("compiled").double
        (tmp_path / f"{os.getpid()}.ready").touch()
        while len(list(tmp_path.glob("*.ready"))) < 2:
            time.sleep(0.01)
        return double(4), len(double.stats.cache_misses)

    assert sorted(workers.results([Task("compile", misses)] * 2)) == [(8, 0), (8, 1)]
