"""Reading on a second thread, while the caller works or watches the clock."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from queue import Empty, Queue
from threading import Event, Thread
from typing import TypeVar

Batch = TypeVar("Batch")


def read_ahead(
    batches: Iterator[Batch], room: int, patience: float | None = None
) -> Generator[Batch | None, None, None]:
    """The batches, with up to `room` held ready, and None each time that none has come for `patience` seconds."""
    ready: Queue[Batch | BaseException | None] = Queue(maxsize=room)
    abandoned = Event()

    def read() -> None:
        try:
            for batch in batches:
                ready.put(batch)
                if abandoned.is_set():
                    return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    Thread(target=read, name="wardwatch-reader", daemon=True).start()
    try:
        while True:
            try:
                result = ready.get(timeout=patience)
            except Empty:
                yield None
                continue
            if result is None:
                return
            if isinstance(result, BaseException):
                raise result
            yield result
    finally:
        abandoned.set()
        with suppress(Empty):
            ready.get_nowait()  # makes room for the batch that the reader may be waiting to hand over
