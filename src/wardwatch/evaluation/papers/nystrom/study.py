"""Fitting recipes on one side of one data set. No fit is made twice, and no choice reads a test row."""

import time
import tracemalloc
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score, confusion_matrix, roc_auc_score

from wardwatch.evaluation.answers import Answers, Held
from wardwatch.evaluation.checkpoints import Checkpoints
from wardwatch.evaluation.costs import microseconds_a_call
from wardwatch.evaluation.fitting import Detector, fit
from wardwatch.evaluation.papers.nystrom.recipes import Kernel, Plan, Recipe, competitor_of
from wardwatch.evaluation.papers.nystrom.sides import Lesson, Round, Side
from wardwatch.evaluation.resampling import Floats, mean_of
from wardwatch.evaluation.tallies import measures, pooled, tally


class Scored(NamedTuple):
    """One recipe's answers for some folds."""

    folds: list[tuple[Held, Answers]]

    def measures(self) -> dict[str, float]:
        """As `evaluate` has them: counts are pooled, and an area is the mean over the folds with both classes."""
        found = {
            key: float(value[0]) for key, value in measures(pooled([tally(*one, 2) for one in self.folds])).items()
        }
        mixed = [(held.labels, answers.scores) for held, answers in self.folds if np.ptp(held.labels)]
        areas = {"roc_auc": roc_auc_score, "pr_auc": average_precision_score}
        return found | {key: float(mean_of(np.array([area(*one) for one in mixed]))) for key, area in areas.items()}

    def by_fold(self, measure: str) -> Floats:
        return np.array([measures(tally(*one, 2))[measure][0] for one in self.folds])

    def right(self) -> NDArray[np.bool_]:
        return np.concatenate([held.labels == answers.classes for held, answers in self.folds])

    def confusion(self) -> list[list[int]]:
        each = [confusion_matrix(held.labels, answers.classes, labels=[0, 1]) for held, answers in self.folds]
        return list(np.sum(each, axis=0).tolist())


@dataclass
class Study:
    layout: str
    side: Side
    plan: Plan
    checkpoints: Checkpoints | None = None
    _runs: dict[tuple[Lesson, Recipe], dict[str, Any]] = field(default_factory=dict)

    @property
    def seeds(self) -> list[int]:
        return list(self.side.rounds)

    @property
    def rounds(self) -> list[Round]:
        """Of the primary seed."""
        return self.side.rounds[self.seeds[0]]

    def scored(self, recipe: Recipe, lessons: Sequence[Lesson], part: str = "test") -> Scored:
        runs = [(lesson.parts[part][1], self._run(lesson, recipe)) for lesson in lessons]
        return Scored([(held, Answers(run[f"{part} classes"], run[f"{part} scores"])) for held, run in runs])

    def tested(self, recipes: Recipe | list[Kernel], seed: int | None = None) -> Scored:
        """A list holds a recipe for each fold."""
        rounds = self.rounds if seed is None else self.side.rounds[seed]
        each = recipes if isinstance(recipes, list) else [recipes] * len(rounds)
        return Scored([self.scored(recipe, [one.final]).folds[0] for recipe, one in zip(each, rounds, strict=True)])

    def validated(self, candidates: Sequence[Kernel], fold: Round, measure: str) -> Floats:
        return np.array([self.scored(one, [fold.tuning], "validation").by_fold(measure)[0] for one in candidates])

    def chosen(self, candidates: Sequence[Kernel], measure: str, seed: int | None = None) -> list[Kernel]:
        """For each fold, the first of the best on its validation rows."""
        rounds = self.rounds if seed is None else self.side.rounds[seed]
        return [candidates[int(self.validated(candidates, one, measure).argmax())] for one in rounds]

    def seconds(self, recipe: Recipe, lesson: Lesson) -> float:
        return float(self._run(lesson, recipe)["seconds"])

    def costs(self, recipe: Recipe) -> dict[str, float]:
        """Of a fresh fit on the last fold, since a first fit also pays for loading compiled code."""
        lesson, began = self.rounds[-1].final, time.process_time()
        detector = self._fit(lesson, recipe)
        seconds = time.process_time() - began
        rows = lesson.parts["test"][0]
        each = microseconds_a_call(lambda _: detector.decide(rows, None)) / len(rows)
        return {
            "fit_seconds": seconds,
            "microseconds": each,
            "rows_a_second": 1e6 / each,
            "kilobytes": (detector.size() or np.nan) / 1024,
        }

    def megabytes(self, recipe: Recipe) -> float:
        """Traced, as in the paper: a process that has fitted before hardly grows."""
        tracemalloc.start()
        try:
            self._fit(self.rounds[-1].final, recipe)
            return tracemalloc.get_traced_memory()[1] / 2**20
        finally:
            tracemalloc.stop()

    def _run(self, lesson: Lesson, recipe: Recipe) -> dict[str, Any]:
        if (lesson, recipe) not in self._runs:
            run: Callable[[], dict[str, Any]] = partial(self._answers, lesson, recipe)
            key = lesson.key, repr(recipe), repr(self.plan)
            self._runs[lesson, recipe] = self.checkpoints.get_or_run(key, run) if self.checkpoints else run()
        return self._runs[lesson, recipe]

    def _answers(self, lesson: Lesson, recipe: Recipe) -> dict[str, Any]:
        began = time.process_time()
        detector = self._fit(lesson, recipe)
        found: dict[str, Any] = {"seconds": time.process_time() - began}
        for name, (rows, _) in lesson.parts.items():
            answers = detector.answer(rows, None)
            found |= {f"{name} classes": answers.classes.astype(np.int8), f"{name} scores": answers.scores}
        return found

    def _fit(self, lesson: Lesson, recipe: Recipe) -> Detector:
        # The paper leaves the number of epochs at the library's default, wherever that ends.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return fit(competitor_of(recipe, self.plan), lesson.training, {}, lesson.seed).detector
