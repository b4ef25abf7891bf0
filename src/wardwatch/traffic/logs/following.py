"""Following a log on a pipe while it is being written."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from queue import Empty, Queue
from threading import Thread

import numpy as np

from wardwatch.bits import Records
from wardwatch.packets import SECOND
from wardwatch.traffic.logs.records import RECORD
from wardwatch.traffic.logs.sorting import RUN_RECORDS, in_order

HOLD_SECONDS = 120
"""How long a flow waits for those that began before it. Both monitors log a failed attempt within about a minute."""
_PAUSE_SECONDS, _LONGEST_GATHERING = 0.2, 1.0


def with_pauses(pieces: Iterator[bytes], is_stopping: Callable[[], bool]) -> Iterator[bytes]:
    """The pieces, read on a thread, and an empty one whenever the writer pauses or a second has passed."""
    ready: Queue[bytes | BaseException | None] = Queue(maxsize=4)

    def read() -> None:
        try:
            for piece in pieces:
                ready.put(piece)
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    Thread(target=read, name="wardwatch-log", daemon=True).start()
    since = time.monotonic()
    while not is_stopping():
        try:
            result = ready.get(timeout=_PAUSE_SECONDS)
        except Empty:
            result = b""
        if result is None:
            return
        if isinstance(result, BaseException):
            raise result
        yield result
        if time.monotonic() - since > _LONGEST_GATHERING:
            yield b""
            since = time.monotonic()


def held_back(backlog: Iterable[Records], live: Iterable[Records]) -> Iterator[Records]:
    """Records in order of start, each once it is old enough. One that comes later still loses its beginning.

    The backlog is in order already. After it, a record of no packets marks the passing time.
    """
    held, reached = np.empty(0, RECORD), 0
    for part, marks in chain(zip(backlog, repeat(0)), zip(live, repeat(1))):
        lost = np.maximum(reached - part["start"], 0)
        part["start"] += lost
        part["duration"] = np.maximum(part["duration"] - lost, 0)
        mark = np.zeros(marks, RECORD)
        mark["start"] = horizon = max(time.time_ns() - HOLD_SECONDS * SECOND, reached)
        held = in_order([held, part, mark])
        count = max(int(np.searchsorted(held["start"], horizon, "right")), len(held) - RUN_RECORDS)
        if count:
            reached = int(held["start"][count - 1])
            yield held[:count]
            held = held[count:]
    yield held
