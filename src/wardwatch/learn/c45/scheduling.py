"""Growing on several threads, with the same tree as on one.

The threads share out the columns of a large node. A smaller node is copied, and one thread grows its whole subtree.
Either way each sum is made by one thread, in the same order.
"""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wardwatch.learn.c45.counting import Bins, new_bins
from wardwatch.learn.c45.growing import NEVER, Growth, new_growth, offer, partition, settle, split
from wardwatch.learn.c45.records import Floats, Records, apart
from wardwatch.learn.c45.sorting import Columns, sort_columns
from wardwatch.learn.c45.splits import Search, another_search, new_search
from wardwatch.learn.c45.threads import Team, finish, threads_for

# A node's size is its cases times the table's columns.
LEAST_SHARED, LEAST_COPIED = 400_000, 10_000


def grow(
    given: Callable[[int], Floats],
    categories: NDArray[np.int64],
    cases: Records,
    classes: int,
    min_leaf: float,
    min_gap: float,
    rising: bool,
) -> Records:
    """Return the nodes, with parents before children and siblings together.

    Case `i` is row `i` of each column that is given. The cases are overwritten.
    """
    with Team(threads_for(len(cases) * len(categories))) as team:
        columns, entries = sort_columns(given, len(cases), categories, classes, team)
        search = new_search(columns, classes, cases["weight"].sum(), min_leaf, min_gap, rising)
        grower = _Grower(new_growth(columns, cases, entries, np.full(len(categories), NEVER)), search, columns)
        del entries
        return grower.grow_alone() if team.size == 1 else grower.grow_with(team)


class _Grower:
    def __init__(self, growth: Growth, search: Search, columns: Columns) -> None:
        self._growth, self._search, self._columns = growth, search, columns
        self._bins, self._progress = new_bins(columns, len(search.counts)), growth.progress[0]

    def grow_alone(self) -> Records:
        self._settle(0)
        return _copy(self._growth.nodes[: self._progress["nodes"]])  # a view would keep the unused room

    def grow_with(self, team: Team) -> Records:
        search, columns = self._search, self._columns
        scratch = [(search, self._bins)] + [
            (another_search(search)._replace(offers=search.offers), new_bins(columns, len(search.counts)))
            for _ in range(1, team.size)
        ]
        # A small table must still come apart into enough subtrees to keep every thread busy.
        least_shared = min(LEAST_SHARED, len(self._growth.cases) * len(columns.places) // (2 * team.size))
        subtrees: dict[int, Records] = {}
        away: dict[int, tuple[Future[Records], _Grower]] = {}
        while height := int(self._progress["height"]):
            at = int(self._growth.stack[height - 1])
            cells = (self._growth.nodes["stop"][at] - self._growth.nodes["start"][at]) * len(columns.places)
            for root in [root for root, (future, _) in away.items() if future.done()]:
                subtrees[root] = away.pop(root)[0].result()
            if cells >= least_shared:
                self._split_with(team, scratch)
            elif cells >= LEAST_COPIED and len(away) < 2 * (team.size - 1):
                other = self._take_top()
                away[at] = team.submit(other.grow_alone), other
            else:
                self._settle(height - 1)
        for root, (future, other) in reversed(away.items()):
            subtrees[root] = finish(future, other.grow_alone)
        return _grafted(self._growth.nodes[: self._progress["nodes"]], subtrees)

    def _settle(self, floor: int) -> None:
        while self._progress["height"] > floor:
            self._make_room()
            settle(self._growth, self._search, self._columns, self._bins, floor)

    def _split_with(self, team: Team, scratch: list[tuple[Search, Bins]]) -> None:
        self._make_room()
        growth, columns = self._growth, self._columns
        parts = [
            growth._replace(share=share, shares=team.size, heads=apart(len(growth.heads), np.uint64))
            for share in range(team.size)
        ]
        team.share_out(lambda share: offer(parts[share], scratch[share][0], columns, scratch[share][1]))
        if split(growth, self._search, columns):
            team.share_out(lambda share: partition(parts[share], columns))

    def _take_top(self) -> "_Grower":
        """Take the top node off the stack, as the root of a tree of its own."""
        growth, height = self._growth, self._progress["height"]
        node = growth.nodes[growth.stack[height - 1]]
        own = slice(node["start"], node["stop"])
        entries = growth.entries.reshape(-1, len(growth.cases))[:, own]
        spent = np.where(height < growth.spent, NEVER, 0)
        self._progress["height"] -= 1
        copied = new_growth(self._columns, _copy(growth.cases[own]), _copy(entries), spent)
        return _Grower(copied, another_search(self._search), self._columns)

    def _make_room(self) -> None:
        growth, progress = self._growth, self._progress
        if (nodes := progress["nodes"] + len(growth.heads)) > len(growth.nodes):
            growth = growth._replace(nodes=_copy(growth.nodes, 2 * nodes), stack=_copy(growth.stack, 2 * nodes))
        if progress["room"] > len(growth.cases):
            size, entries = progress["room"] + len(growth.moves) // 2, growth.entries.reshape(-1, len(growth.cases))
            growth = growth._replace(cases=_copy(growth.cases, size), entries=_copy(entries, size).ravel())
        self._growth = growth


def _copy(array: NDArray[Any], size: int | None = None) -> NDArray[Any]:
    """With the last axis enlarged to `size`. It goes as bytes, because NumPy copies records field by field."""
    copy = np.empty((*array.shape[:-1], size or array.shape[-1]), array.dtype)
    copy[..., : array.shape[-1]].view(np.uint8)[:] = array.view(np.uint8)
    return copy


def _grafted(trunk: Records, subtrees: dict[int, Records]) -> Records:
    """The trunk, with each subtree's root in its place and the other nodes behind."""
    end = len(trunk)
    for root, nodes in subtrees.items():
        nodes["first_child"] += end - 1
        trunk[root] = nodes[0]
        end += len(nodes) - 1
    return np.concatenate([trunk, *(nodes[1:] for nodes in subtrees.values())], dtype=trunk.dtype)
