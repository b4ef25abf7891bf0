"""A pandas or Polars frame as a file, so that it is read, and hashed, as any table is."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from wardwatch.tables.sheet import match


def is_frame(data: Any) -> bool:
    return isinstance(data, pl.DataFrame | pl.LazyFrame) or (hasattr(data, "columns") and hasattr(data, "to_csv"))


def write_frame(data: Any, path: Path, named: Collection[str]) -> None:
    """A pandas index is no input, so it becomes a column only if it is among the `named`."""
    frame = data if isinstance(data, pl.DataFrame | pl.LazyFrame) else _from_pandas(data, named)
    frame.lazy().collect().write_parquet(path)


def _from_pandas(data: Any, named: Collection[str]) -> pl.DataFrame:
    """By way of text, which needs no Arrow and which every pandas type has."""
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in data.columns]
    data = data.set_axis(names, axis=1)
    for level in data.index.names:
        if level is not None and match(str(level), named) and not match(str(level), names):
            data[str(level)] = data.index.get_level_values(level)
    for name, column in data.select_dtypes("timedelta").items():
        data[name] = column.dt.total_seconds()
    return pl.read_csv(data.to_csv(index=False).encode(), infer_schema=False)
