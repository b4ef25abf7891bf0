"""Worker processes on this machine, which loky starts, watches and ends.

Each slot has an executor of one process. In a shared one, a death would fail every running task and hide whose fault
it was, and a table could not be sent to each process just once.
"""

import os
import re
import threading

from loky import BrokenProcessPool, ProcessPoolExecutor

from wardwatch.workers import serving
from wardwatch.workers.requests import Reply, Request
from wardwatch.workers.tasks import Lost, Slot

_THREADS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMBA_NUM", "POLARS_MAX")
_VARIABLES = {f"{library}_THREADS": "1" for library in _THREADS} | {
    "LOKY_MAX_CPU_COUNT": "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # loky would take the tables that a worker keeps for a leak, and restart it
    "PYTHONSAFEPATH": "1",  # a file in the working folder must not stand in for a library
}
_IDLE_SECONDS = 600
"""A Dask worker outlives a client that was killed, and would keep its processes for ever."""


class Processes:
    """Each starts with its first task, and again after it has died."""

    is_remote = False

    def __init__(self, count: int) -> None:
        self._count, self._is_closed, self._changing = count, False, threading.Lock()
        self._executors: dict[Slot, ProcessPoolExecutor] = {}

    def slots(self) -> list[Slot]:
        return [("", number) for number in range(self._count)]

    def call(self, slot: Slot, request: Request) -> Reply:
        """A process is sent only the arrays that it says it lacks."""
        reply: Reply | set[str] = set()
        while not isinstance(reply, Reply):
            sent = request._replace(arrays={key: request.arrays[key] for key in reply})
            try:
                with self._changing:
                    future = self._executor(slot).submit(serving.serve, sent, set(request.arrays))
                reply = future.result()
            except (BrokenProcessPool, SystemExit, KeyboardInterrupt) as error:  # the last two come from a task
                with self._changing:
                    self._executors.pop(slot).shutdown(kill_workers=True)
                raise Lost(_cause(error)) from None
        return reply

    def close(self) -> None:
        with self._changing:
            self._is_closed = True
            for executor in self._executors.values():
                executor.shutdown(kill_workers=True)

    def _executor(self, slot: Slot) -> ProcessPoolExecutor:
        if self._is_closed:
            raise Lost("the run has ended")
        if slot not in self._executors:
            start = {"initializer": serving.start, "initargs": (os.getpid(),), "env": _VARIABLES}
            self._executors[slot] = ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, **start)
        return self._executors[slot]


def _cause(error: BaseException) -> str:
    """loky gives a dead worker's exit code only within its message, as in {SIGKILL(-9)}."""
    found = re.search(r"\((-?\d+)\)}", str(error))
    code = found[1] if found else str(error).partition("\n")[0]
    return f"signal {code[1:]}" if code.startswith("-") else f"exit status {code}"
