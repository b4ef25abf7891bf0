"""What a model makes of stored rows, by the code that a sensor runs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wardwatch.model.agent import THRESHOLD
from wardwatch.model.detector import Model
from wardwatch.sensor.decisions import ANOMALY_MARGIN
from wardwatch.sensor.first_stage import VIEW_NUMBERS, FirstStage, detector_of
from wardwatch.training.learning.cases import Case, SignCase


class Flagger:
    """Stored rows have no history, so stage 2 is the threshold here, and a device has no envelope of its own."""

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

    def alerts(self, cases: Sequence[Case | SignCase], anomalies: bool = True) -> NDArray[np.bool_]:
        """Which cases have a sign, or a flagged row, that their own parties are not allowed."""
        return np.fromiter((self._alerts(case, anomalies) for case in cases), np.bool_, len(cases))

    def _alerts(self, case: Case | SignCase, anomalies: bool) -> bool:
        if isinstance(case, SignCase):
            return not self._first.allows_sign(case.scope.family, case.scope.sign, frozenset(case.scope.parties))
        flagged = (self.flags if anomalies else self.recognises)(case.scope.view, case.rows)
        return bool((flagged & ~self._first.allowances.cover(case.scope, case.rows)).any())
