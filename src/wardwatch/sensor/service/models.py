"""Taking up a new model while running."""

import hashlib
import os
from pathlib import Path

import numpy as np

from wardwatch.model.detector import Model
from wardwatch.model.watch import Watch
from wardwatch.sensor.pipeline import Sensor
from wardwatch.sensor.trees import Detector, detector_of, model_for
from wardwatch.traffic.features import WIDTH


class ModelFile:
    """The file that a sensor runs, or with none the shipped model."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._stamp = path, _stamp(path)

    @property
    def has_changed(self) -> bool:
        return _stamp(self.path) not in (None, self._stamp)

    @property
    def name(self) -> str:
        return hashlib.sha256(self.path.read_bytes()).hexdigest()[:12] if self.path else "shipped"

    def give_to(self, sensor: Sensor) -> None:
        """Raises InputError for a file that cannot be used, and the sensor keeps what it has."""
        self._stamp = _stamp(self.path)
        detector = warmed(model_for(sensor.stream, self.path))
        with sensor.between_batches:
            sensor.use(detector)


def warmed(model: Model) -> Detector:
    """Its first use may compile, which must not happen while packets wait."""
    detector, row, first = detector_of(model), np.zeros((1, WIDTH), np.float32), np.zeros(1, np.int32)
    for scorer in detector.scorers.values():
        scorer.probabilities(row, first)
    for novelty in detector.novelties.values():
        novelty.outside(row, first)
        novelty.score(row)
    if detector.agent:
        Watch(detector.agent, 1).decide(np.full((1, 2), 0.5), first)
    return detector


def _stamp(path: Path | None) -> tuple[int, int, int] | None:
    try:
        found: os.stat_result | None = path.stat() if path else None
    except OSError:
        return None
    return found and (found.st_ino, found.st_size, found.st_mtime_ns)
