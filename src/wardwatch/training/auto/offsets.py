"""Shifting a boosted model's base scores to where macro-F1 is best.

An alert needs only all attacks together to be likelier than benign, so with many classes doubt counts against benign.
Two numbers on a coarse grid make up for that. A free offset for each class did worse on held-out rows.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.learn.forest.settings import SKLEARN_BOOSTING
from wardwatch.model.detector import Model
from wardwatch.tables.table import LabelledTable
from wardwatch.training.prediction import TREE, most_likely

FEWEST_ROWS = 2000  # to choose on


class Offset(NamedTuple):
    benign: float = 0  # is added to the benign class's score
    exponent: float = 0  # each class's probability is multiplied by its count of rows to this power

    def __str__(self) -> str:
        return f"benign {self.benign:+g}, class sizes to the power {self.exponent:g}"

    def classes(self, probabilities: NDArray[np.float64], counts: NDArray[np.intp]) -> NDArray[np.intp]:
        """What the model that gave these probabilities would answer with these offsets."""
        weighted = probabilities * np.exp(self._by_class(counts))
        return most_likely(weighted / weighted.sum(axis=1, keepdims=True)).classes

    def applied(self, model: Model, counts: NDArray[np.intp]) -> Model:
        if self == Offset():
            return model
        forest = model.forests[TREE]
        shifted = replace(forest, base=forest.base + self._by_class(counts))
        return replace(model, scorers={TREE: shifted}, trained_on=model.trained_on | {"base scores": str(self)})

    def _by_class(self, counts: NDArray[np.intp]) -> NDArray[np.float64]:
        offsets = self.exponent * np.log(np.maximum(counts, 1) / counts.max())
        offsets[0] += self.benign
        return np.asarray(offsets)


def offsets_to_try(table: LabelledTable, kind: str, compared_rows: int) -> list[Offset]:
    """Those to try besides none. A stream's shares of classes drift, so it gets none."""
    is_boosted = kind in ("xgboost", SKLEARN_BOOSTING)
    if not is_boosted or table.ordered or len(table.classes) < 3 or compared_rows < FEWEST_ROWS:
        return []
    return [Offset(benign, exponent) for benign in (0, 0.5, 1) for exponent in (0, 0.25, -0.25) if benign or exponent]
