"""The examples that the shipped model was fitted on, so that a few captures can add to them and not replace them.

`python -m wardwatch.training.shipped` makes the file anew.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wardwatch.output import whole_file
from wardwatch.sensor.trees import tree_name
from wardwatch.training.examples import Examples, View, harvest
from wardwatch.training.splits import TRAINING_WARDS
from wardwatch.training.views import VIEWS

_FILE = Path(__file__).with_name("shipped.npz")
_PARTS = ("attack", "benign", "ordinary")


def shipped_examples() -> dict[View, Examples]:
    with np.load(_FILE) as stored:
        return {view: Examples(*(stored[f"{tree_name(*view)}/{part}"].T for part in _PARTS)) for view in VIEWS}


def _save(wards: Sequence[dict[View, Examples]]) -> None:
    """By columns, which compress to half the size of rows."""
    arrays: dict[str, Any] = {
        f"{tree_name(*view)}/{part}": np.concatenate([getattr(ward[view], part) for ward in wards]).T.copy()
        for view in VIEWS
        for part in _PARTS
    }
    with whole_file(_FILE) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **arrays)


if __name__ == "__main__":
    from wardwatch.training.captures import run_jobs

    _save([result.examples for result in run_jobs([harvest] * len(TRAINING_WARDS), TRAINING_WARDS)])
