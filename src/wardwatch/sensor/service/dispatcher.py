"""Delivering events. Capture hands them over and goes on; each output takes them from the queue at its own pace."""

import json
import logging
import math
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
from wardwatch.sensor.service.outlets import STANDARD_OUTPUT, cause_of, is_announced
from wardwatch.sensor.service.queue import BEGINNING, Place, Queue
from wardwatch.writing import counted

log = logging.getLogger(__name__)

_MOST_IN_MEMORY = 10_000
_BATCH = 100
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.25, 15.0
_HANGING_SECONDS = 30.0
_CUT_SHORT = "The sensor stopped abruptly while this was open, so it may have gone on for longer."
_SHAPES: dict[str, TypeAdapter[Any]] = {kind.__name__: TypeAdapter(kind) for kind in (Incident, Notice, Health)}


class Dispatcher:
    """An event reaches no output before it is safe on disk, and each output gets it at least once, in order.

    An incident that a run leaves open is closed as that run ends or, if it was killed, as the next begins.

    Runs that are not `is_named` share a queue only by chance. Such a run prints nothing of an earlier one, its store
    stands in for no other, and its new outputs are not told of the incidents that the earlier run left open.
    """

    def __init__(self, path: Path, size: int, outputs: Mapping[str, Output], is_named: bool = True) -> None:
        screens = outputs.keys() & {STANDARD_OUTPUT}
        stores = {name for name in outputs if name.startswith("store ")}
        self._queue = Queue(path, size, list(outputs), unrelated=screens if is_named else screens | stores)
        self._is_named, self._strangers = is_named, set() if is_named else self._queue.newcomers | screens
        for name in self._strangers:
            self._queue.pass_over(name)
        self._arrivals: queue.Queue[Message | None] = queue.Queue(_MOST_IN_MEMORY)
        self._stopping, self._dropped = threading.Event(), 0
        self._senders = [_Sender(name, output, self._queue, self._stopping) for name, output in outputs.items()]
        self._writer = threading.Thread(target=self._write, name="wardwatch-queue", daemon=True)
        self._is_unwritable = False
        self._open: dict[str, Incident] = {}
        self._writer.start()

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
        for sender in self._senders:
            self._tell_what_is_left(sender.output_name, "it hangs" if sender in busy else "it fails")
        if not busy:
            self._queue.close()
        return self._queue.waiting()

    def _tell_what_is_left(self, name: str, state: str) -> None:
        if waiting := self._queue.waiting(name):
            fate = f"kept in {self._queue.path.parent} for this sensor's next run"
            if name == STANDARD_OUTPUT and not self._is_named:
                self._queue.pass_over(name)
                fate = "not printed"
            log.warning("%s: %s, which leaves %s %s", name, state, counted(waiting, "event"), fate)

    def _write(self) -> None:
        for record in self._queue.past():
            with suppress(ValueError, KeyError):  # the outputs report what cannot be decoded
                self._note(_decoded(record))
        self._close_open()
        for name in self._strangers:
            self._queue.pass_over(name)
        for sender in self._senders:
            sender.start()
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
    """A refusal may be about a setting that can be mended. So an event is given up only if it is refused again after
    the output has taken a later one.
    """

    def __init__(self, name: str, output: Output, events: Queue, stopping: threading.Event) -> None:
        super().__init__(name="wardwatch-output", daemon=True)
        self.output_name, self._output, self._queue, self._stopping = name, output, events, stopping
        self.wake, self.progressed, self._is_finishing = threading.Event(), time.monotonic(), False
        self.refused, self._has_failed, self._sending_since = 0, False, math.inf
        self._offered = self._taken_ahead = BEGINNING  # how far it has looked past a refusal, and what was taken there

    @property
    def is_failing(self) -> bool:
        return self._has_failed or time.monotonic() - self._sending_since > _HANGING_SECONDS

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
            except (OSError, InputError, Refused) as error:
                if not self._has_failed:
                    log.warning("%s: %s; its events wait on disk", self.output_name, cause_of(error))
                self._has_failed = True
                if is_last:
                    break
                if isinstance(error, Refused):  # the next event may well be taken
                    self.wake.wait(pause)
                elif self._stopping.wait(pause):
                    time.sleep(_FIRST_RETRY_SECONDS)
                pause = min(2 * pause, _LAST_RETRY_SECONDS)
                continue
            if self._has_failed and records:
                log.info("%s works again", self.output_name)
                self._has_failed, pause = False, _FIRST_RETRY_SECONDS
            if not records:
                if is_last:
                    break
                self.wake.wait()
        self._output.close()

    def _deliver(self, records: Sequence[tuple[bytes, Place]]) -> None:
        if len(records) > 1 and records[0][1] > self._taken_ahead and not self._rejection_of(records):
            self._finished(records[-1][1])
            return
        for record in records:
            if (place := record[1]) != self._taken_ahead:
                self._deliver_one(record)
            self._finished(place)

    def _deliver_one(self, record: tuple[bytes, Place]) -> None:
        error = self._rejection_of([record])
        if isinstance(error, Refused) and record[1] > self._taken_ahead:
            if not self._takes_one_after(record[1]):
                raise error
            error = self._rejection_of([record])
        if error:  # one event that can never be sent must not hold up all that follow it
            log.error("%s: an event is lost: %s", self.output_name, error)
            self.refused += 1
        elif _is_shown(record[0]):  # if it was mended, what was taken ahead goes again, in its turn
            self._taken_ahead = BEGINNING

    def _takes_one_after(self, refused: Place) -> bool:
        """Each later event is offered once."""
        while ahead := self._queue.read(self.output_name, 1, max(refused, self._offered)):
            is_taken = _is_shown(ahead[0][0]) and not self._rejection_of(ahead)
            self._offered = ahead[0][1]
            if is_taken:
                self._taken_ahead = self._offered
                return True
        return False

    def _rejection_of(self, records: Sequence[tuple[bytes, Place]]) -> Exception | None:
        """Send them. An outage is raised."""
        self._sending_since = time.monotonic()
        try:
            self._output.send([_decoded(record) for record, _ in records])
        except (OSError, InputError) as error:
            # A reader of standard output that has seen enough, as `head` has, is owed nothing.
            if not (isinstance(error, BrokenPipeError) and self.output_name == STANDARD_OUTPUT):
                raise
        except Exception as error:
            return error
        finally:
            self._sending_since = math.inf
        return None

    def _finished(self, place: Place) -> None:
        self._queue.done(self.output_name, place)
        self.progressed = time.monotonic()


def _is_shown(record: bytes) -> bool:
    """Whether it would reach a receiver, and so shows that the receiver takes events."""
    with suppress(ValueError, KeyError):
        return is_announced(_decoded(record))
    return False


def _encoded(event: Message) -> bytes:
    kind = type(event).__name__
    return json.dumps([kind, _SHAPES[kind].dump_python(event)], default=str).encode()


def _decoded(record: bytes) -> Message:
    kind, fields = json.loads(record)
    event: Message = _SHAPES[kind].validate_python(fields)
    return event
