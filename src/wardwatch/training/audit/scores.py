"""A quick tree's score, to show what a finding is worth. It is no estimate of a detector's score."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from wardwatch.tables.table import LabelledTable
from wardwatch.training.audit.screening import sample

_MOST_ROWS = 20_000
_MOST_CELLS = 750_000
_HELD_OUT = 0.3


class Trial:
    """A sample of a table, of which a random part of each class is held out."""

    def __init__(self, table: LabelledTable, seed: int) -> None:
        self.picks = sample(table, min(_MOST_ROWS, _MOST_CELLS // len(table.columns)), seed)
        self.labels, self._seed = table.labels[self.picks], seed
        # Ranks, because scikit-learn's trees round to 32 bits, which blurs a clock, and refuse infinities.
        self.ranks = np.empty((len(self.picks), len(table.columns)), np.float32, order="F")
        for at in range(len(table.columns)):
            self.ranks[:, at] = np.unique(table.rows[self.picks, at], return_inverse=True)[1]
        self.held_out = self.last_of_each_class(np.random.default_rng(seed).permutation(len(self.picks)))

    def last_of_each_class(self, order: NDArray[np.intp]) -> NDArray[np.bool_]:
        held_out = np.zeros(len(order), np.bool_)
        for label in np.unique(self.labels):
            members = order[self.labels[order] == label]
            held_out[members[len(members) - int(_HELD_OUT * len(members)) :]] = True
        return held_out

    def guesses(self, columns: Iterable[int], held_out: NDArray[np.bool_] | None = None) -> NDArray[np.int32]:
        """A class for every row, from a tree that was fitted on those not held out."""
        from sklearn.tree import DecisionTreeClassifier

        fitting = ~(self.held_out if held_out is None else held_out)
        rows = self.ranks[:, list(columns)]
        if not rows.size:
            return np.full_like(self.labels, np.bincount(self.labels[fitting]).argmax())
        tree = DecisionTreeClassifier(
            criterion="entropy", max_depth=16, min_samples_leaf=3, random_state=self._seed % 2**32
        )
        return np.asarray(tree.fit(rows[fitting], self.labels[fitting]).predict(rows), np.int32)

    def f1(self, guesses: NDArray[np.int32], scored: NDArray[np.bool_]) -> dict[int, float]:
        """For each class among the scored rows."""
        truth, said = self.labels[scored], guesses[scored]
        return {
            int(label): float(2 * np.sum((truth == label) & (said == label)) / np.sum([truth == label, said == label]))
            for label in np.unique(truth)
        }

    def score(self, guesses: NDArray[np.int32], scored: NDArray[np.bool_] | None = None) -> float | None:
        """Macro F1, or None if there is no row to score."""
        each = self.f1(guesses, self.held_out if scored is None else scored)
        return round(float(np.mean(list(each.values()))), 4) if each else None
