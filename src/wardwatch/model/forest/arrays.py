"""A fitted random forest or boosted ensemble as flat arrays, and the checks that they are one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wardwatch.jit import read_only
from wardwatch.model.tree import LEAF

SHARES, SOFTMAX = 0, 1
MAX_COLUMNS = MAX_CLASSES = 2**15 - 1
ARRAYS = {
    "sizes": np.int32,
    "column": np.int16,
    "threshold": np.float64,
    "nominal": np.uint8,
    "missing": np.uint8,
    "weight": np.float32,
    "votes": np.int16,
    "label": np.int16,
    "value": np.float32,
    "base": np.float64,
    "link": np.uint8,
}


@dataclass(frozen=True, eq=False)
class ForestArrays:
    """Binary trees whose leaves add up. Arrays that are no such model raise ValueError.

    Shape. The trees lie one after another, each with `sizes` nodes in breadth-first order. A node whose `column` is
    LEAF is a leaf. Any other is a split with two children, at `first_child` and the node after it. The arrays of
    splits and of leaves list only those, in the nodes' order; `rank` gives a node's place in them.

    Tests. A split reads its column's value x as a float64. NaN takes the branch `missing`: 0 is the first, 1 the
    second. Otherwise a numeric split takes the first branch if x <= `threshold`, and a `nominal` one takes the first
    if x != `threshold`, which is a category's number. Infinities compare as they are. A threshold may be +inf.

    Sums. A leaf has `votes` votes, at least one, which begin at `first_vote`. Each adds its `value` to the sum of the
    class numbered `label`. A row's sums start at `base`, and take the votes of the leaf that it reaches in each tree.

    Link. With SHARES (a random forest), the probabilities are the sums divided by their total. With SOFTMAX
    (boosting), they are exp(sum) divided by the total of those. Two boosted classes are no special case: the first
    simply gets no votes. There, a class that no training row had has a `base` of -1e30.
    """

    classes: tuple[str, ...]
    sizes: NDArray[np.int32]  # (trees,)
    column: NDArray[np.int16]  # (nodes,) the column tested, or LEAF
    threshold: NDArray[np.float64]  # (splits,)
    nominal: NDArray[np.uint8]  # (splits,) 0 or 1
    missing: NDArray[np.uint8]  # (splits,) 0 or 1
    weight: NDArray[np.float32]  # (leaves,) the training weight that reached it. Only the reasons read this
    votes: NDArray[np.int16]  # (leaves,)
    label: NDArray[np.int16]  # (all votes,) rising within a leaf
    value: NDArray[np.float32]  # (all votes,)
    base: NDArray[np.float64]  # (classes,)
    link: NDArray[np.uint8]  # (1,) SHARES or SOFTMAX

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", tuple(self.classes))
        if max(len(self.classes), int(np.max(self.column, initial=0)) + 1) > MAX_COLUMNS:
            raise ValueError(f"a forest has at most {MAX_COLUMNS:,} columns, and as many classes")
        for name, dtype in ARRAYS.items():
            object.__setattr__(self, name, read_only(np.array(getattr(self, name), dtype, order="C")))
        self._check_trees()
        self._check_splits()
        self._check_votes()

    @property
    def n_trees(self) -> int:
        return len(self.sizes)

    @property
    def n_nodes(self) -> int:
        return len(self.column)

    @property
    def n_leaves(self) -> int:
        return len(self.votes)

    @cached_property
    def is_boosted(self) -> bool:
        return bool(self.link[0] == SOFTMAX)

    @cached_property
    def used_columns(self) -> tuple[int, ...]:
        """The columns that some split tests, in rising order."""
        return tuple(np.flatnonzero(np.bincount(self.split_columns)).tolist())

    @cached_property
    def split_columns(self) -> NDArray[np.int16]:
        """(splits,)"""
        return self.column.compress(self.column != LEAF)

    @property
    def roots(self) -> NDArray[np.int32]:
        """(trees,) each tree's first node."""
        return np.cumsum(self.sizes, dtype=np.int32) - self.sizes

    @property
    def rank(self) -> NDArray[np.int32]:
        """(nodes,) a split's place among all splits, and a leaf's among all leaves."""
        splits = np.cumsum(self.column != LEAF, dtype=np.int32)
        return np.where(self.column != LEAF, splits - 1, np.arange(self.n_nodes, dtype=np.int32) - splits)

    @property
    def first_child(self) -> NDArray[np.int32]:
        """(splits,) counted over the nodes of all trees."""
        tree = np.repeat(np.arange(self.n_trees, dtype=np.int32), self.sizes // 2)
        return 2 * np.arange(len(tree), dtype=np.int32) + tree + 1

    @property
    def first_vote(self) -> NDArray[np.int32]:
        """(leaves,) where a leaf's votes begin in `label` and `value`."""
        return np.cumsum(self.votes, dtype=np.int32) - self.votes

    def _check_trees(self) -> None:
        if any(getattr(self, name).ndim != 1 for name in ARRAYS):
            raise ValueError("an array of a forest is not flat")
        if not self.n_trees or self.sizes.min() < 1 or self.sizes.sum(dtype=np.int64) != self.n_nodes:
            raise ValueError("the trees' sizes do not add up to the nodes")
        splits = self.column != LEAF
        if self.column.min() < LEAF or np.any(
            2 * np.add.reduceat(splits, self.roots, dtype=np.int32) + 1 != self.sizes
        ):
            raise ValueError("a split has no column, or a tree's branches do not add up to its nodes")
        # Each node but a root now has one parent, in its own tree. If parents come first, there is no cycle.
        if np.any(self.first_child <= np.flatnonzero(splits)):
            raise ValueError("a node cannot be reached from its root")

    def _check_splits(self) -> None:
        if not len(self.split_columns) == len(self.threshold) == len(self.nominal) == len(self.missing):
            raise ValueError("the tests do not fit the splits")
        if not np.all(self.threshold > -np.inf) or np.any((self.nominal | self.missing) > 1):
            raise ValueError("a split has an impossible test")
        categories = self.threshold[self.nominal == 1]
        if np.any((categories < 0) | (categories >= 2**24) | (categories != np.floor(categories))):
            raise ValueError("a split tests for something that is no category")

    def _check_votes(self) -> None:
        if len(set(self.classes)) != len(self.classes) or len(self.base) != len(self.classes):
            raise ValueError("two classes have the same name, or the base does not fit the classes")
        if self.link.tolist() not in ([SHARES], [SOFTMAX]):
            raise ValueError("there is no such link")
        if not len(self.weight) == len(self.votes) == self.n_nodes - len(self.threshold):
            raise ValueError("the weights or votes do not fit the leaves")
        if self.votes.min() < 1 or not self.votes.sum(dtype=np.int64) == len(self.label) == len(self.value):
            raise ValueError("a leaf has no vote, or the votes do not add up")
        rises = np.append(True, self.label[1:] > self.label[:-1])
        rises[self.first_vote] = True
        if self.label.min() < 0 or self.label.max() >= len(self.classes) or not rises.all():
            raise ValueError("a leaf votes for no class, or for classes out of order")
        if not all(np.all(np.abs(part) <= 1e30) for part in (self.weight, self.value, self.base)):
            raise ValueError("a weight, vote or base is too great or not a number")
        if self.weight.min() < 0 or (not self.is_boosted and (self.value.min() <= 0 or self.base.min() < 0)):
            raise ValueError("a weight is negative, or a share is not positive")
