"""The examples that the shipped models were fitted on, so that a few captures can add to them and not replace them.

`python -m wardwatch.training.shipped` makes the files anew; with `captures` or `logs`, only that one.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wardwatch.output import whole_file
from wardwatch.sensor.trees import tree_name
from wardwatch.traffic.features import SCHEMA
from wardwatch.traffic.logs import LOG_SCHEMA
from wardwatch.training.examples import Examples, View, harvest
from wardwatch.training.splits import LOGGED_TRAINING_WARDS, TRAINING_WARDS
from wardwatch.training.views import VIEWS

_FILES = {SCHEMA: Path(__file__).with_name("shipped.npz"), LOG_SCHEMA: Path(__file__).with_name("shipped-flows.npz")}
_PARTS = ("attack", "benign", "ordinary")


def shipped_examples(schema: str = SCHEMA) -> dict[View, Examples]:
    with np.load(_FILES[schema]) as stored:
        return {view: Examples(*(stored[f"{tree_name(*view)}/{part}"].T for part in _PARTS)) for view in VIEWS}


def _save(wards: Sequence[dict[View, Examples]], schema: str) -> None:
    """By columns, which compress to half the size of rows."""
    arrays: dict[str, Any] = {
        f"{tree_name(*view)}/{part}": np.concatenate([getattr(ward[view], part) for ward in wards]).T.copy()
        for view in VIEWS
        for part in _PARTS
    }
    with whole_file(_FILES[schema]) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **arrays)


if __name__ == "__main__":
    from wardwatch.training.captures import run_jobs, wards_as

    _MADE_OF = {"captures": (SCHEMA, TRAINING_WARDS), "logs": (LOG_SCHEMA, LOGGED_TRAINING_WARDS)}
    for _schema, _seeds in (_MADE_OF[name] for name in sys.argv[1:] or _MADE_OF):
        _save([result.examples for result in run_jobs([harvest] * len(_seeds), wards_as(_schema, _seeds))], _schema)
