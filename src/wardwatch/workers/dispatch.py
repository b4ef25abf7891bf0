"""Sending tasks to free workers, and again where a worker dies."""

import logging
import pickle
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from numbers import Integral
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Protocol

from wardwatch.errors import InputError
from wardwatch.extras import naming_extras
from wardwatch.workers.tasks import Lost, Slot, T, Task, WorkerError

if TYPE_CHECKING:
    from wardwatch.workers.requests import Reply, Request

log = logging.getLogger(__name__)

MOST_JOBS = 1024
ATTEMPTS = 3
_LOOK_SECONDS = 1.0


class Pool(Protocol):
    is_remote: bool

    def slots(self) -> list[Slot]: ...
    def call(self, slot: Slot, request: "Request") -> "Reply": ...
    def close(self) -> None: ...


class Workers:
    """Runs tasks one after another, in this process."""

    @property
    def count(self) -> int:
        return 1

    def outcomes(self, tasks: Iterable[Task[T]]) -> Iterator[tuple[int, T | Exception]]:
        """Each task's place with its result or its error, as they finish. Tasks are taken only as there is room."""
        for at, task in enumerate(tasks):
            yield at, _outcome(task.call)

    def finished(self, tasks: Iterable[Task[T]]) -> Iterator[tuple[int, T]]:
        """As `outcomes`, but the first error is raised."""
        for at, outcome in self.outcomes(tasks):
            if isinstance(outcome, Exception):
                raise outcome
            yield at, outcome

    def results(self, tasks: Iterable[Task[T]], step: Callable[[], object] = lambda: None) -> list[T]:
        """In the tasks' order. `step` is called as each finishes."""
        found = {}
        for at, result in self.finished(tasks):
            found[at] = result
            step()
        return [found[at] for at in range(len(found))]


HERE = Workers()


class _Dispatcher(Workers):
    """Runs them in a pool's processes."""

    def __init__(self, pool: Pool) -> None:
        from wardwatch.workers.requests import Packer

        self._pool, self._packer, self._said = pool, Packer(pool.is_remote), set[str]()
        self._slots, self._looked = pool.slots(), time.monotonic()

    @property
    def count(self) -> int:
        return len(self._slots)

    def outcomes(self, tasks: Iterable[Task[T]]) -> Iterator[tuple[int, T | Exception]]:
        fresh, again, losses = enumerate(tasks), deque[tuple[int, Task[T]]](), Counter[int]()
        running: dict[Slot, tuple[int, Task[T]]] = {}
        replies: SimpleQueue[tuple[Slot, Reply | Exception]] = SimpleQueue()
        while True:
            for slot in self._current_slots():
                if slot not in running and (entry := again.popleft() if again else next(fresh, None)):
                    running[slot] = entry
                    given = slot, self._packer.packed(entry[1]), replies
                    threading.Thread(target=self._call, args=given, daemon=True).start()
            if not running:
                return
            with suppress(Empty):
                slot, reply = replies.get(timeout=_LOOK_SECONDS)
                at, task = running.pop(slot)
                if not isinstance(reply, Lost):
                    yield at, reply if isinstance(reply, Exception) else self._opened(reply)
                    continue
                losses[at] += 1
                self._looked = 0  # so that nothing more is sent to a worker that has gone
                if losses[at] < ATTEMPTS:
                    log.warning("%s: its worker died (%s), so it runs again", task.name, reply)
                    again.append((at, task))
                else:
                    cause = f"its worker died {ATTEMPTS} times ({reply}); it may crash, or need more memory"
                    yield at, WorkerError(f"{task.name}: {cause}")

    def _current_slots(self) -> list[Slot]:
        if time.monotonic() > self._looked + _LOOK_SECONDS:
            self._slots, self._looked = self._pool.slots(), time.monotonic()
        return self._slots

    def _call(self, slot: Slot, request: "Request", replies: SimpleQueue[Any]) -> None:
        replies.put((slot, _outcome(lambda: self._pool.call(slot, request))))

    def _opened(self, reply: "Reply") -> Any:
        """What every worker says is said once."""
        for logger, level, text in reply.messages:
            if text not in self._said:
                self._said.add(text)
                logging.getLogger(logger).log(level, "%s", text)
        return pickle.loads(reply.outcome)


@contextmanager
def workers_for(jobs: int | Workers | None = None, cluster: str | None = None) -> Iterator[Workers]:
    """Processes, or the cluster at a scheduler's address. All that they run is ended with the block.

    Workers that are open already are passed through.
    """
    if isinstance(jobs, Workers):
        yield jobs
        return
    if jobs is not None and not (isinstance(jobs, Integral) and 1 <= jobs <= MOST_JOBS):
        raise InputError(f"the number of jobs must be from 1 to {MOST_JOBS:,}")
    pool: Pool
    if cluster is not None:
        if jobs not in (None, 1):
            raise InputError("give a number of jobs or a cluster, not both: a cluster runs as many as it has threads")
        with naming_extras():
            from wardwatch.workers.cluster import Cluster

        pool = Cluster(cluster)
    elif jobs and jobs > 1:
        from wardwatch.workers.processes import Processes

        pool = Processes(jobs)
    else:
        yield HERE
        return
    with closing(pool):
        yield _Dispatcher(pool)


def _outcome(call: Callable[[], T]) -> T | Exception:
    try:
        return call()
    except Exception as error:
        return error
