"""What a model makes of stored rows, by the code that a sensor runs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wardwatch.model.agent import THRESHOLD
from wardwatch.model.detector import Model
from wardwatch.sensor.decisions import ANOMALY_MARGIN
from wardwatch.sensor.first_stage import VIEW_NUMBERS, FirstStage, detector_of
from wardwatch.training.learning.cases import Case


class Flagger:
    """Stored rows have no history, so stage 2 is the threshold here, and a device has no baseline of its own."""

    def __init__(self, model: Model) -> None:
        self._first = FirstStage(detector_of(model))

    def recognises(self, view: str, rows: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Which whole rows a scorer takes for its family, whoever they come from."""
        return self._first.score_view(VIEW_NUMBERS[view], rows, np.arange(len(rows), dtype=np.int32))[0] > THRESHOLD

    def flags(self, view: str, rows: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Those, and the anomalies."""
        novelty, flagged = self._first.novelties.get(VIEW_NUMBERS[view]), self.recognises(view, rows)
        if novelty:
            outside = novelty.outside(rows, np.arange(len(rows), dtype=np.int32))
            flagged[outside] |= novelty.score(rows[outside])[0] > ANOMALY_MARGIN
        return flagged

    def alerts(self, cases: Sequence[Case], anomalies: bool = True) -> NDArray[np.bool_]:
        """Which cases have a flagged row that their own parties are not allowed."""
        cover, flags = self._first.allowances.cover, self.flags if anomalies else self.recognises
        found = ((flags(case.scope.view, case.rows) & ~cover(case.scope, case.rows)).any() for case in cases)
        return np.fromiter(found, np.bool_, len(cases))
