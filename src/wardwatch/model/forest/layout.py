"""From a forest's stored arrays to the records that its walks read."""

import numpy as np
from numpy.typing import NDArray

from wardwatch.jit import read_only
from wardwatch.model.forest.arrays import ForestArrays
from wardwatch.model.forest.scoring import (
    FEW_NODES,
    GROUP,
    GROUP_TREES,
    INPUT,
    NODE,
    PRESENCE,
    VALUE,
    VOTE,
    Layout,
    average_up,
)
from wardwatch.model.top_splits import LEAST_SHARE, MAX_SPLITS, TopSplits, heaviest, top_splits_of
from wardwatch.model.tree import LEAF


def layout_of(forest: ForestArrays) -> Layout:
    inputs, read, is_value = inputs_of(forest)
    splits, leaves = np.flatnonzero(forest.column != LEAF), np.flatnonzero(forest.column == LEAF)
    nodes = np.zeros(forest.n_nodes + 1, NODE)
    nodes["child"], nodes["input"] = np.arange(len(nodes), dtype=np.uint32), len(inputs)
    nodes["child"][splits], nodes["input"][splits] = forest.first_child, read
    nodes["threshold"][splits] = np.where(is_value, forest.threshold, 0.5)
    first, is_single = forest.first_vote, forest.votes == 1
    nodes["threshold"][leaves] = np.where(is_single, forest.value[first], first)
    nodes["label"][leaves] = np.where(is_single, forest.label[first], -forest.votes)
    votes = np.empty(len(forest.label), VOTE)
    votes["value"], votes["label"] = forest.value, forest.label
    tops = _top_splits(forest, read_only(nodes))
    ends = np.append(tops.nodes, np.uint32(forest.n_nodes))  # a spare tree is just the last leaf
    end_votes = np.where(nodes["child"][ends] == ends, nodes["threshold"][ends], 0).astype(np.float32)
    parts = inputs, inputs["column"].copy(), nodes, votes, tops.splits, ends, end_votes, _groups(forest, tops)
    return Layout(*map(read_only, parts))


def inputs_of(forest: ForestArrays) -> tuple[NDArray[np.void], NDArray[np.int32], NDArray[np.bool_]]:
    """The distinct inputs; which of them each split reads; and whether that is its column's value, not 0 or 1."""
    is_nominal = forest.nominal == 1
    is_value = ~is_nominal & (forest.threshold < np.inf)
    # Numeric splits are few in kind and may be millions, so they are counted and not sorted.
    kinds = forest.split_columns.astype(np.int32) * 4 + (is_value * np.uint8(2) + forest.missing)
    is_used = np.bincount(kinds[~is_nominal], minlength=kinds.max(initial=0) + 1) > 0
    numeric, read = np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[kinds]
    keys = kinds[is_nominal].astype(np.int64) << 32 | forest.threshold[is_nominal].astype(np.int64)
    nominal, places = np.unique(keys, return_inverse=True)
    read[is_nominal] = len(numeric) + places
    found = np.concatenate((numeric, nominal >> 32))
    inputs = np.empty(len(found), INPUT)
    inputs["column"], inputs["if_missing"] = found // 4, np.where(found & 1, np.inf, -np.inf)
    inputs["test"] = np.concatenate((np.where(numeric & 2, VALUE, PRESENCE), nominal & 0xFFFFFFFF))
    return inputs, read, is_value


def _top_splits(forest: ForestArrays, nodes: NDArray[np.void]) -> TopSplits:
    weights, is_split = np.zeros(forest.n_nodes), forest.column != LEAF
    weights[~is_split] = forest.weight
    average_up(nodes, weights, np.zeros(forest.n_nodes))
    # A tree of few splits has them all at the top, so that no row has to walk.
    least = LEAST_SHARE * weights[forest.roots] * (forest.sizes // 2 > MAX_SPLITS)
    busy = np.flatnonzero(is_split & (weights >= np.repeat(least, forest.sizes)))
    chosen = heaviest(forest.roots, busy, nodes["child"], weights)
    return top_splits_of(forest.roots, chosen, *(nodes[name][chosen] for name in ("child", "input", "threshold")))


def _groups(forest: ForestArrays, tops: TopSplits) -> NDArray[np.void]:
    groups = np.empty(-(-forest.n_trees // GROUP_TREES), GROUP)
    trees = (GROUP_TREES * np.arange(len(groups))[:, None] + np.arange(GROUP_TREES + 1)).clip(max=forest.n_trees)
    groups["splits"], groups["nodes"] = tops.starts[trees], (2 * tops.starts[trees] + trees)[:, :-1]
    groups["is_deep"] = np.append(np.diff(tops.starts) < forest.sizes // 2, False)[trees[:, :-1]].any(axis=1)
    firsts = forest.first_vote[np.cumsum(forest.sizes // 2 + 1) - (forest.sizes // 2 + 1)]
    least, greatest = np.minimum.reduceat(forest.label, firsts), np.maximum.reduceat(forest.label, firsts)
    groups["label"] = np.append(np.where(least == greatest, least, -1), 0)[trees[:, :-1]]
    is_small = np.append((least == greatest) & (forest.sizes <= FEW_NODES), True)
    groups["is_small"] = is_small[trees[:, :-1]].all(axis=1) & ~groups["is_deep"]
    return groups
