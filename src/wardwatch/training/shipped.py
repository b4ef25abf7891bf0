"""The examples that the shipped models were fitted on, so that a few captures can add to them and not replace them.

`python -m wardwatch.training.shipped` makes those of captures anew. With `logs`, it makes those of flow logs, and their
model too. With `guard`, it makes the guard's examples of both, from other wards.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wardwatch.model.detector import JSON
from wardwatch.model.file import SHIPPED_FOR_LOGS, save_model
from wardwatch.sensor.first_stage import tree_name
from wardwatch.traffic.features import SCHEMA
from wardwatch.traffic.logs import LOG_SCHEMA
from wardwatch.training.examples import Examples, View, harvest
from wardwatch.training.fitting import first_stage
from wardwatch.training.splits import GUARD_WARDS, LOGGED_TRAINING_WARDS, TRAINING_WARDS
from wardwatch.training.views import VIEWS
from wardwatch.writing import whole_file

_FILES = {SCHEMA: Path(__file__).with_name("shipped.npz"), LOG_SCHEMA: Path(__file__).with_name("shipped-flows.npz")}
_GUARDS = {SCHEMA: Path(__file__).with_name("guard.npz"), LOG_SCHEMA: Path(__file__).with_name("guard-flows.npz")}


def shipped_examples(schema: str = SCHEMA) -> dict[View, Examples]:
    return _load(_FILES[schema])


def guard_examples(schema: str = SCHEMA) -> dict[View, Examples]:
    return _load(_GUARDS[schema])


def _load(path: Path) -> dict[View, Examples]:
    with np.load(path) as stored:
        return {
            view: Examples(*(stored[f"{tree_name(*view)}/{part}"].T for part in Examples._fields)) for view in VIEWS
        }


def _save(path: Path, schema: str, seeds: Sequence[int]) -> None:
    """By columns, which compress to half the size of rows."""
    from wardwatch.training.captures import run_jobs, wards_as

    wards = [result.examples for result in run_jobs([harvest] * len(seeds), wards_as(schema, seeds))]
    arrays: dict[str, Any] = {
        f"{tree_name(*view)}/{part}": np.concatenate([getattr(ward[view], part) for ward in wards]).T.copy()
        for view in VIEWS
        for part in Examples._fields
    }
    with whole_file(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **arrays)


def _save_log_model() -> None:
    seeds = f"seeds {LOGGED_TRAINING_WARDS[0]} to {LOGGED_TRAINING_WARDS[-1]}, as flow logs"
    model = first_stage([shipped_examples(LOG_SCHEMA)], "hybrid", schema=LOG_SCHEMA)
    trained_on: dict[str, JSON] = {"captures": "none", "simulated wards": seeds, "stage 2": "the threshold"}
    save_model(replace(model, trained_on=trained_on), SHIPPED_FOR_LOGS)


def _remake(arguments: list[str]) -> None:
    match arguments:
        case []:
            _save(_FILES[SCHEMA], SCHEMA, TRAINING_WARDS)
        case ["logs"]:
            _save(_FILES[LOG_SCHEMA], LOG_SCHEMA, LOGGED_TRAINING_WARDS)
            _save_log_model()
        case ["guard"]:
            for schema, path in _GUARDS.items():
                _save(path, schema, GUARD_WARDS)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    _remake(sys.argv[1:])
