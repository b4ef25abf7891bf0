"""Whether any benign example comes near an incident's traffic. What none comes near is never allowed for good."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from wardwatch.sensor.allowances import Scope
from wardwatch.traffic import features as f
from wardwatch.training.example_files import shipped_examples
from wardwatch.training.examples import View
from wardwatch.training.views import VIEWS

NEAR = 12.0
"""Traffic is near a benign example if it is at most this many times as strong in every column that a tree reads."""
NEAR_FOR_ANY_SENDER = 2.0
_COMMON = 0.99  # what this share of benign examples stay under sets nothing apart


def is_far(scope: Scope, view: View, rows: NDArray[np.float32], schema: str) -> bool:
    """One example must be near in all columns, since a flood can be like a different one in each."""
    benign = np.vstack([_benign(one)[view] for one in {schema, f.SCHEMA}])  # flow logs have few examples of their own
    if not len(benign):
        return False
    ratios = np.nan_to_num(np.fmax.reduce(rows[:, VIEWS[view]]) / benign)  # what was not measured is no difference
    is_open = view[1] == f.RECEIVER and scope.peer is None
    return bool(ratios.max(axis=1).min() > (NEAR_FOR_ANY_SENDER if is_open else NEAR))


@cache
def _benign(schema: str) -> dict[View, NDArray[np.float32]]:
    """The examples that rise above the common level, and one that is at it, all raised to that level."""
    found = {}
    for view, examples in shipped_examples(schema).items():
        rows = examples.ordinary[:, : len(VIEWS[view])]
        if len(rows):
            level = np.quantile(rows, _COMMON, axis=0).astype(np.float32) + 1
            rows = np.maximum(np.vstack([level, rows[(rows > level).any(axis=1)]]), level)
        found[view] = rows
    return found
