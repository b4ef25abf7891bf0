"""A fitted decision tree as flat arrays: its probabilities and the reasons for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wardwatch.jit import read_only
from wardwatch.model.checks import check_picks, check_rows, check_width
from wardwatch.model.scoring import FORK, MISSING, NODE, Layout, branch_of, scorer
from wardwatch.model.top_splits import LEAST_SHARE, heaviest, top_splits_of

LEAF = -1
ARRAYS = {"column": np.int32, "threshold": np.float64, "branches": np.int32, "counts": np.float64}
_NO_PICKS, _NO_STOPS = np.empty(0, np.int32), np.empty(0, np.intp)


class Condition(NamedTuple):
    """One test that a row passed. For `==` the threshold is a category's number."""

    column: int
    operator: Literal["<=", ">", "<", ">=", "=="]
    threshold: float
    observed: float = float("nan")  # NaN where the value is missing


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in breadth-first order, so `branches` alone gives the shape. Arrays that are no tree raise ValueError.

    A numeric split has two branches, `<=` and `>`. A nominal split has a NaN threshold and a branch for each
    category, which rows give as 0, 1, 2 and so on.

    >>> tree = Tree(("benign", "scan"), [0, -1, -1], [20, 0, 0], [2, 0, 0], [[9, 3], [9, 0], [0, 3]])
    >>> tree.probabilities(np.array([[64.0], [np.nan]])).tolist()
    [[0.0, 1.0], [0.75, 0.25]]
    """

    classes: tuple[str, ...]
    column: NDArray[np.int32]  # (nodes,) the column tested, or LEAF
    threshold: NDArray[np.float64]  # (nodes,)
    branches: NDArray[np.int32]  # (nodes,) 0 at a leaf
    counts: NDArray[np.float64]  # (nodes, classes) the training weight that reached each node

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", tuple(self.classes))
        for name, dtype in ARRAYS.items():
            object.__setattr__(self, name, read_only(np.array(getattr(self, name), dtype, order="C")))
        self._check_shape()
        self._check_counts()

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, (self.classes, *(getattr(self, name) for name in ARRAYS))

    @property
    def n_nodes(self) -> int:
        return len(self.column)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.branches == 0))

    @cached_property
    def used_columns(self) -> tuple[int, ...]:
        """The columns that some node tests, in rising order."""
        return tuple(sorted(set(self.column.tolist()) - {LEAF}))

    @cached_property
    def depth(self) -> int:
        depth, node = 0, self.n_nodes - 1  # in breadth-first order, none is deeper than the last
        while node:
            depth, node = depth + 1, self._parent[node]
        return depth

    @property
    def answers(self) -> NDArray[np.float64]:
        """(nodes, classes) probabilities. A leaf that no training row reached has its parent's."""
        return self.layout.answers

    @property
    def positions(self) -> NDArray[np.float64]:
        """(nodes,) the leaves, spread evenly from 0 to 1. A leaf that no training row reached has its parent's."""
        numbers = np.maximum(np.cumsum(self.branches == 0) - 1, 0)
        return np.asarray(numbers[self._speaker] / max(self.n_leaves - 1, 1))

    def children(self, node: int) -> range:
        first = int(self._first_child[node])
        return range(first, first + int(self.branches[node]))

    def condition(self, node: int, branch: int) -> Condition:
        """The test that leads from a node down one of its branches."""
        column, threshold = int(self.column[node]), float(self.threshold[node])
        if np.isnan(threshold):
            return Condition(column, "==", float(branch))
        return Condition(column, ">" if branch else "<=", threshold)

    def probabilities(self, rows: NDArray[Any], picks: NDArray[np.int32] | None = None) -> NDArray[np.float64]:
        """(n, classes) for float32 or float64 `rows`, or for those numbered in `picks`. NaN is a missing value."""
        check_rows(rows, self.used_columns)
        if picks is not None:
            check_picks(picks)
        out = np.empty((len(rows if picks is None else picks), len(self.classes)))
        picks = _NO_PICKS if picks is None else np.ascontiguousarray(picks)
        if not scorer(rows.dtype)(*self.layout, rows, picks, np.empty(self._most_forks, FORK), out, _NO_STOPS, False):
            raise IndexError(f"a pick is not among the {len(rows)} rows")
        return out

    def reach(self, rows: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """The `probabilities`, and (n,) each row's leaf, or the first split whose value it lacks."""
        check_rows(rows, self.used_columns)
        out, stops = np.empty((len(rows), len(self.classes))), np.empty(len(rows), np.intp)
        scorer(rows.dtype)(*self.layout, rows, _NO_PICKS, np.empty(self._most_forks, FORK), out, stops, False)
        return out, stops

    def likeliest(self, rows: NDArray[Any]) -> NDArray[np.intp]:
        """(n,) the position of each row's greatest probability, the first on ties."""
        check_rows(rows, self.used_columns)
        labels, sums = np.empty(len(rows), np.intp), np.empty((min(len(rows), 1), len(self.classes)))
        scorer(rows.dtype)(*self.layout, rows, _NO_PICKS, np.empty(self._most_forks, FORK), sums, labels, True)
        return labels

    def path(self, row: NDArray[Any]) -> list[Condition]:
        """The tightest tests on a row's way to its leaf, by the heaviest branch where a value is missing."""
        check_width(len(row), self.used_columns)
        nodes, shares = self.layout.nodes, self.layout.shares
        passed, at = [], 0
        while children := self.children(at):
            value = float(row[self.column[at]])
            branch = branch_of(nodes[at], value)
            if branch == MISSING:
                branch, value = int(shares[children.start : children.stop].argmax()), float("nan")
            passed.append(self.condition(at, branch)._replace(observed=value))
            at = children[branch]
        return tightest(passed)

    def ceilings(self, start: NDArray[Any], is_calm: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Lower `start` until each complete row that exceeds it in no column ends at a leaf that `is_calm`."""
        ceilings = np.array(start, np.float64)
        waiting = [(0, [(-np.inf, 0)])]  # a node, and the lower bounds on the way to it, each with its column
        while waiting:
            node, bounds = waiting.pop()
            if not self.branches[node] and not is_calm[node] and all(low < ceilings[at] for low, at in bounds):
                low, at = max(bounds)
                ceilings[at] = low
            for branch, child in reversed(list(enumerate(self.children(node)))):
                at, operator, low, _ = self.condition(node, branch)
                waiting.append((child, [*bounds, (low, at)] if operator == ">" else bounds))
        return ceilings

    def with_columns(self, columns: Sequence[int] | ArrayLike) -> "Tree":
        """The same tree for rows that hold its column `i` at `columns[i]`."""
        positions = np.asarray(columns, np.int32)
        check_width(len(positions), self.used_columns)
        column = self.column.copy()
        column[self.branches > 0] = positions[column[self.branches > 0]]
        return replace(self, column=column)

    @cached_property
    def _first_child(self) -> NDArray[np.int64]:
        return 1 + np.cumsum(self.branches, dtype=np.int64) - self.branches

    @cached_property
    def _parent(self) -> NDArray[np.int64]:
        """The root counts as its own parent."""
        return np.concatenate(([0], np.repeat(np.arange(self.n_nodes), self.branches)))

    @property
    def _speaker(self) -> NDArray[np.int64]:
        return np.where(self.counts.any(axis=1), np.arange(self.n_nodes), self._parent)

    @cached_property
    def _most_forks(self) -> int:
        """How many branches a row with missing values may have left to follow."""
        return min(self.n_nodes, 1 + self.depth * int(self.branches.max()))

    @cached_property
    def layout(self) -> Layout:
        weights, is_leaf, root = self.counts.sum(axis=1), self.branches == 0, np.zeros(1, np.int64)
        answers = (self.counts / np.where(weights > 0, weights, 1)[:, None])[self._speaker]
        nodes = np.zeros(self.n_nodes, NODE)
        nodes["threshold"] = np.where(is_leaf, np.inf, self.threshold)
        nodes["column"] = np.where(is_leaf, self.column[self._parent], self.column).clip(0)
        nodes["first_child"] = np.where(is_leaf, np.arange(self.n_nodes), self._first_child)
        nodes["branches"], nodes["label"] = self.branches, answers.argmax(axis=1)
        busy = np.flatnonzero(~is_leaf & ~np.isnan(self.threshold) & (weights >= LEAST_SHARE * weights[0]))
        chosen = heaviest(root, busy, self._first_child, weights)
        columns, inputs = np.unique(nodes["column"][chosen], return_inverse=True)
        top = top_splits_of(root, chosen, self._first_child[chosen], inputs, self.threshold[chosen])
        return Layout(*map(read_only, (nodes, weights / weights[self._parent], answers, *top[:2], columns)))

    def _check_shape(self) -> None:
        if self.column.ndim != 1 or not self.column.shape == self.threshold.shape == self.branches.shape:
            raise ValueError("the arrays of a tree differ in length")
        splits = self.branches != 0
        if np.any(np.where(splits, self.column < 0, self.column != LEAF)):
            raise ValueError("a split has no column, or a leaf has one")
        if np.any(splits & np.where(np.isnan(self.threshold), self.branches < 2, self.branches != 2)):
            raise ValueError("a split has the wrong number of branches")
        if self.branches.sum(dtype=np.int64) != self.n_nodes - 1:
            raise ValueError("the branches do not add up to the nodes")
        # Each node but the root now has one parent. If parents come first, there is no cycle.
        if np.any(self._parent[1:] >= np.arange(1, self.n_nodes)):
            raise ValueError("a node cannot be reached from the root")

    def _check_counts(self) -> None:
        if len(set(self.classes)) != len(self.classes):
            raise ValueError("two classes have the same name")
        if self.counts.shape != (self.n_nodes, len(self.classes)):
            raise ValueError("the counts do not fit the nodes and classes")
        if not np.all((self.counts >= 0) & (self.counts < 1e200)):
            raise ValueError("a count is negative, too great or not a number")
        weights, splits = self.counts.sum(axis=1), self.branches > 0
        if weights[0] == 0 or np.any(weights[splits] == 0):
            raise ValueError("the root or a split has no weight")
        below = np.bincount(self._parent[1:], weights[1:], self.n_nodes)
        if np.any(np.abs(below - weights)[splits] > 1e-6 * weights[splits]):
            raise ValueError("a split's weight is not the sum of its branches' weights")


def tightest(conditions: Iterable[Condition]) -> list[Condition]:
    """Keep each column's tightest bounds, the lower first, with the columns in order of first mention."""
    columns: dict[int, dict[str, Condition]] = {}
    for new in conditions:
        bounds = columns.setdefault(new.column, {})
        tighter = max if new.operator == ">" else min
        bounds[new.operator] = tighter(bounds.get(new.operator, new), new, key=lambda bound: bound.threshold)
    return [bounds[operator] for bounds in columns.values() for operator in (">", "<=", "==") if operator in bounds]
