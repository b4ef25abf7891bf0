"""What an incident keeps of its alerts, for a person to judge it by and for a model to learn from."""

import heapq
from itertools import count

import numpy as np
from numpy.typing import NDArray

from wardwatch.incidents import Evidence, Exchange
from wardwatch.sensor.decisions import Alert
from wardwatch.sensor.first_stage import tree_name
from wardwatch.sensor.reasons import leading_column
from wardwatch.sensor.stored_rows import stored_row
from wardwatch.traffic.features import COLUMNS

MOST_ROWS, MOST_POINTS = 8, 240


class RowEvidence:
    """Its size does not grow with the length of the attack."""

    def __init__(self, alert: Alert) -> None:
        self._view = _view(alert)
        self._column, self._usual = leading_column(alert)
        self._rows: list[tuple[float, int, NDArray[np.float32]]] = []
        self._serials = count()
        self._points: dict[int, tuple[int, float, float]] = {}  # the highest in each stretch of `_seconds`
        self._seconds = 1

    def add(self, alert: Alert, size: float) -> None:
        """An attack can show at both its ends. Only the end at which it showed first is kept."""
        if _view(alert) != self._view:
            return
        if len(self._rows) < MOST_ROWS:
            heapq.heappush(self._rows, (size, next(self._serials), alert.values.copy()))
        elif size > self._rows[0][0]:
            heapq.heapreplace(self._rows, (size, next(self._serials), alert.values.copy()))
        self._plot((int(alert.candidate["second"]), round(alert.score, 4), alert.values.item(self._column)))
        while len(self._points) > MOST_POINTS:
            points, self._points, self._seconds = self._points.values(), {}, 2 * self._seconds
            for point in points:
                self._plot(point)

    def evidence(self, exchanges: tuple[Exchange, ...], schema: str) -> Evidence:
        strongest = (values for _, _, values in sorted(self._rows, reverse=True))
        rows = tuple(stored_row(values, schema) for values in strongest)
        trace = tuple(sorted(self._points.values()))
        return Evidence(exchanges, schema, tree_name(*self._view), rows, COLUMNS[self._column].name, self._usual, trace)

    def _plot(self, point: tuple[int, float, float]) -> None:
        stretch = point[0] // self._seconds
        if stretch not in self._points or point[2] > self._points[stretch][2]:
            self._points[stretch] = point


def _view(alert: Alert) -> tuple[int, int]:
    return int(alert.candidate["trail"]), int(alert.candidate["role"])
