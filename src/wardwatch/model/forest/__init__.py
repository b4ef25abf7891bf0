"""A fitted random forest or boosted ensemble, and its probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wardwatch.jit import LINE
from wardwatch.model.checks import check_picks, check_rows, check_width
from wardwatch.model.forest.arrays import ARRAYS, ForestArrays
from wardwatch.model.forest.layout import inputs_of, layout_of
from wardwatch.model.forest.scoring import GROUP_TREES, MAX_INPUTS, Layout, scorer
from wardwatch.model.row_blocks import BLOCK_ROWS
from wardwatch.model.tree import LEAF

_CHUNK_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Forest(ForestArrays):
    """A forest that scores rows.

    >>> stump = Forest(("benign", "scan"), [3], [0, -1, -1], [20], [0], [1], [9, 3], [1, 2], [0, 0, 1],
    ...                [1, 0.25, 0.75], [0, 0], [0])
    >>> stump.probabilities(np.array([[20.0], [np.nan]])).tolist()
    [[1.0, 0.0], [0.25, 0.75]]
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(inputs_of(self)[0]) > MAX_INPUTS:
            raise ValueError(f"a forest tests at most {MAX_INPUTS:,} different columns and categories")

    def probabilities(self, rows: NDArray[Any], picks: NDArray[np.int32] | None = None) -> NDArray[np.float64]:
        """(n, classes) for float32 or float64 `rows`, or for those numbered in `picks`. NaN is a missing value."""
        check_rows(rows, self.used_columns)
        if picks is not None:
            check_picks(picks, len(rows))
            rows = rows[picks]
        layout, out = self.layout, np.empty((len(rows), len(self.classes)))
        width, blocks = min(len(rows), BLOCK_ROWS), min(len(rows) // BLOCK_ROWS + 1, self._blocks_at_once)
        values = _new_blocks((blocks, len(layout.inputs) + 1, width), rows.dtype)
        sums, stops = (
            _new_blocks((blocks, out.shape[1] + 1, width), out.dtype),
            np.empty((GROUP_TREES, width), np.uint32),
        )
        scorer(rows.dtype)(*layout, self.base, self.is_boosted, rows, values, sums, stops, out)
        return out

    def first(self, trees: int) -> "Forest":
        """The forest of only the first trees."""
        nodes = int(self.sizes[:trees].sum())
        splits = int(np.count_nonzero(self.column[:nodes] != LEAF))
        votes = int(self.votes[: nodes - splits].sum())
        lengths = (trees, nodes, *[splits] * 3, *[nodes - splits] * 2, votes, votes, None, None)
        return Forest(self.classes, *(getattr(self, name)[:stop] for name, stop in zip(ARRAYS, lengths, strict=True)))

    def with_columns(self, columns: Sequence[int] | ArrayLike) -> "Forest":
        """The same forest for rows that hold its column `i` at `columns[i]`."""
        positions = np.asarray(columns, np.int32)
        check_width(len(positions), self.used_columns)
        return replace(self, column=np.append(positions, LEAF)[self.column])

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self)

    @cached_property
    def _blocks_at_once(self) -> int:
        """Small trees are quick to fetch again, so few rows should stay in the cache. Large ones are not."""
        rows = min(self.n_nodes // self.n_trees, _CHUNK_CELLS // (len(self.layout.inputs) + len(self.classes)))
        return max(rows // BLOCK_ROWS, 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return Forest, (self.classes, *(getattr(self, name) for name in ARRAYS))


def _new_blocks(shape: tuple[int, int, int], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Whole blocks start on cache lines."""
    if shape[2] < BLOCK_ROWS:
        return np.empty(shape, dtype)
    cells = np.empty(prod(shape) * dtype.itemsize + LINE, np.uint8)
    return np.ndarray(shape, dtype, cells, -cells.ctypes.data % LINE)
