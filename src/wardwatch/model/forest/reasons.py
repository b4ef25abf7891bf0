"""Which columns moved a forest's answer for a row, by Saabas's method: each split is credited with its own step."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.model.checks import check_width
from wardwatch.model.forest import Forest
from wardwatch.model.forest.scoring import VALUE, average_up, trace
from wardwatch.model.top_splits import rounded_down
from wardwatch.model.tree import LEAF, Condition

_GREATEST = float(np.finfo(np.float32).max)


class Move(NamedTuple):
    column: int
    amount: float  # in the forest's sums
    bound: Condition | None  # the column's most telling test, where that was a comparison of numbers


class Tracer:
    """Follows the lead of one class's sum over the first class's. Making one takes a pass over the whole forest."""

    def __init__(self, forest: Forest, label: int) -> None:
        self.label, self._forest = label, forest
        signs = (forest.label == label).astype(np.float64) - (forest.label == 0)
        leaves, weights, self._means = forest.column == LEAF, np.zeros(forest.n_nodes), np.zeros(forest.n_nodes)
        weights[leaves], self._means[leaves] = forest.weight, np.add.reduceat(signs * forest.value, forest.first_vote)
        # Most boosted trees are about other classes.
        self._roots = forest.roots[np.logical_or.reduceat(self._means != 0, forest.roots)]
        average_up(forest.layout.nodes, weights, self._means)

    def moves(self, row: NDArray[np.floating], most: int | None = None) -> list[Move]:
        """The columns that moved the lead, from the greatest rise to the greatest fall."""
        check_width(len(row), self._forest.used_columns)
        (inputs, columns, nodes, *_), found = self._forest.layout, np.zeros((len(row), 3))
        values = np.empty((len(inputs) + 1, 1))
        trace(inputs, columns, nodes, self._roots, self._means, row.astype(np.float64)[None], values, found)
        moves = []
        for column in np.argsort(-found[:, 0], kind="stable")[:most].tolist():
            (amount, rise, at), value, bound = found[column].tolist(), float(row[column]), None
            if rise and inputs[nodes[int(at)]["input"]]["test"] == VALUE and not np.isnan(value):
                bound = _plainest(column, float(nodes[int(at)]["threshold"]), value)
            if amount:
                moves.append(Move(column, amount, bound))
        return moves


def _plainest(column: int, threshold: float, value: float) -> Condition:
    """A split's test in the fewest digits: "< 9.12" and not "<= 9.1199994".

    The libraries compare in float32, so a threshold lies between two of those, and either states the same test.
    """
    given = Condition(column, ">" if value > threshold else "<=", threshold, value)
    if abs(threshold) >= _GREATEST:
        return given
    below = rounded_down(np.array(threshold))[()]
    low, high = float(str(below)), float(str(np.nextafter(below, np.float32(np.inf))))
    forms = given, given._replace(threshold=low), Condition(column, ">=" if value > threshold else "<", high, value)
    return min(forms, key=lambda form: len(np.format_float_scientific(form.threshold)))
