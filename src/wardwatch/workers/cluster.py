"""A Dask cluster's threads as slots.

Each hands its tasks to a process of its own, as `--jobs` does. So a fit's time and memory are its own however many
threads its Dask worker has, a crash leaves the cluster whole, and a running task can be stopped.
"""

import pickle
import threading
import time
import uuid
import warnings
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import dask
import distributed

from wardwatch.errors import InputError
from wardwatch.workers.requests import Reply, Request
from wardwatch.workers.tasks import Lost, Slot, WorkerError
from wardwatch.workers.versions import installed

CONNECT_SECONDS = 5
FIRST_WORKER_SECONDS, NEXT_WORKER_SECONDS = 10, 60
_ANSWER_SECONDS = 60


class Cluster:
    is_remote = True

    def __init__(self, address: str) -> None:
        if not isinstance(address, str) or not address.strip():  # given none, Dask would start a cluster
            raise InputError("a cluster is given by its scheduler's address, such as tcp://10.0.0.5:8786")
        self._address, self._run, self._installed = address, uuid.uuid4().hex, installed()
        self._checked, self._changing = set[str](), threading.Lock()
        self._arrays: dict[str, Any] = {}
        self._running: dict[Slot, Any] = {}
        try:
            # Versions are checked below, and named more plainly.
            with warnings.catch_warnings(action="ignore", category=distributed.versions.VersionMismatchWarning):
                self._client: Any = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
            cause = str(error.__cause__ or error).partition("\n")[0].rpartition(">: ")[2]
            raise InputError(f"{address}: cannot reach a Dask scheduler there: {cause}") from error

    def slots(self) -> list[Slot]:
        """Workers may come and go. A task whose worker has gone is given up."""
        began, patience = time.monotonic(), NEXT_WORKER_SECONDS if self._checked else FIRST_WORKER_SECONDS
        while True:
            threads = self._threads()
            for slot, future in self._running.copy().items():
                if slot[0] not in threads:
                    future.cancel()
            self._check(sorted(threads.keys() - self._checked))
            # Every worker's first slot comes before any second one, which spreads a few tasks over the machines.
            if slots := [(name, at) for name in threads.keys() & self._checked for at in range(threads[name])]:
                return sorted(slots, key=lambda slot: slot[::-1])
            if time.monotonic() > began + patience:
                fault = WorkerError if self._checked else InputError
                raise fault(f"{self._address}: the cluster has had no workers for {patience} s; see `dask worker`")
            time.sleep(0.2)

    def call(self, slot: Slot, request: Request) -> Reply:
        # Nested, it is pickled whole, so the scheduler needs no wardwatch.
        def call_there(*given: Any) -> Any:
            from wardwatch.workers.on_dask import call_here

            return call_here(*given)

        try:
            with self._changing, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
                given = self._run, slot, pickle.dumps(request._replace(arrays={})), self._uploaded(request)
                key = f"wardwatch-{uuid.uuid4().hex}"
                future = self._running[slot] = self._client.submit(call_there, *given, key=key, workers=[slot[0]])
            reply: Reply | Lost = future.result()
        except (CancelledError, distributed.KilledWorker, OSError):
            raise Lost(f"{slot[0]} left the cluster") from None
        finally:
            self._running.pop(slot, None)
        if isinstance(reply, Lost):
            raise reply
        return reply

    def close(self) -> None:
        run = self._run

        def end_there() -> None:
            from wardwatch.workers.on_dask import processes_of

            processes_of(run).close()

        if self._checked and self._client.status == "running":
            with suppress(OSError):
                self._client.run(end_there, on_error="ignore", callback_timeout=CONNECT_SECONDS)
        self._client.close()

    def _uploaded(self, request: Request) -> dict[str, Any]:
        """As tasks, which Dask can make again. Scattered data would be lost with the workers that hold it."""
        self._arrays = {key: future for key, future in self._arrays.items() if key in request.alive}
        for key in request.arrays.keys() - self._arrays.keys():
            content = pickle.dumps(request.arrays[key], pickle.HIGHEST_PROTOCOL)
            self._arrays[key] = self._client.submit(pickle.loads, content, key=f"array-{key}")
        return {key: self._arrays[key] for key in request.arrays}

    def _threads(self) -> dict[str, int]:
        with suppress(OSError, CancelledError):
            if self._client.status == "running":
                return dict(self._client.nthreads(callback_timeout=_ANSWER_SECONDS))
        raise WorkerError(f"{self._address}: the scheduler has stopped answering")

    def _check(self, workers: list[str]) -> None:
        if not workers:
            return
        # As text, since another version of Python could not run a pickled function.
        question = "__import__('wardwatch.workers.versions', fromlist=['*']).installed()"
        try:
            found = self._client.run(
                eval, question, {}, workers=workers, on_error="return", callback_timeout=_ANSWER_SECONDS
            )
        except OSError as error:
            raise WorkerError(f"{self._address}: the workers do not answer") from error
        for name, theirs in found.items():
            if isinstance(theirs, OSError):  # it has just gone
                continue
            if isinstance(theirs, BaseException):
                raise InputError(f"the worker at {name} has no wardwatch, or another version of it ({theirs})")
            for part, ours in self._installed.items():
                if theirs.get(part, ours) != ours:
                    versions = f"{theirs[part]}, and this machine has {ours}"
                    raise InputError(f"the worker at {name} has another version of {part}: {versions}")
            self._checked.add(name)
