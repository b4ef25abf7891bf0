"""A tree's top splits: those that most rows pass.

Putting one of them to a whole block of rows costs about as much as one row's step down the tree. So blocks go through
the top splits together, and only the rows that these leave short of a leaf walk on alone.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.jit import inlined
from wardwatch.model.calling import on_stack
from wardwatch.model.row_blocks import BLOCK_ROWS, at_root, branch, further, keep

MAX_SPLITS = 127  # a place among them is one byte: 0 is the root, and split i leads to 2i + 1 and 2i + 2
LEAST_SHARE = 1 / 200  # of all rows. A split that fewer reach is cheaper to walk
GAP = 255
# `narrow` is the threshold `rounded_down`, for float32 rows.
SPLIT = np.dtype(
    [("threshold", np.float64), ("narrow", np.float32), ("input", np.uint16), ("place", np.uint8)], align=True
)
_new_turns, _new_places = on_stack((MAX_SPLITS + 1, BLOCK_ROWS), np.uint8), on_stack((BLOCK_ROWS,), np.uint8)


class TopSplits(NamedTuple):
    """Those of several trees, one after another."""

    splits: NDArray[np.void]
    nodes: NDArray[np.uint32]  # the node at each place. Tree t's begin at 2 * starts[t] + t
    starts: NDArray[np.int64]  # (trees + 1,) in `splits`


def heaviest(roots: NDArray[Any], splits: NDArray[Any], child: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """The top ones among the rising `splits`. `child`, the first of two, and `weights` are for all nodes."""
    order = np.lexsort((-weights[splits], np.searchsorted(roots, splits, "right")))
    chosen = np.sort(splits[order[_ranks(roots, splits) < MAX_SPLITS]])
    while not (is_joined := np.isin(chosen, np.concatenate((roots, child[chosen], child[chosen] + 1)))).all():
        chosen = chosen[is_joined]
    return chosen


def top_splits_of(
    roots: NDArray[Any], chosen: NDArray[Any], child: NDArray[Any], inputs: NDArray[Any], thresholds: NDArray[Any]
) -> TopSplits:
    """For the `heaviest` splits, each with its first child, input and threshold."""
    starts = np.append(np.searchsorted(chosen, roots), len(chosen)).astype(np.int64)
    firsts = 2 * starts[:-1] + np.arange(len(roots))
    # In breadth-first order the children of rising splits rise too, so sorting puts each node at its place.
    nodes = np.sort(np.concatenate((roots, child, child + 1))).astype(np.uint32)
    splits = np.zeros(len(chosen), SPLIT)
    splits["threshold"], splits["narrow"], splits["input"] = thresholds, rounded_down(thresholds), inputs
    splits["place"] = np.searchsorted(nodes, chosen) - np.repeat(firsts, np.diff(starts))
    return TopSplits(splits, nodes, starts)


@np.errstate(over="ignore", under="ignore")
def rounded_down(thresholds: NDArray[np.float64]) -> NDArray[np.float32]:
    """The greatest float32 that is not above each."""
    rounded = thresholds.astype(np.float32)
    return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)


def _ranks(roots: NDArray[Any], splits: NDArray[Any]) -> NDArray[np.intp]:
    """Each split's number within its tree."""
    return np.arange(len(splits)) - np.searchsorted(splits, roots)[np.searchsorted(roots, splits, "right") - 1]


@inlined
def pass_splits(top: NDArray[np.void], values: NDArray[Any], gaps: Any) -> Any:
    """Take a block of (inputs, BLOCK_ROWS) `values` through the `top` splits. Return the place of each row.

    A row stops at a split whose input is a GAP in the (inputs, BLOCK_ROWS) `gaps`. With no gaps, give one row of zeros.
    """
    # Each split's outcome is kept apart, so that a split has to wait only for its parent.
    turns, places = _new_turns(gaps), at_root()
    keep(turns[0], places)
    for at in range(len(top)):
        split = top[at]
        threshold = split["narrow"] if values.itemsize == 4 else split["threshold"]
        before, missing = (
            turns[np.uint8((split["place"] + 1) >> 1)],
            gaps[split["input"] if len(gaps) > 1 else np.uint16(0)],
        )
        after = branch(before, missing, values[split["input"]], threshold, split["place"], 2 * at + 1)
        keep(turns[at + 1], after)
        places = further(places, after)
    return places


@inlined
def write_stops(places: Any, nodes: NDArray[np.uint32], stops: NDArray[np.uint32]) -> None:
    """Write the node at each row's place to `stops`."""
    reached = _new_places(stops)
    keep(reached, places)
    for i in range(BLOCK_ROWS):
        stops[i] = nodes[reached[i]]
