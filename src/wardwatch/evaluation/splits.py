"""Dividing a table's rows into folds. This comes before any fitting, and is the only step that sees them all."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold, train_test_split

from wardwatch.errors import InputError
from wardwatch.tables.table import LabelledTable
from wardwatch.training.audit import marked, published_split, row_keys

Picks = NDArray[np.intp]

SPLITS = ("auto", "forward", "published", "stratified", "70/15/15", "80/20")
FORWARD_FOLDS, FIRST_SHARE = 4, 0.4
STRATIFIED_FOLDS = 5
MOST_CROSS_VALIDATED = 50_000
"""A fifth of a larger table is test enough, so by default only the first of its folds is run."""

_NO_ROWS = np.empty(0, np.intp)


class Fold(NamedTuple):
    name: str
    seed: int
    training: Picks
    test: Picks
    validation: Picks = _NO_ROWS  # with none, a search splits the training rows by the table's own rule


@dataclass(frozen=True)
class Split:
    name: str
    why: str
    table: LabelledTable  # ordered only if the folds keep the order
    folds: list[Fold]
    groups: Picks | None = None  # of equal rows, which are not independent
    notes: list[str] = field(default_factory=list)

    def usable(self) -> "Split":
        """Without the folds on which nothing can be fitted or scored."""
        kept = [fold for fold in self.folds if can_fit(self.table, fold)]
        if not kept:
            raise InputError(
                f"{self.table.files[0]}: no fold of the {self.name} split has test rows, and benign rows and attacks "
                "to train on; give more rows, or choose another --split"
            )
        lost = dict.fromkeys(fold.name for fold in self.folds if len(fold.test) and not can_fit(self.table, fold))
        notes = [f"Left out, for want of benign rows or attacks to train on: {', '.join(lost)}."] if lost else []
        return replace(self, folds=kept, notes=self.notes + notes)


def split_table(table: LabelledTable, name: str, seeds: list[int], count: int | None = None) -> Split:
    """`count` is the number of folds."""
    if name not in SPLITS:
        raise InputError(f"there is no split {name!r}; the splits are {', '.join(SPLITS)}")
    if count is not None and count < 1:
        raise InputError("there must be at least one fold")
    sides, notes = published_split(table), []
    unseen = [] if sides is None else _unseen_classes(table, *sides)
    if name == "auto":
        name = "forward" if table.ordered else "published" if sides and not unseen and not count else "stratified"
        if unseen and name == "stratified":
            notes.append(f"The published split is not used, because its training side lacks {', '.join(unseen)}.")
    if name == "forward":
        return _forward(table, seeds, count or FORWARD_FOLDS).usable()
    if name == "published":
        if sides is None or count:
            raise InputError(
                f"{table.files[0]}: a published split is one fold, of files or folders named train and test"
            )
        folds = [Fold("published", seed, *sides) for seed in seeds]
        return Split(name, "The publisher's own training and test files.", table, folds, _groups(table)).usable()
    if table.ordered:
        notes.append("These rows are a stream. Shuffling puts neighbours on both sides, so the scores are optimistic.")
        table = replace(table, ordered=False, time=None, device=None, order="the split shuffles the rows")
    split = _stratified(table, seeds, count) if name == "stratified" else _plain(table, name, seeds, count)
    return replace(split, notes=notes + split.notes).usable()


def validation_folds(training: LabelledTable, count: int, seed: int) -> list[Fold]:
    """Folds inside a training side, by the rule that suits its rows. One fold holds out a fifth."""
    if training.ordered:
        folds = _forward_folds(training, count, max(FIRST_SHARE, 1 - count / 5), seed)
    else:
        parts = count if count > 1 else STRATIFIED_FOLDS
        folds = _grouped_folds(training.labels, _groups(training), parts, seed)[:count]
    return [fold for fold in folds if can_fit(training, fold)]


def can_fit(table: LabelledTable, fold: Fold) -> bool:
    attacks = int(np.count_nonzero(table.labels[fold.training]))
    return 0 < attacks < len(fold.training) and len(fold.test) > 0


def _forward(table: LabelledTable, seeds: list[int], count: int) -> Split:
    if not table.ordered:
        raise InputError(f"{table.files[0]}: a forward split needs rows in time order, but {table.order}")
    why = (
        "Forward in time, since the rows are a stream: each fold trains on all earlier rows, "
        f"from the first {FIRST_SHARE:.0%} on, and tests on the next {(1 - FIRST_SHARE) / count:.0%}."
    )
    folds = [fold for seed in seeds for fold in _forward_folds(table, count, FIRST_SHARE, seed)]
    return Split("forward", why, table, folds)


def _forward_folds(table: LabelledTable, count: int, first: float, seed: int) -> list[Fold]:
    """A cut among rows of one moment moves to their nearer end, since their order says nothing of time."""
    cuts = (np.linspace(first, 1, count + 1).round(12) * len(table)).astype(int).tolist()
    if table.seconds is not None and len(changes := np.flatnonzero(np.diff(table.seconds)) + 1):
        cuts[:-1] = [int(changes[np.abs(changes - cut).argmin()]) for cut in cuts[:-1]]
    return [Fold(f"fold {at}", seed, np.arange(a), np.arange(a, b)) for at, (a, b) in enumerate(pairwise(cuts), 1)]


def _stratified(table: LabelledTable, seeds: list[int], count: int | None) -> Split:
    count = count or (STRATIFIED_FOLDS if len(table) <= MOST_CROSS_VALIDATED else 1)
    groups, parts = _groups(table), count if count > 1 else STRATIFIED_FOLDS
    folds = [fold for seed in seeds for fold in _grouped_folds(table.labels, groups, parts, seed)[:count]]
    why = f"Stratified {f'{count}-fold' if count > 1 else '80/20'}, with equal rows kept on one side."
    distinct, notes = int(groups.max()) + 1, []
    if distinct < len(table) / 2:
        notes.append(
            f"Only {distinct:,} of the {len(table):,} rows differ in their inputs, so this measures how a detector "
            "does on rows unlike any that it has seen. --split 80/20 lets it remember them."
        )
    return Split("stratified", why, table, folds, groups, notes)


def _groups(table: LabelledTable) -> Picks:
    """Rows that differ only in an identifier or a clock are equal too."""
    return np.unique(row_keys(marked(table)[0]), return_inverse=True)[1]


def _grouped_folds(labels: NDArray[np.int32], groups: Picks, parts: int, seed: int) -> list[Fold]:
    """Each class's groups are shuffled, laid end to end and cut into equal lengths.

    scikit-learn's StratifiedGroupKFold places groups one at a time in Python, which takes hours for millions.
    """
    random, sizes = np.random.default_rng(seed), np.bincount(groups)
    classes = np.empty(len(sizes), np.int32)
    shuffled = random.permutation(len(groups))
    classes[groups[shuffled]] = labels[shuffled]  # a group with several labels goes with that of a random member
    places = np.empty(len(sizes), np.intp)
    for label in np.unique(classes):
        members = random.permutation(np.flatnonzero(classes == label))
        middles = (np.cumsum(sizes[members]) - sizes[members] / 2) / sizes[members].sum()
        places[members] = ((middles * parts).astype(np.intp) + random.integers(parts)) % parts
    sides = (places[groups] == part for part in range(parts))
    return [Fold(f"fold {at}", seed, np.flatnonzero(~test), np.flatnonzero(test)) for at, test in enumerate(sides, 1)]


def _plain(table: LabelledTable, name: str, seeds: list[int], count: int | None) -> Split:
    """As the papers make them, with scikit-learn."""
    labels, folds = table.labels, []
    try:
        for seed in seeds:
            share, validation = 0.2 if name == "80/20" else 0.3, _NO_ROWS
            training, test = train_test_split(
                np.arange(len(table)), test_size=share, stratify=labels, random_state=seed
            )
            if name == "70/15/15":
                validation, test = train_test_split(test, test_size=0.5, stratify=labels[test], random_state=seed)
            if count in (None, 1):
                folds.append(Fold(name, seed, training, test, validation))
                continue
            pool = np.concatenate((training, validation))
            parts = StratifiedKFold(count, shuffle=True, random_state=seed).split(pool, labels[pool])
            folds += [Fold(f"fold {at}", seed, pool[a], pool[b]) for at, (a, b) in enumerate(parts, 1)]
    except ValueError as error:
        raise InputError(f"{table.files[0]}: cannot make the {name} split: {error}") from error
    inside = "" if count in (None, 1) else f" These are {count} folds of all but its test rows."
    return Split(
        name, f"A plain stratified {name} split, in which equal rows may be on both sides.{inside}", table, folds
    )


def _unseen_classes(table: LabelledTable, training: Picks, test: Picks) -> list[str]:
    return [table.classes[label] for label in np.setdiff1d(table.labels[test], table.labels[training])]
