"""What one data set's tables amount to, in sentences that are worked out from their values."""

from collections.abc import Iterator, Mapping

from wardwatch.evaluation.papers.nystrom.experiments import BALANCED, PROTOCOLS, SEARCHES
from wardwatch.evaluation.papers.nystrom.published import Values
from wardwatch.evaluation.papers.nystrom.sides import LEAK_FREE, PAPER, PUBLISHED
from wardwatch.evaluation.papers.nystrom.tables import HEADINGS, Compared
from wardwatch.evaluation.statistics import ALPHA, NO_DIFFERENCE

Results = Mapping[str, Compared]
"""By the key of a table's form."""

_WORDS = {PAPER: "Under the paper's protocol", LEAK_FREE: "Leak-free"}


def findings(results: Results) -> Iterator[str]:
    yield _agreement(results["classifiers"])
    yield _largest_gap(results["seeds"])
    yield _without_leaks(results["classifiers"])
    for source, words in _WORDS.items():
        yield f"{words}, QI-AWNS against its rivals {verdict(results['tests'][source], results['effects'][source])}"
    for source, words in _WORDS.items():
        yield f"{words}, {_searches(results['search'][source])}"
    for source, words in _WORDS.items():
        yield f"{words}, {_sweep(results['sweep'][source])}"


def verdict(tests: Values, effects: Values) -> str:
    """The sign of the rank-biserial r is the direction of Wilcoxon's test."""
    corrected = {
        (rival, protocol): row[f"holm_{protocol}"]
        for rival, row in tests.items()
        for protocol in PROTOCOLS
        if f"holm_{protocol}" in row
    }
    shown = []
    for (rival, protocol), p in corrected.items():
        if p < ALPHA:
            effect = effects[f"{rival}, {protocol}"]
            way = "better" if effect["rank_biserial"] > 0 else "worse"
            shown.append(f"{way} than {rival} under protocol {protocol} ({_points(effect['gain'])}, p = {p:.2g})")
    pairs = sum(next(iter(effects.values()))[key] for key in ("wins", "ties", "losses"))
    least = f" (the least p is {min(corrected.values()):.2g})" if corrected else ""
    return f"in {pairs} pairs, after Holm's correction: {'; '.join(shown) or NO_DIFFERENCE + least}."


def _agreement(compared: Compared) -> str:
    printed, ours = compared[PUBLISHED], compared[PAPER]
    outside = [
        f"{name} ({_points(ours[name]['accuracy'] - row['accuracy'])})"
        for name, row in printed.items()
        if not row["accuracy_low"] <= ours[name]["accuracy"] <= row["accuracy_high"]
    ]
    return (
        f"The fixed kernel model's accuracy is {ours['Fixed']['accuracy']:.2%}, against a published "
        f"{printed['Fixed']['accuracy']:.2%}. Of {len(printed)} models, {len(printed) - len(outside)} are within "
        f"the published interval.{' Outside it: ' + ', '.join(outside) + '.' if outside else ''}"
    )


def _largest_gap(compared: Compared) -> str:
    gaps = {
        (name, key): compared[PAPER][name][key] - row[key]
        for name, row in compared[PUBLISHED].items()
        for key in (BALANCED, "recall", "f1")
    }
    name, key = max(gaps, key=lambda place: abs(gaps[place]))
    gap = f"{100 * abs(gaps[name, key]):.2f} points"
    return f"Table 10's means differ from the published ones by at most {gap} ({name}; {HEADINGS[key]})."


def _without_leaks(compared: Compared) -> str:
    plain, strict = ({name: row["f1"] for name, row in compared[source].items()} for source in (PAPER, LEAK_FREE))
    best = max(strict, key=strict.__getitem__)
    return (
        f"The fixed model's F1 is {plain['Fixed']:.3f} under the paper's protocol and {strict['Fixed']:.3f} leak-free. "
        f"The highest leak-free F1 is {strict[best]:.3f} ({best})."
    )


def _searches(rows: Values) -> str:
    plain, balanced = (rows[name] for name in SEARCHES)
    weights = rows["Fixed, with weights"]["accuracy"] - rows["Fixed"]["accuracy"]
    changes = (_points(balanced[key] - plain[key]) for key in (BALANCED, "accuracy"))
    return (
        "scoring the search on balanced accuracy changes the test's balanced accuracy by {} and its accuracy by {}. "
        "Class weights alone change the fixed model's accuracy by {}."
    ).format(*changes, _points(weights))


def _sweep(rows: Values) -> str:
    spans = ", ".join(f"{100 * row['range']:.2f} at m = {size}" for size, row in rows.items())
    return f"the points of balanced accuracy between the best strategy and the worst are {spans}."


def _points(difference: float) -> str:
    return f"{100 * difference:+z.2f} points"
