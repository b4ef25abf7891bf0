"""One data set as the paper splits it and as `evaluate` would, with the rows that each fit may learn from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import joblib
import numpy as np

from wardwatch.errors import InputError
from wardwatch.evaluation.answers import Held
from wardwatch.evaluation.splits import Fold, Picks, split_table, validation_folds
from wardwatch.tables.table import Column, LabelledTable
from wardwatch.training.audit import screened
from wardwatch.training.preparation import Rows

PUBLISHED, PAPER, LEAK_FREE = SOURCES = ("Published", "Paper's protocol", "Leak-free")

KEPT = {
    "ECU": ("Source", "Destination"),
    "WUSTL": (
        "Sport",
        "Dport",
        "Packet_num",
        "Temp",
        "SpO2",
        "Pulse_Rate",
        "SYS",
        "DIA",
        "Heart_rate",
        "Resp_Rate",
        "ST",
    ),
}
"""By layout, the paper's inputs that the product leaves out."""

NOT_INPUTS = ("Dir", "Flgs")  # WUSTL's columns of text, without which it has the paper's 37
_NESTED_FOLDS = 5
_WEIGHTY = 0.05


@dataclass(eq=False)
class Lesson:
    """What one fit learns from, and the rows that it then answers for."""

    training: LabelledTable
    seed: int
    parts: dict[str, tuple[Rows, Held]]  # "validation", "test" or both

    @cached_property
    def key(self) -> str:
        return str(joblib.hash((self.training.rows, self.training.labels, self.seed, self.parts)))


class Round(NamedTuple):
    """One fold. Settings are chosen on the validation rows of `tuning`, and scored on the test rows of `final`."""

    tuning: Lesson
    final: Lesson


class Side(NamedTuple):
    source: str
    why: str
    rounds: dict[int, list[Round]]  # by seed, the primary one first
    nested: list[Lesson]  # the folds of Table 6


def paper_side(table: LabelledTable, seeds: list[int]) -> Side:
    """The paper reads a category as its position in the sorted list, which is how a table holds it."""
    table = table.with_columns([at for at in table.inputs if table.columns[at].name not in NOT_INPUTS])
    table = replace(table, columns=tuple(Column(column.name) for column in table.columns))
    split, rounds = split_table(table, "70/15/15", seeds), {}
    for fold in split.folds:
        lesson = _lesson(table, table.take(fold.training), fold.seed, validation=fold.validation, test=fold.test)
        rounds[fold.seed] = [Round(lesson, lesson)]
    folds = split_table(table, "70/15/15", seeds[:1], _NESTED_FOLDS).folds
    nested = [_lesson(table, table.take(fold.training), fold.seed, test=fold.test) for fold in folds]
    return Side(PAPER, " ".join([split.why, *split.notes]), rounds, nested)


def leak_free_side(table: LabelledTable, seeds: list[int]) -> Side:
    split = split_table(table, "auto", seeds)
    rounds: dict[int, list[Round]] = {seed: [] for seed in seeds}
    for fold in split.folds:
        training, earlier = screened(table.take(fold.training))[0], rounds[fold.seed]
        # A stream's first training rows precede every test row, so one search serves all its folds.
        tuning = earlier[0].tuning if earlier and table.ordered else _tuning(training, fold)
        earlier.append(Round(tuning, _lesson(table, training, fold.seed, test=fold.test)))
    why = " ".join([split.why, *split.notes]).replace("--split", "evaluate --split")
    if split.groups is not None and (share := np.bincount(split.groups).max() / len(table)) > _WEIGHTY:
        why += f" Copies of one row are {share:.0%} of all, so a single answer can swing a score."
    return Side(LEAK_FREE, why, rounds, [one.final for one in rounds[seeds[0]]])


def _tuning(training: LabelledTable, outer: Fold) -> Lesson:
    """Where a few distinct rows are most of a class, the first fifth may take all of it."""
    folds = validation_folds(training, 1, outer.seed) or validation_folds(training, _NESTED_FOLDS, outer.seed)
    if not folds:
        raise InputError(f"{training.files[0]}: too few training rows in {outer.name} to hold some out for a search")
    return _lesson(training, training.take(folds[0].training), outer.seed, validation=folds[0].test)


def _lesson(table: LabelledTable, training: LabelledTable, seed: int, **parts: Picks) -> Lesson:
    held = {
        name: (table.rows_as(training.columns, picks), Held(table.labels[picks], None, None))
        for name, picks in parts.items()
    }
    return Lesson(training, seed, held)
