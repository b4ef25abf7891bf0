"""Counters and clocks, told from measurements by how their values are spread and ordered."""

import numpy as np
from numpy.typing import NDArray

from wardwatch.tables import leaks
from wardwatch.training.audit.tally import ENOUGH_ROWS, Leak, Tally, are_whole, chance_of_change, has_tails

_EPOCH_UNITS = (1, 1e3, 1e6, 1e9)
_LARGE = 1e6


def counter_or_clock(values: NDArray[np.float64], labels: NDArray[np.int32]) -> Leak | None:
    """`values` are in the order of the rows, which may be a shuffled one."""
    finite = np.isfinite(values)
    values, labels = values[finite], labels[finite]
    if len(np.unique(values)) < ENOUGH_ROWS:
        return None
    tests = (_dates, _numbers_the_rows, _keeps_rising, _cuts_into_runs, _marks_spells)
    return next(filter(None, (test(values, labels) for test in tests)), None)


def _dates(values: NDArray[np.float64], labels: NDArray[np.int32]) -> Leak | None:
    """Large values that differ only in their last digits, also where small ones are mixed in or averaged with them."""
    is_large = values > _LARGE
    large = np.unique(values[is_large])
    if len(large) < ENOUGH_ROWS or is_large.mean() < 0.1:
        return None
    marks = np.quantile(large, np.linspace(0.02, 0.98, 21))
    share = f"{is_large.mean():.0%} of its values"
    # From 2001 to 2039, within about three years.
    if any(unit * 1e9 < marks[0] and marks[-1] < min(unit * 2.2e9, marks[0] + unit * 1e8) for unit in _EPOCH_UNITS):
        return Leak(leaks.CLOCK, f"{share} are dates, counted from 1970")
    if np.median(np.diff(marks) / marks[1:]) < 1e-4 and _neighbours_agree(values[is_large], labels[is_large]) > 0.5:
        return Leak(
            leaks.CLOCK, f"{share} lie in narrow bands far from zero, as dates do, and the bands give the class"
        )
    return None


def _numbers_the_rows(values: NDArray[np.float64], labels: NDArray[np.int32]) -> Leak | None:
    """Measured whole numbers that often lie one step apart are often equal too. Serial numbers are not."""
    if not are_whole(values):
        return None
    order = np.lexsort((values, labels))
    in_class = np.diff(values[order])[np.diff(labels[order]) == 0]
    for gaps, where in ((np.diff(np.sort(values)), ""), (in_class, " within a class")):
        step = gaps[gaps > 0].min(initial=np.inf)
        if np.count_nonzero(gaps == step) >= 20 * max(int(np.count_nonzero(gaps == 0)), 1):
            return Leak(leaks.COUNTER, f"whole numbers in steps of {step:g} that hardly ever repeat{where}")
    return None


def _keeps_rising(values: NDArray[np.float64], labels: NDArray[np.int32]) -> Leak | None:
    distinct, ranks = np.unique(values, return_inverse=True)
    is_steady = (leaks.rises(values) or leaks.rises(-values)) and np.count_nonzero(np.diff(values)) >= ENOUGH_ROWS
    # Flows are written as they end, so their starts are only roughly in order.
    if not is_steady and abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) < 0.995:
        return None
    is_whole = are_whole(values)
    counts = is_whole and np.mean(np.abs(np.diff(values)) == 1) > 0.5
    if not counts and _is_sorted_measurement(values, labels):
        return None
    evidence = f"it moves one way from row to row, between {distinct[0]:.10g} and {distinct[-1]:.10g}"
    return Leak(leaks.COUNTER if is_whole else leaks.CLOCK, evidence)


def _is_sorted_measurement(values: NDArray[np.float64], labels: NDArray[np.int32]) -> bool:
    """It has tails, or is rounded and so repeats. Whole seconds and sessions repeat too, but evenly and by class."""
    if has_tails(values, labels):
        return True
    tally = Tally.of(values, labels)
    return bool(np.mean(np.diff(values) == 0) > 0.1) and not (
        are_whole(values) and tally.is_even() and tally.skill() > 0.5
    )


def _cuts_into_runs(values: NDArray[np.float64], labels: NDArray[np.int32]) -> Leak | None:
    """Sorting by a clock brings back the attacks' runs. A measurement gives a class few ranges, or blurs them."""
    if len(np.unique(values)) < len(values) / 2 or _neighbours_agree(values, labels) < 0.9 or has_tails(values, labels):
        return None
    ranked = labels[np.argsort(values)]
    starts = np.flatnonzero(np.diff(ranked, prepend=-1))
    long = ranked[starts[np.diff(starts, append=len(ranked)) >= 10]]
    runs = np.count_nonzero(np.diff(long, prepend=-1))
    if runs < len(np.unique(labels)) + 3:
        return None
    return Leak(leaks.CLOCK, f"sorted by it, the classes take turns in {runs:,} sharply cut runs")


def _marks_spells(values: NDArray[np.float64], labels: NDArray[np.int32]) -> Leak | None:
    """The same where benign traffic goes on during attacks: only a narrow range of an even spread tells the class."""
    distinct, firsts = np.unique(values, return_index=True)
    labels, steps = labels[firsts], np.linspace(0, 1, len(distinct), endpoint=False)
    if len(distinct) < len(values) / 2 or chance_of_change(labels) * len(labels) < 100:
        return None
    narrow, wide = (
        Tally.of(np.floor(steps * len(labels) / 10), labels).skill(),
        Tally.of(np.floor(6 * steps), labels).skill(),
    )
    if narrow < max(0.15, 3 * wide) or np.abs((distinct - distinct[0]) / np.ptp(distinct) - steps).max() > 0.1:
        return None
    return Leak(leaks.CLOCK, "its values are evenly spread, and sorted by it the attacks come in many short spells")


def _neighbours_agree(values: NDArray[np.float64], labels: NDArray[np.int32]) -> float:
    """1 if rows of nearest value always share a class, and 0 if they do by chance."""
    # Equal values are shuffled, or a table sorted by class would make them agree.
    order = np.lexsort((np.random.default_rng(0).random(len(values)), values))
    chance = chance_of_change(labels)
    return float(1 - np.mean(np.diff(labels[order]) != 0) / chance) if chance else 0.0
