"""Delivering events. Capture hands them over and goes on; each output takes them from the queue at its own pace."""

import json
import logging
import queue
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from wardwatch.errors import InputError
from wardwatch.incidents import Health, Incident, Message, Notice
from wardwatch.outputs import Output, Refused
from wardwatch.sensor.service.queue import Place, Queue

log = logging.getLogger(__name__)

_MOST_IN_MEMORY = 10_000
_BATCH = 100
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.25, 15.0
_CUT_SHORT = "The sensor stopped abruptly while this was open, so it may have gone on for longer."
_SHAPES: dict[str, TypeAdapter[Any]] = {kind.__name__: TypeAdapter(kind) for kind in (Incident, Notice, Health)}


class Dispatcher:
    """An event reaches no output before it is safe on disk, and each output gets it at least once, in order.

    An incident that a run leaves open is closed as that run ends or, if it was killed, as the next begins.
    """

    def __init__(self, path: Path, size: int, outputs: Mapping[str, Output]) -> None:
        self._queue = Queue(path, size, list(outputs))
        self._arrivals: queue.Queue[Message | None] = queue.Queue(_MOST_IN_MEMORY)
        self._stopping, self._dropped = threading.Event(), 0
        self._senders = [_Sender(name, output, self._queue, self._stopping) for name, output in outputs.items()]
        self._writer = threading.Thread(target=self._write, name="wardwatch-queue", daemon=True)
        self._is_unwritable = False
        self._open: dict[str, Incident] = {}
        for thread in (self._writer, *self._senders):
            thread.start()

    def send(self, event: Message) -> None:
        """Never waits."""
        try:
            self._arrivals.put_nowait(event)
        except queue.Full:
            self._dropped += 1

    @property
    def waiting(self) -> int:
        return self._queue.waiting() + self._arrivals.qsize()

    @property
    def lost(self) -> int:
        return self._dropped + self._queue.lost + sum(sender.refused for sender in self._senders)

    @property
    def failing(self) -> tuple[str, ...]:
        return ("queue",) * self._is_unwritable + tuple(one.output_name for one in self._senders if one.is_failing)

    def close(self, patience: float) -> int:
        """Let the outputs finish, until none has taken an event for `patience` seconds. Returns how many still wait."""
        self._stopping.set()
        self._arrivals.put(None)
        self._writer.join()
        for sender in self._senders:
            sender.finish()
        while (busy := [one for one in self._senders if one.is_alive()]) and any(
            time.monotonic() - one.progressed < patience for one in busy
        ):
            busy[0].join(0.05)
        if not busy:
            self._queue.close()
        return self._queue.waiting()

    def _write(self) -> None:
        for record in self._queue.past():
            with suppress(ValueError, KeyError):  # the outputs report what cannot be decoded
                self._note(_decoded(record))
        self._close_open()
        is_last = False
        while not is_last:
            events = [self._arrivals.get()]
            while len(events) < _BATCH and not self._arrivals.empty():
                events.append(self._arrivals.get())
            is_last = any(event is None for event in events)
            self._enter([event for event in events if event is not None])
        self._close_open()

    def _enter(self, events: Sequence[Message]) -> None:
        self._append([_encoded(event) for event in events])
        for event in events:
            self._note(event)
        for sender in self._senders:
            sender.wake.set()

    def _note(self, event: Message) -> None:
        if isinstance(event, Incident):
            self._open[event.id] = event
            if event.state == "closed":
                del self._open[event.id]

    def _close_open(self) -> None:
        if left := self._open.values():
            self._enter([replace(one, state="closed", reason=f"{one.reason} {_CUT_SHORT}") for one in left])

    def _append(self, records: list[bytes]) -> None:
        while True:
            try:
                self._queue.append(records)
            except OSError as error:
                if not self._is_unwritable:
                    log.error("%s: cannot write the queue, so events wait in memory: %s", self._queue.path, error)
                self._is_unwritable = True
                if self._stopping.wait(1):
                    self._dropped += len(records)
                    return
            else:
                self._is_unwritable = False
                return


class _Sender(threading.Thread):
    def __init__(self, name: str, output: Output, events: Queue, stopping: threading.Event) -> None:
        super().__init__(name="wardwatch-output", daemon=True)
        self.output_name, self._output, self._queue, self._stopping = name, output, events, stopping
        self.wake, self.progressed, self._is_finishing = threading.Event(), time.monotonic(), False
        self.refused, self.is_failing = 0, False

    def finish(self) -> None:
        self.progressed, self._is_finishing = time.monotonic(), True
        self.wake.set()

    def run(self) -> None:
        pause = _FIRST_RETRY_SECONDS
        while True:
            self.wake.clear()
            is_last = self._is_finishing
            try:
                records = self._queue.read(self.output_name, _BATCH)
                self._deliver(records)
            except (OSError, InputError) as error:
                if not self.is_failing:
                    log.warning("%s: %s; its events wait on disk", self.output_name, error)
                self.is_failing = True
                if is_last:
                    break
                if self._stopping.wait(pause):
                    time.sleep(_FIRST_RETRY_SECONDS)
                pause = min(2 * pause, _LAST_RETRY_SECONDS)
                continue
            if self.is_failing and records:
                log.info("%s works again", self.output_name)
                self.is_failing, pause = False, _FIRST_RETRY_SECONDS
            if not records:
                if is_last:
                    break
                self.wake.wait()
        self._output.close()

    def _deliver(self, records: Sequence[tuple[bytes, Place]]) -> None:
        if not records:
            return
        try:
            self._output.send([_decoded(record) for record, _ in records])
        except (OSError, InputError) as error:
            if not isinstance(error, Refused):
                raise
            self._single_out(records, error)
        except Exception as error:  # one event that can never be sent must not hold up all that follow it
            self._single_out(records, error)
        self._queue.done(self.output_name, records[-1][1])
        self.progressed = time.monotonic()

    def _single_out(self, records: Sequence[tuple[bytes, Place]], error: Exception) -> None:
        if len(records) == 1:
            log.error("%s: an event is lost: %s", self.output_name, error)
            self.refused += 1
            return
        for record in records:
            self._deliver([record])


def _encoded(event: Message) -> bytes:
    kind = type(event).__name__
    return json.dumps([kind, _SHAPES[kind].dump_python(event)], default=str).encode()


def _decoded(record: bytes) -> Message:
    kind, fields = json.loads(record)
    event: Message = _SHAPES[kind].validate_python(fields)
    return event
