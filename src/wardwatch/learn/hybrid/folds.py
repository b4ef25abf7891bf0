"""Stage 1's scores for training rows, each from a fit that did not see the row."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Picks = NDArray[np.intp]
FitAndScore = Callable[[Picks, Picks], NDArray[Any]]
"""Fits stage 1 on the first rows, and returns its (rows, classes) probabilities for the second."""

FOLDS = 5
MOST_ROWS, STRETCHES = 250_000, 10


class Scored(NamedTuple):
    picks: Picks  # in time order, or shuffled where the rows have no order
    probabilities: NDArray[Any]
    slots: NDArray[Any] | None


def out_of_fold(
    fit_and_score: FitAndScore, labels: NDArray[Any], slots: NDArray[Any] | None, random: np.random.Generator
) -> Scored:
    """Score all rows in five folds. In a large table, score up to a fifth of them with one fit on the rest."""
    count = len(labels)
    if count > MOST_ROWS:
        size = min(MOST_ROWS, count // FOLDS)
        if slots is None:
            picks = random.permutation(count)[:size]
        else:
            stretch, place = np.divmod(np.arange(size // STRETCHES * STRETCHES), size // STRETCHES)
            picks = stretch * (count // STRETCHES) + place
            slots = slots[picks].astype(np.int64) * STRETCHES + stretch  # no history runs across a gap
        return Scored(picks, fit_and_score(np.delete(np.arange(count), picks), picks), slots)
    picks = np.arange(count) if slots is not None else random.permutation(count)
    folds = _blocks(labels) if slots is not None else _stratified(labels[picks])
    parts = [fit_and_score(np.sort(picks[folds != fold]), picks[folds == fold]) for fold in np.unique(folds)]
    probabilities = np.empty((count, parts[0].shape[1]))
    probabilities[np.argsort(folds, kind="stable")] = np.concatenate(parts)
    return Scored(picks, probabilities, slots)


def _blocks(labels: NDArray[Any]) -> NDArray[np.intp]:
    """Unbroken blocks, so that a row's neighbours are held out with it."""
    folds = np.arange(len(labels)) * FOLDS // len(labels)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        # Held out whole, a class would never be recognised, and stage 2 would learn not to believe it.
        if len(members) >= FOLDS and np.bincount(folds[members]).max() > 0.9 * len(members):
            folds[members] = np.arange(len(members)) * FOLDS // len(members)
    return folds


def _stratified(labels: NDArray[Any]) -> NDArray[np.intp]:
    """Each class is spread evenly over the folds."""
    folds = np.empty(len(labels), np.intp)
    folds[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % FOLDS
    return folds
