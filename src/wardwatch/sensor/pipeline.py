"""The one way from packets to incidents."""

import math
import os
from collections.abc import Callable, Iterator

import numpy as np

from wardwatch.model.detector import Model
from wardwatch.model.file import load_model
from wardwatch.sensor.decisions import Judge
from wardwatch.sensor.drift import MEASURES, Drift
from wardwatch.sensor.events import Incident, Notice
from wardwatch.sensor.incidents import Incidents
from wardwatch.sensor.trees import Detector, detector_of
from wardwatch.traffic.features import SENDER
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Rows, Tracker


class Analysis:
    """One detector's way from a stream's rows to events. Several can follow one tracker."""

    def __init__(self, detector: Detector) -> None:
        self._judge, self._drift, self._incidents = Judge(detector), Drift(), Incidents()

    def events(self, rows: Rows) -> Iterator[Incident | Notice]:
        for alert in self._judge.alerts(rows):
            self._drift.exclude(alert.lead)
            yield from self._incidents.add(alert)
        yield from self._incidents.close_until(rows.now)
        yield from self._review(rows)

    def last_events(self) -> Iterator[Incident | Notice]:
        for alert in self._judge.anomalies_before(math.inf):
            yield from self._incidents.add(alert)
        yield from self._incidents.close_until(math.inf)

    def _review(self, rows: Rows) -> Iterator[Notice]:
        due = np.flatnonzero(rows.keys["is_review"] & (rows.keys["role"] == SENDER))
        levels = rows.values[due[:, None], [column for column, _, _ in MEASURES]].tolist()
        for key, level in zip(rows.keys[due], levels, strict=True):
            if notice := self._drift.review(key, level):
                yield notice


class Sensor:
    """Runs one stream through one model."""

    def __init__(self, stream: Stream, model: Model) -> None:
        self._analysis = Analysis(detector_of(model))
        self.stream = stream
        self.tracker = Tracker(stream.secret)

    def events(self, show: Callable[[int], object] = lambda position: None) -> Iterator[Incident | Notice]:
        """Each incident when it opens and when it closes, and notices. A damaged capture raises after its events."""
        for rows in self.tracker.rows(self.stream.watched(show)):
            yield from self._analysis.events(rows)
        yield from self._analysis.last_events()
        self.stream.check()


def detect(
    *captures: str | os.PathLike[str], model: Model | str | os.PathLike[str] | None = None
) -> Iterator[Incident]:
    """Yield the incidents in some captures, read as one stream, each as it closes.

    `model` is a model or its file, by default the shipped one. Input that cannot be used raises InputError.
    """
    sensor = Sensor(
        Stream([os.fspath(capture) for capture in captures]), model if isinstance(model, Model) else load_model(model)
    )
    return (incident for incident in sensor.events() if isinstance(incident, Incident) and incident.state == "closed")
