"""The compiled walks through a forest. `Forest` checks every index before it gets here.

A row is first turned into inputs, on which every kind of split is the one test `input > threshold`. A leaf reads an
input that is always NaN and is its own first child, so a walk may run on past its end and needs no turn to guess.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from wardwatch.jit import inlined, kernel
from wardwatch.model.calling import dense, entry, on_stack, strided
from wardwatch.model.forest.link import link
from wardwatch.model.row_blocks import BLOCK_ROWS, add_by_place, copy_block
from wardwatch.model.top_splits import SPLIT, pass_splits, write_stops

# A leaf with one vote holds it as `label` and `threshold`. Any other holds minus their count, and the first's place.
NODE = np.dtype(
    [("threshold", np.float64), ("child", np.uint32), ("input", np.uint16), ("label", np.int16)], align=True
)
INPUT = np.dtype([("if_missing", np.float32), ("column", np.uint32), ("test", np.int32)], align=True)
VOTE = np.dtype([("value", np.float32), ("label", np.uint32)], align=True)
VALUE, PRESENCE = -1, -2  # tests. Any other is a category's number
MAX_INPUTS = 2**16 - 1
GROUP_TREES = 8  # trees that are walked side by side, so that the processor overlaps their reads
FEW_NODES = 31
# For each tree, where its top splits and their nodes begin, and the class that all its leaves vote for, or -1.
# `is_deep` says whether the top splits leave any row short of a leaf, and `is_small` that each tree is one class's and
# has at most FEW_NODES, so that its votes are quicker to hand out by place than to look up for each row.
GROUP = np.dtype(
    [
        ("splits", np.int64, (GROUP_TREES + 1,)),
        ("nodes", np.int64, (GROUP_TREES,)),
        ("label", np.int32, (GROUP_TREES,)),
        ("is_deep", np.bool_),
        ("is_small", np.bool_),
    ],
    align=True,
)
_INDEX = np.dtype(np.uint32)
_new_gaps = on_stack((1, BLOCK_ROWS), np.uint8)

Records = NDArray[np.void]
Floats = NDArray[np.float64]


class Layout(NamedTuple):
    """A forest as the walks read it."""

    inputs: Records  # the NaN input comes after these
    columns: NDArray[np.uint32]  # of the inputs
    nodes: Records  # and a last leaf that adds nothing, for the last group's spare trees
    votes: Records
    tops: Records
    top_nodes: NDArray[np.uint32]
    top_votes: NDArray[np.float32]  # at the same places. Only those of leaves with one vote mean anything
    groups: Records


@cache
def scorer(dtype: np.dtype[Any]) -> Callable[..., None]:
    """`score` for rows of this type."""
    layout = map(dense, (INPUT, _INDEX, NODE, VOTE, SPLIT, _INDEX, np.dtype(np.float32), GROUP))
    batch = strided(dtype), dense(dtype, 3), dense(np.float64, 3), dense(np.uint32, 2), dense(np.float64, 2)
    return entry(score, *layout, dense(np.float64), types.boolean, *batch)


@kernel
def score(
    inputs: Records,
    columns: NDArray[np.uint32],
    nodes: Records,
    votes: Records,
    tops: Records,
    top_nodes: NDArray[np.uint32],
    top_votes: NDArray[np.float32],
    groups: Records,
    base: Floats,
    is_boosted: bool,
    rows: NDArray[Any],
    values: NDArray[Any],
    sums: Floats,
    stops: NDArray[np.uint32],
    out: Floats,
) -> None:
    """Fill `out` (rows, classes). Each group of trees meets several blocks of rows while it is in the cache.

    `values` is (blocks, inputs + 1, BLOCK_ROWS), `sums` (blocks, classes + 1, BLOCK_ROWS) and `stops` (GROUP_TREES,
    BLOCK_ROWS). For fewer rows than a block they may be narrower.
    """
    gaps = _new_gaps(rows)
    for i in range(BLOCK_ROWS):
        gaps[0, i] = 0
    for start in range(0, len(rows), len(values) * BLOCK_ROWS):
        blocks = min(len(values), -((start - len(rows)) // BLOCK_ROWS))
        for block in range(blocks):
            part = rows[start + block * BLOCK_ROWS :][:BLOCK_ROWS]
            _read(inputs, columns, part, values[block])
            for label in range(len(base)):
                for i in range(len(part)):
                    sums[block, label, i] = base[label]
        for group in groups:
            for block in range(blocks):
                count = min(BLOCK_ROWS, len(rows) - start - block * BLOCK_ROWS)
                if group["is_small"] and count == BLOCK_ROWS:
                    _add_small(tops, top_votes, group, values[block], gaps, sums[block])
                    continue
                _reach(nodes, tops, top_nodes, group, values[block], gaps, count, stops)
                for tree in range(GROUP_TREES):
                    _add(nodes, votes, group["label"][tree], stops[tree, :count], sums[block])
        for block in range(blocks):
            link(sums[block], is_boosted, out[start + block * BLOCK_ROWS :][:BLOCK_ROWS])


@inlined
def _read(inputs: Records, columns: NDArray[np.uint32], rows: NDArray[Any], values: NDArray[Any]) -> None:
    """Fill (inputs + 1, n) `values` from a block of rows, or from fewer."""
    if len(rows) == BLOCK_ROWS:
        copy_block(rows, 0, columns, values)
    for at in range(len(inputs)):
        test, if_missing, found = inputs[at]["test"], inputs[at]["if_missing"], values[at]
        if len(rows) == BLOCK_ROWS:
            for i in range(BLOCK_ROWS):
                found[i] = _input(found[i], test, if_missing)
        else:
            for i in range(len(rows)):
                found[i] = _input(rows[i, columns[at]], test, if_missing)
    for i in range(len(rows)):
        values[len(inputs), i] = np.nan


@inlined
def _input(value: Any, test: int, if_missing: Any) -> Any:
    found = value if test == VALUE else np.float32(test >= 0 and value == np.float32(test))
    return if_missing if np.isnan(value) else found


@inlined
def _add_small(tops: Records, votes: Any, group: Any, values: NDArray[Any], gaps: Any, sums: Floats) -> None:
    """Add the votes of a group of small trees for a whole block."""
    for tree in range(GROUP_TREES):
        top, first = tops[group["splits"][tree] : group["splits"][tree + 1]], group["nodes"][tree]
        add_by_place(
            sums[group["label"][tree]], pass_splits(top, values, gaps), votes[first : first + 2 * len(top) + 1]
        )


@inlined
def _reach(
    nodes: Records, tops: Records, ends: Any, group: Any, values: NDArray[Any], gaps: Any, count: int, stops: Any
) -> None:
    """Fill (GROUP_TREES, n) `stops` with the leaves that `count` rows reach in a group's trees."""
    for tree in range(GROUP_TREES):
        top, places = tops[group["splits"][tree] : group["splits"][tree + 1]], ends[group["nodes"][tree] :]
        if count == BLOCK_ROWS:
            write_stops(pass_splits(top, values, gaps), places, stops[tree])
        else:
            for i in range(count):
                stops[tree, i] = places[0]
    if group["is_deep"] or count < BLOCK_ROWS:
        for i in range(count):
            _walk(nodes, values, np.uint64(i), stops)


@inlined
def _down(nodes: Records, values: NDArray[Any], row: Any, at: Any) -> Any:
    node = nodes[at]
    return np.uint64(node["child"]) + np.uint64(values[node["input"], row] > node["threshold"])


@inlined
def _walk(nodes: Records, values: NDArray[Any], row: Any, stops: NDArray[np.uint32]) -> None:
    """Take a row on to its leaf in each tree. Named variables stay in registers, which an array of them does not."""
    a, b, c, d = np.uint64(stops[0, row]), np.uint64(stops[1, row]), np.uint64(stops[2, row]), np.uint64(stops[3, row])
    e, f, g, h = np.uint64(stops[4, row]), np.uint64(stops[5, row]), np.uint64(stops[6, row]), np.uint64(stops[7, row])
    before, reached = np.uint64(0), np.uint64(1)
    while reached != before:
        before = np.uint64(a + b + c + d + e + f + g + h)
        a, b = _down(nodes, values, row, a), _down(nodes, values, row, b)
        c, d = _down(nodes, values, row, c), _down(nodes, values, row, d)
        e, f = _down(nodes, values, row, e), _down(nodes, values, row, f)
        g, h = _down(nodes, values, row, g), _down(nodes, values, row, h)
        reached = np.uint64(a + b + c + d + e + f + g + h)
    stops[0, row], stops[1, row], stops[2, row], stops[3, row] = a, b, c, d
    stops[4, row], stops[5, row], stops[6, row], stops[7, row] = e, f, g, h


@inlined
def _add(nodes: Records, votes: Records, label: int, leaves: NDArray[np.uint32], sums: Floats) -> None:
    """Add the votes of one tree's `leaves`, which are all for `label` unless that is negative."""
    if label >= 0:
        totals = sums[label]
        for i in range(len(leaves)):
            totals[i] += nodes[leaves[i]]["threshold"]
        return
    for i in range(len(leaves)):
        leaf = nodes[leaves[i]]
        if leaf["label"] >= 0:
            sums[np.uint16(leaf["label"]), i] += leaf["threshold"]
        else:
            first = np.int64(leaf["threshold"])
            for at in range(first, first - leaf["label"]):
                vote = votes[np.uint64(at)]
                sums[vote["label"], i] += vote["value"]


@kernel
def average_up(nodes: Records, weights: Floats, means: Floats) -> None:
    """From the leaves' weights and values, give each split their sum and their weighted mean."""
    for at in range(len(means) - 1, -1, -1):
        child = np.int64(nodes[at]["child"])
        if child != at:
            weights[at] = weights[child] + weights[child + 1]
            share = weights[child] / weights[at] if weights[at] > 0 else 0.5
            means[at] = means[child + 1] + share * (means[child] - means[child + 1])


@kernel
def trace(
    inputs: Records,
    columns: NDArray[np.uint32],
    nodes: Records,
    roots: NDArray[np.int32],
    means: Floats,
    row: Floats,
    values: Floats,
    out: Floats,
) -> None:
    """Add to `out` (columns, 3): how far the column's splits moved the mean, the greatest rise, and where it was.

    `row` is (1, columns), and `values` is (inputs + 1, 1).
    """
    _read(inputs, columns, row, values)
    for root in roots:
        at = np.uint64(root)
        while nodes[at]["child"] != at:
            child = _down(nodes, values, 0, at)
            moved, found = means[child] - means[at], out[columns[nodes[at]["input"]]]
            found[0] += moved
            if moved > found[1]:
                found[1], found[2] = moved, at
            at = child
