"""Numbers in the fewest bytes that give each of them back exactly. Most columns hold counts or a few decimals."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from wardwatch.jit import inlined, kernel, read_only

_TYPES = tuple(map(np.dtype, (np.int8, np.int16, np.int32, np.float32, np.float64)))
_MOST_DECIMALS = 9
_GAP = -(2**31)  # the least number of each whole type stands for NaN
_MISFIT = 2**31
_RUN = 1024

# Row `i` of a column is element `start + i * step` of the table's bytes, seen as `_TYPES[kind]`.
_FORM = np.dtype([("kind", np.int64), ("start", np.int64), ("step", np.int64), ("scale", np.float64)], align=True)


class Packed(NamedTuple):
    stored: NDArray[Any]
    scale: float = 1.0  # by which whole numbers are divided

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> Self:
        """The two zeros may become one."""
        values, whole = read_only(values), np.empty(len(values), np.int32)
        scale, size = _scale_to_whole(values, whole)
        for kind in _TYPES[:3]:
            if size < (limit := 1 << 8 * kind.itemsize - 1):
                return cls(np.maximum(whole, -limit, out=whole).astype(kind, copy=False), scale)
        return cls(values.astype(np.float32) if _are_single(values) else values)

    def unpacked(self, out: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        stored, out = self.stored, np.empty(len(self.stored)) if out is None else out
        if stored.dtype.kind == "f":
            out[:] = stored
            return out
        np.divide(stored, self.scale, out=out)
        if stored.min(initial=0) == (gap := -1 << 8 * stored.itemsize - 1):
            out[stored == gap] = np.nan
        return out


class Store(NamedTuple):
    """A table as compiled code reads it: the same bytes as each type."""

    forms: NDArray[np.void]
    int8: NDArray[np.int8]
    int16: NDArray[np.int16]
    int32: NDArray[np.int32]
    float32: NDArray[np.float32]
    float64: NDArray[np.float64]


class PackedRows:
    """Stands in for a (rows, columns) array of floats that is only indexed, which gives plain arrays."""

    def __init__(self, content: NDArray[np.uint8], forms: NDArray[np.void], count: int) -> None:
        self._content, self._forms, self.shape = read_only(content), forms, (count, len(forms))

    @classmethod
    def of(cls, columns: Iterable[NDArray[np.float64]], count: int, width: int) -> Self:
        # This is sized for the worst case; pages that are never written take no memory.
        content, forms, end = np.empty(8 * count * width, np.uint8), np.empty(width, _FORM), 0
        for at, (stored, scale) in enumerate(map(Packed.of, columns)):
            content[end : end + stored.nbytes] = stored.view(np.uint8)
            forms[at] = _TYPES.index(stored.dtype), end // stored.itemsize, 1, scale
            end += -(-stored.nbytes // 8) * 8
        return cls(content[:end], forms, count)

    @classmethod
    def around(cls, rows: "NDArray[Any] | PackedRows") -> "PackedRows":
        """An array of floats is left as it is, in either layout."""
        if isinstance(rows, PackedRows):
            return rows
        count, width = rows.shape
        cells, down, across = (rows.T, 1, count) if rows.flags.f_contiguous else (rows, width, 1)
        forms = np.array([(_TYPES.index(rows.dtype), at * across, down, 1) for at in range(width)], _FORM)
        return cls(np.require(cells, requirements=["C", "A"]).ravel().view(np.uint8), forms, count)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> NDArray[np.float64]:
        """As `rows[picks]`, `rows[picks, column]` or `rows[picks[:, None], columns]`, where picks may be a slice."""
        picks, columns = index if isinstance(index, tuple) else (index, range(self.shape[1]))
        picks = picks if isinstance(picks, slice) else np.ravel(picks)
        if np.ndim(columns) == 0:
            return self._column(columns, picks).unpacked()
        rows = np.empty((len(self._column(0, picks).stored), len(columns)), order="F")
        for at, column in enumerate(columns):
            self._column(column, picks).unpacked(rows[:, at])
        return rows

    def store(self) -> Store:
        return Store(self._forms, *map(self._seen_as, _TYPES))

    def _column(self, at: int, picks: Any) -> Packed:
        kind, start, step, scale = self._forms[at].tolist()
        return Packed(self._seen_as(_TYPES[kind])[start::step][: len(self)][picks], scale)

    def _seen_as(self, kind: np.dtype[Any]) -> NDArray[Any]:
        return np.frombuffer(self._content, kind, len(self._content) // kind.itemsize)


@inlined
def cell(store: Store, form: Any, row: int) -> Any:
    """`form` is the column's, from `store.forms`."""
    kind, at = form["kind"], np.uint64(form["start"] + row * form["step"])
    if kind >= 3:
        return store.float64[at] if kind == 4 else store.float32[at]
    whole = store.int8[at] if kind == 0 else store.int16[at] if kind == 1 else store.int32[at]
    return np.nan if whole == -1 << (8 << kind) - 1 else whole / form["scale"]


@kernel
def _scale_to_whole(values: NDArray[np.float64], whole: NDArray[np.int32]) -> tuple[float, int]:
    """The least power of ten that makes every value whole, and the bits of their sizes, or _MISFIT if none does."""
    scale = 1.0
    for _ in range(_MOST_DECIMALS + 1):
        size = start = 0
        while start < len(values) and size < _MISFIT:
            size |= _scale_run(values[start : start + _RUN], whole[start : start + _RUN], scale)
            start += _RUN
        if size < _MISFIT:
            return scale, size
        scale *= 10
    return 1.0, _MISFIT


@inlined
def _scale_run(values: NDArray[np.float64], whole: NDArray[np.int32], scale: float) -> int:
    """With no early way out, so that several values are taken at once."""
    size = 0
    for i in range(len(values)):
        scaled = np.rint(values[i] * scale)
        fits = (scaled / scale == values[i]) & (abs(scaled) < _MISFIT)
        number = np.int32(scaled if fits else 0.0)
        whole[i] = number if fits else _GAP
        size |= abs(int(np.int64(number))) if fits | np.isnan(values[i]) else _MISFIT
    return size


@kernel
def _are_single(values: NDArray[np.float64]) -> bool:
    for value in values:  # noqa: SIM110 (Numba has no generators)
        if np.float32(value) != value and not np.isnan(value):
            return False
    return True
