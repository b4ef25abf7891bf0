"""From arrays and pandas or Polars frames to rows of floats, with categories as their numbers and NaN as missing."""

from collections import Counter
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from wardwatch.model.detector import Feature


class _Column(NamedTuple):
    cells: NDArray[Any]
    declared: Sequence[Any] | None = None  # the categories that its type lists, which need not all occur


def learn_encoding(X: Any, nominal: Sequence[int | str]) -> tuple[NDArray[Any], tuple[Feature, ...], bool]:
    """Return the rows, their features, and whether the features' names came from `X`."""
    table, given = _table(X)
    names = given or [f"x{position}" for position in range(table.shape[1])]
    forced = {_position(column, names) for column in nominal}
    if _all_numbers(table) and not forced:
        return _floats(table), tuple(map(Feature, names)), bool(given)
    columns = [_column(table, position, name) for position, name in enumerate(names)]
    features = tuple(
        Feature(name, categories=_categories(column) if position in forced or _is_nominal(column) else ())
        for position, (name, column) in enumerate(zip(names, columns, strict=True))
    )
    return _rows(columns, features), features, bool(given)


def encode(X: Any, features: Sequence[Feature], by_name: bool, owner: str) -> NDArray[Any]:
    """Rows for known features. With `by_name`, a frame may hold them in any order and among other columns."""
    table, names = _table(X)
    if by_name and names:
        places = {name: position for position, name in enumerate(names)}
        if absent := [feature.name for feature in features if feature.name not in places]:
            raise ValueError(f"X lacks columns that {owner} was fitted on: {', '.join(map(repr, absent))}")
        positions = [places[feature.name] for feature in features]
    elif table.shape[1] != len(features):
        raise ValueError(f"X has {table.shape[1]} features, but {owner} is expecting {len(features)} features as input")
    elif _all_numbers(table) and not any(feature.categories for feature in features):
        return _floats(table)
    else:
        positions = list(range(len(features)))
    return _rows([_column(table, at, feature.name) for at, feature in zip(positions, features, strict=True)], features)


def encode_labels(y: Any, owner: str) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The classes in order, and each row's position among them."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None")
    y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
    if y.dtype.kind not in "OU":
        check_classification_targets(y)
        return np.unique(y, return_inverse=True)
    # Sorting every row's string would take a third as long as the fit.
    labels = y.tolist()
    distinct = set(labels)
    if None in distinct:
        raise ValueError("y has a missing label")
    check_classification_targets(np.array(list(distinct) * 2, y.dtype))
    position = {label: i for i, label in enumerate(sorted(distinct))}
    return np.array(list(position), y.dtype), np.fromiter(map(position.__getitem__, labels), np.intp, len(y))


def _table(X: Any) -> tuple[Any, list[str]]:
    """A frame or a 2-D array, and its columns' names if it has any."""
    if not (hasattr(X, "iloc") and hasattr(X, "columns")) and not hasattr(X, "to_series"):
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
            X = np.array(X, object)  # or the numbers beside the text would become text too
        return check_array(X, dtype=None, ensure_all_finite=False, input_name="X"), []
    if 0 in X.shape:
        raise ValueError(f"X has the shape {X.shape}, but at least one row and one column are required")
    names = list(X.columns) if all(isinstance(name, str) for name in X.columns) else []
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"X has more than one column named {repeated[0]!r}")
    return X, names


def _position(column: int | str, names: list[str]) -> int:
    if isinstance(column, str) and column in names:
        return names.index(column)
    if isinstance(column, Integral) and not isinstance(column, bool) and 0 <= int(column) < len(names):
        return int(column)
    raise ValueError(f"nominal: X has no column {column!r}")


def _all_numbers(table: Any) -> bool:
    return isinstance(table, np.ndarray) and table.dtype.kind in "biuf"


def _floats(table: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(table, np.float32 if table.dtype == np.float32 else np.float64)


def _column(table: Any, position: int, name: str) -> _Column:
    if isinstance(table, np.ndarray):
        column = _Column(table[:, position])
    elif hasattr(table, "iloc"):
        column = _pandas_column(table.iloc[:, position])
    else:
        column = _polars_column(table.to_series(position))
    if column.cells.ndim != 1 or column.cells.dtype.kind not in "biufOUST":
        raise ValueError(f"column {name!r} holds neither numbers nor categories: convert it or leave it out")
    return column


def _pandas_column(series: Any) -> _Column:
    if series.dtype.name == "category":
        return _Column(series.astype(object).to_numpy(na_value=None), series.cat.categories.tolist())
    if series.dtype.kind == "O" or not isinstance(series.dtype, np.dtype):
        return _Column(series.to_numpy(object, na_value=None))
    return _Column(series.to_numpy())


def _polars_column(series: Any) -> _Column:
    declared = series.dtype.categories.to_list() if series.dtype.base_type().__name__ == "Enum" else None
    return _Column(series.to_numpy(), declared)


def _is_nominal(column: _Column) -> bool:
    if column.declared is not None or column.cells.dtype.kind in "UST":
        return True
    return column.cells.dtype == object and any(isinstance(cell, str | bytes) for cell in column.cells)


def _categories(column: _Column) -> tuple[str, ...]:
    if column.declared is not None:
        return tuple(dict.fromkeys(name for name in map(_category, column.declared) if name is not None))
    return tuple(sorted({name for name in map(_category, set(column.cells.tolist())) if name is not None}))


def _category(cell: Any) -> str | None:
    """A cell's category, or None if it is missing. 80 and 80.0 are one, since a gap turns integers into floats."""
    if isinstance(cell, float | np.floating):
        return None if np.isnan(cell) else str(int(cell) if float(cell).is_integer() else cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return None if cell is None else str(cell)


def _rows(columns: Sequence[_Column], features: Sequence[Feature]) -> NDArray[Any]:
    narrow = all(column.cells.dtype == np.float32 for column in columns)
    rows = np.empty((len(columns[0].cells), len(columns)), np.float32 if narrow else np.float64)
    for position, (column, feature) in enumerate(zip(columns, features, strict=True)):
        try:
            rows[:, position] = _numbered(column.cells, feature.categories) if feature.categories else column.cells
        except (TypeError, ValueError) as error:
            raise type(error)(f"column {feature.name!r}: {error}") from error
    return rows


def _numbered(cells: NDArray[Any], categories: tuple[str, ...]) -> NDArray[np.float64]:
    numbers: dict[str | None, float] = {category: number for number, category in enumerate(categories)}
    listed = cells.tolist()
    by_cell = {cell: numbers.get(_category(cell), np.nan) for cell in set(listed)}
    return np.fromiter(map(by_cell.__getitem__, listed), np.float64, len(listed))
