"""From scikit-learn's and XGBoost's trees to a Forest that gives their answers."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.learn.forest.inputs import LARGEST, Inputs
from wardwatch.model.forest import Forest
from wardwatch.model.forest.arrays import ARRAYS
from wardwatch.model.top_splits import rounded_down
from wardwatch.model.tree import LEAF

Arrays = dict[str, NDArray[Any]]
"""One tree's part of a Forest's arrays."""

_LARGEST = np.float32(LARGEST)


class _Nodes(NamedTuple):
    """A tree in its library's order, with the root first."""

    left: NDArray[Any]  # negative at a leaf
    right: NDArray[Any]
    input: NDArray[Any]
    last_left: NDArray[np.float32]  # the greatest float32 that goes left
    missing_left: NDArray[Any]
    weight: NDArray[Any]


def from_sklearn(estimator: Any, inputs: Inputs, seen: NDArray[Any]) -> Arrays:
    """One tree of a random forest. `seen` are the numbers of the classes that it was given."""
    tree = estimator.tree_
    tests = tree.feature, rounded_down(tree.threshold), tree.missing_go_to_left
    arrays, leaves = _ordered(
        _Nodes(tree.children_left, tree.children_right, *tests, tree.weighted_n_node_samples), inputs
    )
    shares = tree.value[leaves, 0].astype(np.float32)
    leaf, label = np.nonzero(shares)
    return _typed(arrays, votes=np.bincount(leaf), label=seen[label], value=shares[leaf, label])


def from_xgboost(classifier: Any, inputs: Inputs, seen: NDArray[Any]) -> tuple[NDArray[np.float64], Iterator[Arrays]]:
    """The sums that the `seen` classes start from, and the trees round by round."""
    learner = json.loads(classifier.get_booster().save_raw("json"))["learner"]
    base = np.atleast_1d(json.loads(learner["learner_model_param"]["base_score"]))
    model = learner["gradient_booster"]["model"]
    if len(seen) == 2:  # one tree a round, for the second class, which starts from a probability
        base, seen = np.array([0, np.log(base[0] / (1 - base[0]))]), seen[1:]
    pairs = zip(model["trees"], model["tree_info"], strict=True)
    return base, (_boosted(tree, inputs, seen[label]) for tree, label in pairs)


def from_histograms(classifier: Any, inputs: Inputs, seen: NDArray[Any]) -> tuple[NDArray[Any], Iterator[Arrays]]:
    """As `from_xgboost`, for scikit-learn's boosting, which has no public way to its trees."""
    base = classifier._baseline_prediction.ravel()
    if len(seen) == 2:
        base, seen = np.append(0, base), seen[1:]

    def converted(tree: NDArray[np.void], label: int) -> Arrays:
        left = np.where(tree["is_leaf"], -1, tree["left"].astype(np.intp))
        tests = tree["feature_idx"], rounded_down(tree["num_threshold"]), tree["missing_go_to_left"]
        return _one_vote_each(_Nodes(left, tree["right"], *tests, tree["count"]), tree["value"], inputs, label)

    rounds = classifier._predictors
    return base, (converted(tree.nodes, label) for trees in rounds for tree, label in zip(trees, seen, strict=True))


def joined(trees: Sequence[Arrays], classes: Sequence[str], base: NDArray[np.float64], link: int) -> Forest:
    arrays = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
    return Forest(tuple(classes), base=base, link=np.array([link], np.uint8), **arrays)


def _boosted(tree: dict[str, Any], inputs: Inputs, label: int) -> Arrays:
    conditions = np.array(tree["split_conditions"], np.float32)  # at a leaf, its value
    left, right, read = (np.array(tree[name]) for name in ("left_children", "right_children", "split_indices"))
    last_left = np.nextafter(conditions, np.float32(-np.inf))  # XGBoost's test is `<`
    nodes = _Nodes(left, right, read, last_left, np.array(tree["default_left"]), np.array(tree["sum_hessian"]))
    return _one_vote_each(nodes, conditions, inputs, label)


def _one_vote_each(nodes: _Nodes, values: NDArray[Any], inputs: Inputs, label: int) -> Arrays:
    arrays, leaves = _ordered(nodes, inputs)
    return _typed(arrays, votes=np.ones(len(leaves)), label=np.full(len(leaves), label), value=values[leaves])


def _ordered(nodes: _Nodes, inputs: Inputs) -> tuple[Arrays, NDArray[np.intp]]:
    """The shape and the tests, breadth first; and the library's numbers of the leaves in that order."""
    # Such a split sends only missing values left. Turned round, it sends every number to the first branch.
    is_turned = nodes.last_left < -_LARGEST
    children = np.column_stack((nodes.left, nodes.right))
    children[is_turned] = children[is_turned, ::-1]
    levels = [np.zeros(1, np.intp)]
    while len(parents := levels[-1][nodes.left[levels[-1]] >= 0]):
        levels.append(children[parents].ravel())
    order = np.concatenate(levels)
    is_split = nodes.left[order] >= 0
    splits, leaves = order[is_split], order[~is_split]
    column, category = np.full(len(order), LEAF), inputs.categories[nodes.input[splits]]
    column[is_split], is_nominal = inputs.origins[nodes.input[splits]], category >= 0
    threshold = _widened(np.where(is_turned[splits], _LARGEST, nodes.last_left[splits]))
    return {
        "sizes": np.array([len(order)]),
        "column": column,
        "threshold": np.where(is_nominal, category, threshold),
        "nominal": is_nominal,
        "missing": ~is_nominal & ((nodes.missing_left[splits] != 0) == is_turned[splits]),
        "weight": nodes.weight[leaves],
    }, leaves


def _widened(last: NDArray[np.float32]) -> NDArray[np.float64]:
    """The greatest float64 whose input is at most `last`. The libraries round a value before they compare it."""
    bounded = np.minimum(last, _LARGEST)
    middle = (bounded.astype(np.float64) + np.nextafter(bounded, np.float32(np.inf))) / 2
    widened = np.where(middle.astype(np.float32) <= bounded, middle, np.nextafter(middle, -np.inf))
    return np.where(last >= _LARGEST, np.inf, widened)


def _typed(arrays: Arrays, **votes: NDArray[Any]) -> Arrays:
    return {name: array.astype(ARRAYS[name]) for name, array in (arrays | votes).items()}
