"""Fitting a random forest or XGBoost on rows that are already encoded, within the room of a model file."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wardwatch.learn.forest.conversion import Arrays, from_histograms, from_sklearn, from_xgboost, joined
from wardwatch.learn.forest.inputs import Inputs
from wardwatch.learn.forest.settings import ForestSettings, class_weights
from wardwatch.model.detector import Feature
from wardwatch.model.file import MAX_BYTES
from wardwatch.model.forest import Forest
from wardwatch.model.forest.arrays import SHARES, SOFTMAX
from wardwatch.model.kernel import ABSENT

log = logging.getLogger(__name__)

MOST_BYTES = MAX_BYTES * 3 // 4
_AT_ONCE = 8  # scikit-learn holds every class's count at every node, so its trees are converted as they come


def fit_forest(
    rows: NDArray[Any],
    labels: NDArray[Any],
    features: Sequence[Feature],
    classes: Sequence[str],
    settings: ForestSettings,
    seed: int = 0,
    shares: NDArray[Any] | None = None,
) -> Forest:
    """A forest that knows every class, whether or not these rows hold it. `labels` number the classes.

    In a sample, `shares` says how many of its class's rows each row stands for.
    """
    inputs = Inputs(rows, [bool(feature.categories) for feature in features])
    seen, numbers = np.unique(labels, return_inverse=True)
    weights = _weights(numbers, settings.options["class_weight"], shares)
    if len(seen) == 1:  # which XGBoost refuses. Any forest of these rows is a leaf that is sure of its class
        settings = ForestSettings("forest", {"n_estimators": 1})
    classifier, encoded = settings.classifier(seed), inputs(rows, np.float32)
    trees: Iterator[dict[str, NDArray[Any]]]
    if settings.library == "forest":
        base, link = np.zeros(len(classes)), SHARES
        trees = (from_sklearn(tree, inputs, seen) for tree in _grown(classifier, encoded, numbers, weights))
    else:
        base, link = np.full(len(classes), ABSENT), SOFTMAX
        convert = from_xgboost if settings.library == "xgboost" else from_histograms
        base[seen], trees = convert(classifier.fit(encoded, numbers, sample_weight=weights), inputs, seen)
    return joined(_within_file(trees, _trees_a_round(base, link)), classes, base, link)


def first_rounds(forest: Forest, rounds: int) -> Forest:
    """What the same fit would have given with `n_estimators` of `rounds`."""
    trees = rounds * _trees_a_round(forest.base, forest.link[0])
    return forest.first(trees) if trees < forest.n_trees else forest


def _trees_a_round(base: NDArray[np.float64], link: int) -> int:
    seen = int(np.count_nonzero(base > ABSENT))
    return seen if link == SOFTMAX and seen > 2 else 1


def _weights(labels: NDArray[Any], class_weight: str | None, shares: NDArray[Any] | None) -> NDArray[Any] | None:
    weights = class_weights(labels, class_weight) if class_weight else None
    if shares is None or class_weight == "balanced":
        return weights
    weights = shares if weights is None else weights * np.sqrt(shares)
    return np.asarray(weights / weights.mean())


def _grown(forest: Any, rows: NDArray[Any], labels: NDArray[Any], weights: NDArray[Any] | None) -> Iterator[Any]:
    """The trees of one plain fit, a few at a time."""
    wanted = forest.n_estimators
    for done in range(0, wanted, _AT_ONCE):
        forest.set_params(warm_start=True, n_jobs=-1, n_estimators=min(done + _AT_ONCE, wanted))
        with warnings.catch_warnings():  # scikit-learn's threads race to reset the filters, and can leave none
            forest.fit(rows, labels, weights)
        yield from forest.estimators_[done:]
        forest.estimators_ = [None] * forest.n_estimators  # a warm start only counts them


def _within_file(trees: Iterator[Arrays], a_round: int) -> list[Arrays]:
    kept: list[Arrays] = []
    size = 0
    for tree in trees:
        size += sum(array.nbytes for array in tree.values())
        if size > MOST_BYTES and len(kept) >= a_round:
            del kept[len(kept) - len(kept) % a_round :]
            log.info("stopped at %s trees, since more would not fit in a model file", f"{len(kept):,}")
            break
        kept.append(tree)
    return kept
