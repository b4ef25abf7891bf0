"""The examples that the shipped models were fitted on, so that a few captures can add to them and not replace them.

`python -m wardwatch.training.shipped` makes those of captures anew. With `logs`, it makes those of flow logs, and their
model too.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wardwatch.model.detector import JSON
from wardwatch.model.file import SHIPPED_FOR_LOGS, save_model
from wardwatch.output import whole_file
from wardwatch.sensor.trees import tree_name
from wardwatch.traffic.features import SCHEMA
from wardwatch.traffic.logs import LOG_SCHEMA
from wardwatch.training.examples import Examples, View, harvest
from wardwatch.training.fitting import first_stage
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


def _save_log_model() -> None:
    seeds = f"seeds {LOGGED_TRAINING_WARDS[0]} to {LOGGED_TRAINING_WARDS[-1]}, as flow logs"
    model = first_stage([shipped_examples(LOG_SCHEMA)], "hybrid", schema=LOG_SCHEMA)
    trained_on: dict[str, JSON] = {"captures": "none", "simulated wards": seeds, "stage 2": "the threshold"}
    save_model(replace(model, trained_on=trained_on), SHIPPED_FOR_LOGS)


if __name__ == "__main__":
    from wardwatch.training.captures import run_jobs, wards_as

    _schema, _seeds = (LOG_SCHEMA, LOGGED_TRAINING_WARDS) if sys.argv[1:] == ["logs"] else (SCHEMA, TRAINING_WARDS)
    _save([result.examples for result in run_jobs([harvest] * len(_seeds), wards_as(_schema, _seeds))], _schema)
    if _schema == LOG_SCHEMA:
        _save_log_model()
