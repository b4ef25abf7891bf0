"""The one way from packets to incidents."""

import math
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import chain

import numpy as np

from wardwatch.bits import Records
from wardwatch.errors import InputError
from wardwatch.incidents import Incident, Notice
from wardwatch.inventory.inventory import Inventory
from wardwatch.model.detector import Model
from wardwatch.packets import Batch
from wardwatch.sensor.decisions import DecisionStage
from wardwatch.sensor.drift import MEASURES, Drift
from wardwatch.sensor.first_stage import Detector, detector_of, model_for
from wardwatch.sensor.incidents import Incidents
from wardwatch.sensor.policy.watcher import Policy
from wardwatch.sensor.sampler import NearMissSampler
from wardwatch.sensor.shadow import Shadow
from wardwatch.sensor.suppressions import Suppression, suppression_for
from wardwatch.traffic.ahead import read_ahead
from wardwatch.traffic.features import SCHEMA, SENDER
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Rows, Tracker

_PACKETS_GATHERED, _ROWS_AHEAD = 200_000, 8


class Analysis:
    """One detector's way from a stream's rows to events. Several can follow one tracker."""

    def __init__(self, detector: Detector, schema: str = SCHEMA) -> None:
        self.decisions, self._drift, self._incidents = DecisionStage(detector), Drift(), Incidents(schema)
        self._schema = schema
        self.alerted: set[tuple[int, int]] = set()
        """The rows of the latest batch, each with the family that it was taken for."""

    def twin(self, detector: Detector) -> "Analysis":
        """Another detector's, which starts with what this one has learned of each device."""
        twin = Analysis(detector, self._schema)
        twin.decisions.envelopes = deepcopy(self.decisions.envelopes)
        return twin

    def events(self, rows: Rows) -> Iterator[Incident | Notice]:
        self.alerted = set()
        for alert in self.decisions.alerts(rows):
            if alert.scorer:
                self.alerted.add((int(alert.candidate["row"]), alert.family))
            self._drift.exclude(alert.ends, int(alert.candidate["second"]))
            yield from self._incidents.add(alert)
        yield from self._incidents.close_until(rows.now)
        yield from self._review(rows)

    def last_events(self) -> Iterator[Incident | Notice]:
        for alert in self.decisions.anomalies_before(math.inf):
            yield from self._incidents.add(alert)
        yield from self._incidents.close_until(math.inf)

    def _review(self, rows: Rows) -> Iterator[Notice]:
        due = np.flatnonzero(rows.keys["is_review"] & (rows.keys["role"] == SENDER))
        levels = rows.values[due[:, None], [column for column, _, _ in MEASURES]].tolist()
        for key, level in zip(rows.keys[due], levels, strict=True):
            if notice := self._drift.review(key, level):
                yield notice


class Sensor:
    """Runs one stream through one model, an inventory and a site's policy.

    Another thread may read or change it while holding `between_batches`.
    """

    def __init__(self, stream: Stream, model: Model) -> None:
        self._analysis = Analysis(detector_of(model), model.schema)
        self.between_batches = threading.Lock()
        self.is_live = stream.size is None
        """Whether it reads an interface or a pipe, and not files."""
        self.stream, self.tracker = stream, Tracker(stream.secret, is_hurried=not self.is_live)
        self.inventory, self.policy = Inventory(), Policy()
        self.suppressions: Sequence[Suppression] = ()
        self.sampler: NearMissSampler | None = None
        self.shadow: Shadow | None = None
        self.is_stopping = False
        self.incident_count = 0
        self._open: dict[str, Incident] = {}
        self._fault: InputError | None = None

    @property
    def evictions(self) -> dict[str, int]:
        return self.tracker.evictions | {"devices or their peers": self.inventory.evictions}

    @property
    def omissions(self) -> Counter[str]:
        """How much was left out of the analysis, by words that can follow the number."""
        counts = {f"skipped as {reason}": number for reason, number in self.stream.skipped.most_common()}
        counts["discounted as mirror duplicates"] = self.stream.duplicates
        return +Counter(counts | {f"{name} evicted": number for name, number in self.evictions.items()})

    def use(self, detector: Detector) -> None:
        """Open incidents stay open."""
        self._analysis.decisions.use(detector)

    def shadow_for(self, model_id: int, detector: Detector) -> Shadow:
        """To be made `shadow` before the next batch."""
        twin = self._analysis.twin(detector)
        return Shadow(
            model_id,
            lambda rows: map(self._dressed, twin.events(rows) if rows else twin.last_events()),
            self._open.values(),
            twin.decisions.ceilings,
        )

    def events(self, show: Callable[[int], object] = lambda position: None) -> Iterator[Incident | Notice]:
        """Each incident when it opens and when it closes, and notices. A damaged capture raises after its events.

        `show` is told the stream's position after each batch of rows, on the caller's thread.
        """
        for rows in chain(self._rows(), [None]):
            with self.between_batches:
                events = [self._dressed(event) for event in (self._found(rows) if rows else self._last())]
                self._note_open(events)
                if rows and self.sampler is not None:
                    self.sampler.watch(rows, self._analysis.alerted)
                shadow = self.shadow
            yield from events
            if shadow is not None:  # last, so that no alert waits for it
                with self.between_batches:
                    shadow.follow(rows, events)
            show(self.stream.position)
        if self._fault:
            raise self._fault
        self.stream.check(allow_empty=self.is_live and self.is_stopping)

    def stop(self) -> None:
        """End a live stream. A signal handler may call this."""
        self.is_stopping = True
        for source in self.stream.captures:
            source.stop()

    def _rows(self) -> Iterator[Rows]:
        """A file is tracked on a thread of its own, so that the tracker never waits for the rest."""
        if self.is_live:
            return self.tracker.rows(self._filtered(self.stream))
        rows = self.tracker.rows(self._filtered(self._until_fault()), _PACKETS_GATHERED)
        return filter(None, read_ahead(map(_kept, rows), _ROWS_AHEAD))

    def _until_fault(self) -> Iterator[Batch]:
        """An error that passed through the tracker would take with it the rows that are gathered there."""
        try:
            yield from self.stream
        except InputError as error:
            self._fault = error

    def _filtered(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Skip rows that are below every model's lowest threshold. Models may change between batches."""
        known: list[object] = []
        for batch in batches:
            users = self._analysis.decisions, self.shadow, self.sampler
            ceilings = [user.ceilings for user in users if user is not None]
            if list(map(id, ceilings)) != list(map(id, known)):
                self.tracker.skip_below(np.min(ceilings, axis=0))
                known = [*ceilings]
            yield batch

    def _found(self, rows: Rows) -> Iterator[Incident | Notice]:
        is_stored = self.sampler is not None
        for observation in self.inventory.events(rows, is_stored or bool(self.policy.rules or self.policy.baseline)):
            yield from [observation] if isinstance(observation, Notice) else self.policy.events(observation)
        yield from self._analysis.events(rows)
        yield from self.policy.close_until(rows.second)

    def _last(self) -> Iterator[Incident | Notice]:
        return chain(self._analysis.last_events(), self.policy.close_until(math.inf))

    def _note_open(self, events: Sequence[Incident | Notice]) -> None:
        for event in events:
            if isinstance(event, Incident):
                self.incident_count += event.id not in self._open
                self._open[event.id] = event
                if event.state == "closed":
                    del self._open[event.id]

    def _dressed(self, event: Incident | Notice) -> Incident | Notice:
        if isinstance(event, Notice):
            return event
        incident = self.inventory.named(event)
        suppression = suppression_for(incident, self.suppressions)
        return replace(incident, suppressed_by=suppression.id) if suppression else incident


def _kept(rows: Rows) -> Rows:
    return Rows(
        rows.values.copy(), _copy(rows.keys), _copy(rows.candidates), rows.now, rows.second, _copy(rows.observations)
    )


def _copy(records: Records) -> Records:
    """As plain bytes NumPy moves whole records, not one field at a time."""
    return records.view(f"V{records.itemsize}").copy().view(records.dtype)


def detect(
    *captures: str | os.PathLike[str], model: Model | str | os.PathLike[str] | None = None
) -> Iterator[Incident]:
    """Yield the incidents in some captures or flow logs, read as one stream, each as it closes.

    `model` is a model or its file, by default the shipped one. Input that cannot be used raises InputError.
    """
    stream = Stream([os.fspath(capture) for capture in captures])
    sensor = Sensor(stream, model_for(stream, model))
    return (incident for incident in sensor.events() if isinstance(incident, Incident) and incident.state == "closed")
