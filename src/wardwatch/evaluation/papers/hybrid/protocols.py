"""One task under the paper's protocol, or under the product's defaults. Neither fits anything on a test row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from wardwatch.evaluation.answers import Answers
from wardwatch.evaluation.checkpoints import Checkpoints
from wardwatch.evaluation.competitors import competitors_of
from wardwatch.evaluation.contest import run_contest
from wardwatch.evaluation.costs import microseconds_a_call
from wardwatch.evaluation.papers.hybrid import published
from wardwatch.evaluation.papers.hybrid.tasks import Task
from wardwatch.evaluation.papers.sets import CICIOMT
from wardwatch.evaluation.results import Comparison, Cost, Episodes, Scorecard
from wardwatch.evaluation.scorecards import Scorer
from wardwatch.evaluation.splits import Fold, Split, split_table
from wardwatch.evaluation.statistics import compare_with_first
from wardwatch.evaluation.trials import Lessons, Outcome, Search, quiet, run_trial
from wardwatch.learn.dqn import Settings
from wardwatch.learn.hybrid.fitting import Plan
from wardwatch.model.detector import Model
from wardwatch.tables.sheet import match
from wardwatch.tables.table import LabelledTable
from wardwatch.training.first_stage import features_of
from wardwatch.training.prediction import Predictor, filled
from wardwatch.training.preparation import Preparation, distinct, prepare, rank_columns
from wardwatch.training.tables import fit_on_table

TREE, THRESHOLD, HYBRID, SUPERVISED = "c45", "c45+threshold", "hybrid", "c45+history"
_SEARCH = Search(measure="accuracy")
_STEPS = Preparation(impute=True, balance="smote")


class Run(NamedTuple):
    cards: Mapping[str, Scorecard]
    comparisons: Sequence[Comparison]  # of the first detector's accuracy with each other's
    split: str  # in words
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Runner:
    seed: int
    checkpoints: Checkpoints | None

    def product(self, task: Task, kinds: Sequence[str], folds: int | None) -> Run:
        """As `wardwatch evaluate` runs it. `folds` applies only where the split is not the publisher's."""
        split = split_table(task.product, "auto", [self.seed])
        if folds and (folds > 1 or split.name != "published"):
            split = split_table(task.product, "auto", [self.seed], folds)
        settings = {"kinds": kinds, "folds": folds}
        found = run_contest(task.title, split, competitors_of(list(kinds)), _SEARCH, {}, settings, self.checkpoints)
        return Run({card.name: card for card in found.detectors}, found.comparisons, found.why, found.notes)

    def paper_table(self, task: Task) -> LabelledTable:
        """The ten columns that the training side of the 80/20 split chooses, after any that the paper names."""
        table, named = task.paper, []
        names = [column.name for column in table.columns]
        if task.known.name == CICIOMT:  # the paper removes duplicates in its first phase only
            table = table.take(distinct(table.rows, table.labels, np.arange(len(table)), range(len(names))))
            named = [names.index(found) for name in published.NAMED_FEATURES if (found := match(name, names))]
        if len(names) <= published.FEATURES:
            return table
        training = table.take(self._split(table).folds[0].training)
        nominal = np.array([bool(column.categories) for column in table.columns])
        ranked = rank_columns(training.rows, training.labels, nominal, False, self.seed)
        return table.with_columns(sorted(list(dict.fromkeys(named + ranked))[: published.FEATURES]))

    def paper_classifiers(self, table: LabelledTable, kinds: Sequence[str], folds: int | None = None) -> Run:
        """On the test rows of the 80/20 split, or on `folds` folds of its training rows."""
        split, outcomes = self._split(table, folds), {kind: list[Outcome]() for kind in kinds}

        def trial(kind: str, prepared: Callable[[], tuple[LabelledTable, Fold]]) -> dict[str, Any]:
            rows, fold = prepared()
            return run_trial(competitors_of(kind)[0], Lessons(rows, fold, _SEARCH), rows, fold.test).stored()

        for fold in split.folds:
            prepared = cache(partial(_prepared, split.table, fold))
            for kind in kinds:
                stored = self._kept(table, (fold, kind, kinds), partial(trial, kind, prepared))
                outcomes[kind].append(Outcome.restored(stored))
        return _scored(split, outcomes)

    def paper_hybrid(self, table: LabelledTable, agent: Settings) -> Run:
        """One tree: under the agent, alone, and under the threshold."""
        split = self._split(table)
        (fold,) = split.folds
        training = split.table.take(fold.training)
        rows = split.table.rows_as(training.columns, fold.test)

        @cache
        def fitted() -> dict[str, Outcome]:
            plan = Plan(replace(agent, seed=self.seed))
            with threadpool_limits(1), quiet():
                model, progress = fit_on_table(training, "hybrid", replace(_STEPS, seed=self.seed), plan)
            episodes = progress and Episodes(*(part.tolist() for part in progress[:3]))
            return {
                HYBRID: _outcome(model, rows)._replace(episodes=episodes),
                TREE: _outcome(replace(model, kind="c45", agent=None), rows),
                THRESHOLD: _outcome(replace(model, agent=None), rows),
            }

        def restored(kind: str) -> Outcome:
            return Outcome.restored(self._kept(table, (fold, kind, agent), lambda: fitted()[kind].stored()))

        return _scored(split, {kind: [restored(kind)] for kind in (HYBRID, TREE, THRESHOLD)})

    def _split(self, table: LabelledTable, folds: int | None = None) -> Split:
        return split_table(table, "80/20", [self.seed], folds)

    def _kept(self, table: LabelledTable, key: object, run: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        if self.checkpoints is None:
            return run()
        return self.checkpoints.get_or_run((table.rows, table.labels, table.columns, key), run)


def _prepared(table: LabelledTable, fold: Fold) -> tuple[LabelledTable, Fold]:
    """A fold's training rows after imputation and SMOTE, followed by its test rows, which are only imputed."""
    labels, steps = table.labels, replace(_STEPS, seed=fold.seed)
    ready = prepare(table.rows[fold.training], labels[fold.training], features_of(table), False, steps)
    rows = np.concatenate((ready.rows, filled(table.rows[fold.test], ready.fill)))
    places = np.arange(len(rows))
    joined = replace(
        table,
        rows=rows,
        labels=np.concatenate((ready.labels, labels[fold.test])),
        devices=np.zeros(len(rows), np.int32),
        positions=places,
        seconds=None,
    )
    return joined, fold._replace(training=places[: len(ready.rows)], test=places[len(ready.rows) :])


def _outcome(model: Model, rows: Any) -> Outcome:
    predictor = Predictor(model)
    decisions = predictor.decide(rows)
    latency = microseconds_a_call(lambda at: predictor.decide(rows[at % len(rows)][None]))
    return Outcome(Answers(decisions.classes, decisions.scores, decisions.probabilities), Cost(None, latency))


def _scored(split: Split, outcomes: Mapping[str, Sequence[Outcome]]) -> Run:
    scorer = Scorer(split)
    cards, records = zip(*(scorer.score(kind, own, _SEARCH.measure) for kind, own in outcomes.items()), strict=True)
    return Run({card.name: card for card in cards}, compare_with_first(records, _SEARCH.measure), split.why)
