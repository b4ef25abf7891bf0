"""Paired tests between detectors, and what they amount to in words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from wardwatch.evaluation.measures import MEASURES
from wardwatch.evaluation.resampling import Floats, estimate
from wardwatch.evaluation.results import Comparison, Estimate

ALPHA = 0.05
NO_DIFFERENCE = "no difference shown"
_TIE = 1e-12


class Record(NamedTuple):
    """One detector's showing on one measure."""

    name: str
    resampled: Floats  # on each row of a `resample` that all the records share
    trials: Floats  # on each fold and seed
    right: NDArray[np.bool_] | None = None  # for each test row, where rows are independent


def compare_with_first(records: Sequence[Record], measure: str) -> list[Comparison]:
    """The verdict rests on the paired bootstrap, which is the one test that suits every split."""
    first, others, sign = records[0], records[1:], 1 if MEASURES[measure].better == "higher" else -1
    differences = [first.resampled - other.resampled for other in others]
    gaps = [sign * (first.trials - other.trials) for other in others]
    bootstrap = holm([bootstrap_p(values) for values in differences])
    exact = holm([None if first.right is None or o.right is None else mcnemar_p(first.right, o.right) for o in others])
    ranked, student = holm([wilcoxon_p(gap) for gap in gaps]), holm([paired_t_p(gap) for gap in gaps])
    comparisons = []
    for at, other in enumerate(others):
        difference, p = estimate(differences[at]), bootstrap[at] or 1.0
        verdict = _verdict(first.name, other.name, sign, difference, p)
        tests = p, exact[at], ranked[at], student[at], *wins_ties_losses(gaps[at]), rank_biserial(gaps[at])
        comparisons.append(Comparison(first.name, other.name, measure, difference, verdict, *tests))
    return comparisons


def wilson(right: float, rows: float) -> Estimate:
    low, high = proportion_confint(right, rows, ALPHA, method="wilson")
    return Estimate(right / rows, float(low), float(high))


def mcnemar_p(first_right: NDArray[np.bool_], second_right: NDArray[np.bool_]) -> float:
    return float(mcnemar(np.bincount(2 * first_right + second_right, minlength=4).reshape(2, 2), exact=True).pvalue)


def bootstrap_p(differences: Floats) -> float:
    """Twice the share of resamples on the rarer side of 0."""
    if estimate(differences).low is None:
        return 1.0
    drawn = differences[1:][~np.isnan(differences[1:])]
    rarer = min(np.count_nonzero(drawn <= _TIE), np.count_nonzero(drawn >= -_TIE))
    return float(min(2 * (rarer + 1) / (len(drawn) + 1), 1.0))


def wilcoxon_p(gaps: Floats) -> float | None:
    if len(_known(gaps)) < 2:
        return None
    return float(stats.wilcoxon(_untied(gaps)).pvalue) if len(_untied(gaps)) else 1.0


def paired_t_p(gaps: Floats) -> float | None:
    gaps = _known(gaps)
    return float(stats.ttest_1samp(gaps, 0).pvalue) if len(gaps) > 1 and np.ptp(gaps) > _TIE else None


def wins_ties_losses(gaps: Floats) -> tuple[int, int, int]:
    return int(np.sum(gaps > _TIE)), int(np.sum(np.abs(gaps) <= _TIE)), int(np.sum(gaps < -_TIE))


def rank_biserial(gaps: Floats) -> float | None:
    """Kerby's: the share of rank that favours the first, less the share that does not."""
    if len(_known(gaps)) < 2:
        return None
    ranks = stats.rankdata(np.abs(_untied(gaps)))
    return float(ranks @ np.sign(_untied(gaps)) / ranks.sum()) if len(ranks) else 0.0


def holm(values: Sequence[float | None]) -> list[float | None]:
    """Not statsmodels', which runs the garbage collector on every call: most of a small evaluation's time."""
    known = np.sort([value for value in values if value is not None])
    corrected = np.minimum(np.maximum.accumulate(known * np.arange(len(known), 0, -1)), 1)
    return [None if value is None else float(corrected[np.searchsorted(known, value)]) for value in values]


def _known(gaps: Floats) -> Floats:
    return gaps[~np.isnan(gaps)]


def _untied(gaps: Floats) -> Floats:
    return gaps[np.abs(gaps) > _TIE]


def _verdict(first: str, second: str, sign: int, difference: Estimate, p: float) -> str:
    if difference.value is None or p >= ALPHA:
        return NO_DIFFERENCE
    return f"{first if sign * difference.value > 0 else second} is better"
