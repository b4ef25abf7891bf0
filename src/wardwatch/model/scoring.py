"""The compiled walk from rows to class probabilities. `Tree` checks every index before it gets here."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from wardwatch.jit import inlined, kernel, step
from wardwatch.model.calling import copy, dense, entry, on_stack, strided
from wardwatch.model.network import best
from wardwatch.model.row_blocks import BLOCK_ROWS, copy_block
from wardwatch.model.top_splits import GAP, MAX_SPLITS, SPLIT, pass_splits, write_stops

# Unsigned indices spare each look-up Numba's test for a negative one. A leaf is its own first child, and has an
# infinite threshold, so a walk may run on past its end. `label` is the likeliest class.
NODE = np.dtype(
    [("threshold", np.float64), *((name, np.uint32) for name in ("column", "first_child", "branches", "label"))],
    align=True,
)
FORK = np.dtype([("share", np.float64), ("node", np.uint32)], align=True)
MISSING = -1

_CURSOR = np.dtype([("row", np.int64), ("node", np.uint32), ("turn", np.uint32)], align=True)
_CHUNK = 8 * BLOCK_ROWS
_STRIDE = 3  # levels that a row goes down before it is asked whether it has arrived
_new_cursors, _new_stops = on_stack((_CHUNK,), _CURSOR), on_stack((_CHUNK,), np.uint32)
_new_values, _new_gaps = on_stack((MAX_SPLITS, BLOCK_ROWS)), on_stack((MAX_SPLITS, BLOCK_ROWS), np.uint8)


class Layout(NamedTuple):
    """A tree as the walk reads it."""

    nodes: NDArray[np.void]
    shares: NDArray[np.float64]  # (nodes,) each node's part of its parent's weight
    answers: NDArray[np.float64]  # (nodes, classes)
    top: NDArray[np.void]
    top_nodes: NDArray[np.uint32]
    top_columns: NDArray[np.uint32]  # the column of each of the top splits' inputs


def branch_of(node: Any, value: float) -> int:
    """The branch that a value takes. A category that the node has no branch for is `MISSING`, like NaN."""
    if not np.isnan(node["threshold"]):
        return MISSING if np.isnan(value) else int(value > node["threshold"])
    return int(value) if 0 <= value < node["branches"] and value == int(value) else MISSING


_branch_of = inlined(branch_of)


@cache
def scorer(dtype: np.dtype[Any]) -> Callable[..., bool]:
    """`score` for rows of this type."""
    layout = dense(NODE), dense(np.float64), dense(np.float64, 2), dense(SPLIT), dense(np.uint32), dense(np.uint32)
    batch = strided(dtype), dense(np.int32), dense(FORK), dense(np.float64, 2), dense(np.intp)
    return entry(score, *layout, *batch, types.boolean)


@kernel
def score(
    nodes: NDArray[np.void],
    shares: NDArray[np.float64],
    answers: NDArray[np.float64],
    top: NDArray[np.void],
    top_nodes: NDArray[np.uint32],
    top_columns: NDArray[np.uint32],
    rows: NDArray[Any],
    picks: NDArray[np.int32],
    forks: NDArray[np.void],
    out: NDArray[np.float64],
    found: NDArray[np.intp],
    only_labels: bool,
) -> bool:
    """Fill `out` (n, classes) for the rows in `picks`, or with none for all. Return False at a pick that is no row.

    Unless it is empty, `found` gets each row's leaf, or the first split whose value it lacks. With `only_labels` it
    gets the likeliest class instead, and the one row of `out` serves for sums. The layout comes as loose arrays because
    Numba takes many microseconds to unpack a named tuple.
    """
    tree = Layout(nodes, shares, answers, top, top_nodes, top_columns)
    cursors, stops, total = _new_cursors(rows), _new_stops(rows), len(found) or len(out)
    for start in range(0, total, _CHUNK):
        count, moving = min(_CHUNK, total - start), np.uint64(0)
        swept = 0 if len(picks) else count - count % BLOCK_ROWS
        for turn in range(0, swept, BLOCK_ROWS):
            _pass_top(tree, rows, start + turn, stops[turn:])
        for turn in range(swept, count):
            stops[turn] = 0
            if len(picks) and not 0 <= picks[start + turn] < len(rows):
                return False
        for turn in range(np.uint64(count)):
            cursors[moving]["turn"] = turn
            moving += np.uint64(nodes[stops[turn]]["branches"] > 0)
        for at in range(moving):
            cursor = cursors[at]
            place = start + cursor["turn"]
            cursor["row"], cursor["node"] = picks[place] if len(picks) else place, stops[cursor["turn"]]
        stuck = _descend(nodes, rows, cursors, moving, stops)
        part = found[start : start + count]
        if only_labels:
            for turn in range(np.uint64(count)):
                part[turn] = nodes[stops[turn]]["label"]
        else:
            for turn in range(np.uint64(len(part))):
                part[turn] = stops[turn]
            _answer(answers, stops[:count], out[start:])
        for turn in range(count if stuck else 0):
            if nodes[stops[turn]]["branches"]:
                place = start + turn
                sums = out[0 if only_labels else place]
                _spread(tree, rows, picks[place] if len(picks) else place, stops[turn], forks, sums)
                if only_labels:
                    found[place] = best(sums, 0, len(sums))
    return True


@inlined
def _pass_top(tree: Layout, rows: NDArray[Any], start: int, stops: NDArray[np.uint32]) -> None:
    """Take the block of rows at `start` through the top splits."""
    values, gaps = _new_values(rows), _new_gaps(rows)
    copy_block(rows, start, tree.top_columns, values)
    for at in range(len(tree.top_columns)):
        for i in range(BLOCK_ROWS):
            gaps[at, i] = GAP if np.isnan(values[at, i]) else 0
    write_stops(pass_splits(tree.top, values, gaps), tree.top_nodes, stops)


@inlined
def _descend(nodes: NDArray[np.void], rows: NDArray[Any], cursors: Any, moving: Any, stops: NDArray[np.uint32]) -> bool:
    """Take each cursor to its leaf, or to the first node whose value it lacks. Return whether any lacks one.

    They take turns, so the processor overlaps their reads and has no branch to guess.
    """
    stuck = False
    while moving:
        kept = np.uint64(0)
        for queued in range(moving):
            row, at, turn = np.uint64(cursors[queued]["row"]), cursors[queued]["node"], cursors[queued]["turn"]
            lacks = False
            for _ in range(_STRIDE):
                node = nodes[at]
                branch = _branch_of(node, rows[row, node["column"]])
                if branch == MISSING:
                    lacks = stuck = True
                    break
                at = np.uint32(node["first_child"] + branch)
            cursor = cursors[kept]
            cursor["row"], cursor["node"], cursor["turn"], stops[turn] = row, at, turn, at
            kept += np.uint64((nodes[at]["branches"] > 0) & (not lacks))
        moving = kept
    return stuck


@inlined
def _answer(answers: NDArray[np.float64], stops: NDArray[np.uint32], out: NDArray[np.float64]) -> None:
    if out.shape[1] == 2:  # a loop over so few classes would cost more than the walk
        for turn in range(len(stops)):
            out[turn, 0], out[turn, 1] = answers[stops[turn], 0], answers[stops[turn], 1]
    else:
        for turn in range(len(stops)):
            copy(answers[stops[turn]], out[turn])


@step
def _spread(tree: Layout, rows: NDArray[Any], row: int, start: int, forks: Any, out: NDArray[np.float64]) -> None:
    """Answer for one row from node `start` on, following every branch where a value is missing."""
    for label in range(len(out)):
        out[label] = 0.0
    forks[0]["node"], forks[0]["share"] = start, 1.0
    waiting = np.uint32(1)
    while waiting:
        waiting = np.uint32(waiting - 1)
        at, share = forks[waiting]["node"], forks[waiting]["share"]
        while tree.nodes[at]["branches"]:
            node = tree.nodes[at]
            branch = _branch_of(node, rows[np.uint64(row), node["column"]])
            if branch == MISSING:
                branch = node["branches"] - 1
                for child in range(node["first_child"], node["first_child"] + branch):
                    forks[waiting]["node"], forks[waiting]["share"] = child, share * tree.shares[child]
                    waiting = np.uint32(waiting + 1)
                share *= tree.shares[node["first_child"] + branch]
            at = np.uint32(node["first_child"] + branch)
        for label in range(len(out)):
            out[label] += share * tree.answers[at, label]
