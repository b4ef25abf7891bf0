"""What runs inside a Dask worker: it hands each task to a process of its own."""

import multiprocessing
import pickle
from typing import Any

from wardwatch.workers.processes import Processes
from wardwatch.workers.requests import Reply
from wardwatch.workers.tasks import Lost, Slot

_by_run: dict[str, Processes] = {}
"""A run that has ended stays, closed, so that a task of its that starts late starts no process."""


def processes_of(run: str) -> Processes:
    return _by_run.setdefault(run, Processes(0))


def call_here(run: str, slot: Slot, packed: bytes, arrays: dict[str, Any]) -> Reply | Lost:
    multiprocessing.current_process().daemon = False  # Dask's nanny makes it one, and a daemon may start no process
    try:
        return processes_of(run).call(slot, pickle.loads(packed)._replace(arrays=arrays))
    except Lost as loss:
        return loss
