"""Ranking columns by the one-way analysis of variance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_GREATEST = 1e12


def anova_scores(rows: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.float64]:
    """Each column's F. A constant column scores 0, and one that is constant only within each class scores 10^12."""
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    between, within = np.zeros(rows.shape[1]), np.zeros(rows.shape[1])
    classes = np.unique(labels)
    for label in classes:
        members = centred[labels == label]
        between += len(members) * np.square(members.mean(axis=0))
        within += len(members) * members.var(axis=0)
    between, within = between / max(len(classes) - 1, 1), within / max(len(rows) - len(classes), 1)
    varies = (rows != rows[0]).any(axis=0) & (between > 0)
    return np.divide(between, np.maximum(within, between / _GREATEST), out=np.zeros(len(between)), where=varies)
