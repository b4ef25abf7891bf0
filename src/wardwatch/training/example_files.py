"""The examples in the package: those that the shipped models were fitted on, and the guard's.

A file has an array for each view, part and column name, so it outlives any change in the number or order of columns.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wardwatch.sensor.first_stage import tree_name
from wardwatch.sensor.stored_rows import measured
from wardwatch.traffic.features import COLUMNS, SCHEMA
from wardwatch.traffic.logs import LOG_SCHEMA
from wardwatch.training.examples import Examples, View
from wardwatch.training.views import WATCHED
from wardwatch.writing import whole_file

_HERE = Path(__file__).parent
TRAINING_FILES = {SCHEMA: _HERE / "shipped.npz", LOG_SCHEMA: _HERE / "shipped-flows.npz"}
GUARD_FILES = {SCHEMA: _HERE / "guard.npz", LOG_SCHEMA: _HERE / "guard-flows.npz"}


def shipped_examples(schema: str = SCHEMA) -> dict[View, Examples]:
    return load_examples(TRAINING_FILES[schema])


def guard_examples(schema: str = SCHEMA) -> dict[View, Examples]:
    return load_examples(GUARD_FILES[schema])


def load_examples(path: Path) -> dict[View, Examples]:
    """A column that the file lacks is NaN, and a view that it lacks has no examples."""
    with np.load(path) as stored:
        return {view: Examples(*(_part(stored, view, part) for part in Examples._fields)) for view in WATCHED}


def save_examples(path: Path, examples: Mapping[View, Examples], schema: str) -> None:
    arrays: dict[str, Any] = {
        _key(view, part, column): values
        for view, parts in examples.items()
        for part, rows in parts._asdict().items()
        for column, values in zip(WATCHED[view], rows.T, strict=True)
        if measured(schema)[column]
    }
    with whole_file(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **arrays)


def _part(stored: Mapping[str, NDArray[np.float32]], view: View, part: str) -> NDArray[np.float32]:
    columns = [stored.get(_key(view, part, column)) for column in WATCHED[view]]
    missing = np.full(max((len(one) for one in columns if one is not None), default=0), np.nan, np.float32)
    return np.array([missing if one is None else one for one in columns]).T


def _key(view: View, part: str, column: int) -> str:
    return f"{tree_name(*view)}/{part}/{COLUMNS[column].name}"
