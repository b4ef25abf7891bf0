"""From the nodes that are worked on to a tree, and back so that a tree can be pruned on more rows than it grew on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wardwatch.learn.c45.pruning import prune
from wardwatch.learn.c45.records import NODE, Floats, Records
from wardwatch.model.tree import LEAF, Tree

CONFIDENCE = 0.25


def tree_of(nodes: Records, counts: Floats, classes: tuple[str, ...]) -> Tree:
    """The nodes that pruning left, in breadth-first order."""
    first_child, branches = nodes["first_child"].tolist(), nodes["branches"].tolist()
    order = [0]
    for at in order:
        order.extend(range(first_child[at], first_child[at] + branches[at]))
    kept = nodes[order]
    splits = kept["branches"] > 0
    column, threshold = np.where(splits, kept["column"], LEAF), np.where(splits, kept["threshold"], 0.0)
    return Tree(classes, column, threshold, kept["branches"], counts[order])


def pruned_on(
    tree: Tree,
    rows: NDArray[Any],
    columns: Sequence[int],
    cases: Records,
    fill: Sequence[float] | None,
    confidence: float = CONFIDENCE,
) -> Tree:
    """A tree pruned on `cases`, and with their counts. They must include the rows that it grew on.

    Its column `i` is at `columns[i]` of `rows`, and has `fill[i]` in the place of a value that is not finite.
    """
    nodes = np.zeros(tree.n_nodes, NODE)
    nodes["column"], nodes["threshold"] = tree.with_columns(columns).column, tree.threshold
    nodes["first_child"], nodes["branches"] = 1 + np.cumsum(tree.branches) - tree.branches, tree.branches
    nodes["errors"] = tree.counts.sum(axis=1) - tree.counts.max(axis=1)
    fills, back = np.full(rows.shape[1], np.nan), np.zeros(rows.shape[1], np.int32)
    fills[list(columns)], back[list(columns)] = np.nan if fill is None else fill, range(len(columns))
    counts = prune(rows, cases, nodes, len(tree.classes), confidence, True, fills)
    return tree_of(nodes, counts, tree.classes).with_columns(back)
