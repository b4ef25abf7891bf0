"""The paper's experiments and the two that it leaves open. Each gives the rows of one table, for one side."""

from collections.abc import Mapping

import numpy as np

from wardwatch.evaluation.papers.nystrom import recipes
from wardwatch.evaluation.papers.nystrom.published import Values
from wardwatch.evaluation.papers.nystrom.recipes import FIXED, RIVAL_CLASSIFIERS, Kernel, Recipe
from wardwatch.evaluation.papers.nystrom.sides import PAPER
from wardwatch.evaluation.papers.nystrom.study import Scored, Study
from wardwatch.evaluation.resampling import Floats, estimate, ratio, resample
from wardwatch.evaluation.results import Estimate
from wardwatch.evaluation.statistics import mcnemar_p, rank_biserial, wilcoxon_p, wilson, wins_ties_losses
from wardwatch.learn.kernel.landmarks import CANDIDATE_WEIGHTS

Entries = dict[str, Recipe | list[Kernel]]

BALANCED = "balanced_accuracy"
RIVALS = ("Uniform", "K-means", "Leverage")
PROTOCOLS = ("A", "B")
SEARCHES = {"Scored on accuracy": "accuracy", "Scored on balanced accuracy": BALANCED}


def search_candidates(study: Study) -> list[Kernel]:
    return recipes.drawn(study.plan.evaluations, study.seeds[0])


def searched(study: Study, measure: str = "accuracy") -> list[Kernel]:
    return study.chosen(search_candidates(study), measure)


def classifier_answers(study: Study) -> dict[str, Scored]:
    return _tested(study, {"Fixed": FIXED[study.layout], "Searched": searched(study), **RIVAL_CLASSIFIERS})


def classifiers(study: Study) -> Values:
    """Wilson's interval takes rows as independent, as the paper does and the leak-free split does not."""
    found = {}
    for name, scored in classifier_answers(study).items():
        found[name], right = scored.measures(), scored.right()
        if study.side.source == PAPER:
            found[name] |= _bounds("accuracy", wilson(int(right.sum()), len(right)))
    return found


def nested(study: Study) -> Values:
    each = study.scored(FIXED[study.layout], study.side.nested).by_fold("accuracy")
    rows = {f"Fold {at}": value for at, value in enumerate(each, 1)} | {"Mean": each.mean(), "SD": each.std()}
    return {name: {"accuracy": float(value)} for name, value in rows.items()}


def imbalance(study: Study) -> Values:
    return _measured(_tested(study, recipes.IMBALANCE))


def search_measures(study: Study) -> Values:
    """Both choose among the same candidates. The fixed settings, with and without weights, show what weights do."""
    fixed = FIXED[study.layout]
    rows = {name: searched(study, measure) for name, measure in SEARCHES.items()}
    return _measured(_tested(study, {**rows, "Fixed": fixed, "Fixed, with weights": fixed._replace(balance="weights")}))


def tuned_weights(study: Study, seed: int | None = None) -> list[Kernel]:
    return study.chosen(_weighings(study), BALANCED, seed)


def strategy_answers(study: Study, seed: int) -> dict[str, Scored]:
    """Protocol A keeps the primary seed's weights, and B tunes them again."""
    rows: Entries = {name: recipes.strategies(study.layout)[name] for name in RIVALS}
    # Another seed's shuffled folds test on rows that chose A's weights, which only the paper's protocol allows.
    if study.side.source == PAPER or seed == study.seeds[0] or study.rounds[0].final.training.ordered:
        rows["QI-AWNS, A"] = tuned_weights(study)
    return _tested(study, rows | {"QI-AWNS, B": tuned_weights(study, seed)}, seed)


def strategies(study: Study) -> Values:
    answers = strategy_answers(study, study.seeds[0])
    return _measured({name: answers[name] for name in RIVALS} | {"QI-AWNS": answers["QI-AWNS, B"]})


def weight_search(study: Study) -> Values:
    """On the first fold's validation rows."""
    candidates = _weighings(study)
    scores = study.validated(candidates, study.rounds[0], BALANCED).tolist()
    return {recipes.weights_text(one): {BALANCED: score} for one, score in zip(candidates, scores, strict=True)}


def reseeded(study: Study) -> Values:
    found: Values = {}
    for name, seeds in _by_seed(study).items():
        each, found[name] = [scored.measures() for scored in seeds], {}
        for key in (BALANCED, "recall", "f1"):
            values = [one[key] for one in each]
            found[name] |= {
                key: float(np.mean(values)),
                f"{key}_sd": float(np.std(values)) if len(values) > 1 else np.nan,
            }
    return found


def significance(study: Study) -> Values:
    """Before Holm's correction, whose family spans the data sets."""
    primary, found = strategy_answers(study, study.seeds[0]), {name: dict[str, float]() for name in RIVALS}
    for (name, protocol), gaps in _gaps(study).items():
        found[name][f"wilcoxon_{protocol}"] = _known(wilcoxon_p(gaps))
        if study.side.source == PAPER:
            found[name]["mcnemar"] = mcnemar_p(primary["QI-AWNS, B"].right(), primary[name].right())
    return found


def effects(study: Study) -> Values:
    found = {}
    for (name, protocol), gaps in _gaps(study).items():
        draws = resample(len(gaps), study.seeds[0])
        gain = estimate(ratio(draws @ gaps, draws.sum(axis=1)))
        found[f"{name}, {protocol}"] = (
            {"gain": float(gaps.mean()), "rank_biserial": _known(rank_biserial(gaps))}
            | _bounds("gain", gain)
            | dict(zip(("wins", "ties", "losses"), wins_ties_losses(gaps), strict=True))
        )
    return found


def ablation(study: Study) -> Values:
    base, tuned = recipes.strategies(study.layout), tuned_weights(study)
    rows: Entries = {"Uniform": base["Uniform"]}
    for name, weights in zip(("Uncertainty", "Boundary", "Density", "Minority"), CANDIDATE_WEIGHTS, strict=False):
        rows[f"{name} only"] = base["QI-AWNS"]._replace(importance_weights=weights)
    rows["Tuned weights"] = tuned
    rows["Tuned, top m"] = [one._replace(top_m=True) for one in tuned]
    return _measured(_tested(study, rows | {"Equal weights": base["QI-AWNS"]}))


def tuned_rivals(study: Study) -> Values:
    base, count = recipes.strategies(study.layout), study.plan.grid
    grids = {
        "K-means, tuned": [base["K-means"]._replace(kmeans_inits=restarts) for restarts in recipes.RESTARTS[:count]],
        "Leverage, tuned": [base["Leverage"]._replace(leverage_ridge=ridge) for ridge in recipes.RIDGES[:count]],
        "QI-AWNS": _weighings(study),
    }
    return _measured(_tested(study, {name: study.chosen(grid, BALANCED) for name, grid in grids.items()}))


def sweep(study: Study) -> Values:
    """By m. QI-AWNS has equal weights, since weights tuned at one m would favour that m."""
    found: Values = {}
    seeds = study.seeds[: recipes.SWEPT_SEEDS]
    for size in study.plan.sweep if study.side.source == PAPER else study.plan.sweep[:-1]:
        sized = {name: one._replace(n_components=size) for name, one in recipes.strategies(study.layout).items()}
        study.test_ahead((one, seed) for one in sized.values() for seed in seeds)
        each = {name: [study.tested(one, seed).measures()[BALANCED] for seed in seeds] for name, one in sized.items()}
        means = {name: float(np.mean(values)) for name, values in each.items()}
        found[str(size)] = means | {"range": float(np.ptp([*means.values()])), "seeds": len(seeds)}
    return found


def strategy_costs(study: Study) -> Values:
    base = recipes.strategies(study.layout) | {"QI-AWNS": tuned_weights(study)[-1]}
    return {name: study.costs(recipe) | {"megabytes": study.megabytes(recipe)} for name, recipe in base.items()}


def search_costs(study: Study) -> Values:
    """On the last fold."""
    search = sum(study.seconds(one, study.rounds[-1].tuning) for one in search_candidates(study))
    fixed, final = (study.costs(one)["fit_seconds"] for one in (FIXED[study.layout], searched(study)[-1]))
    rows = {"Fixed, one fit": fixed, "Search": search, "Final fit": final, "Search and final fit": search + final}
    return {name: {"fit_seconds": seconds} for name, seconds in rows.items()}


def _weighings(study: Study) -> list[Kernel]:
    base = recipes.strategies(study.layout)["QI-AWNS"]
    return [base._replace(importance_weights=weights) for weights in CANDIDATE_WEIGHTS[: study.plan.grid]]


def _by_seed(study: Study) -> dict[str, list[Scored]]:
    """The strategies that every seed has."""
    each = [strategy_answers(study, seed) for seed in study.seeds]
    return {name: [one[name] for one in each] for name in each[-1]}


def _gaps(study: Study) -> dict[tuple[str, str], Floats]:
    """QI-AWNS's balanced accuracy less a rival's, on each fold of each seed."""
    trials = {name: np.concatenate([one.by_fold(BALANCED) for one in seeds]) for name, seeds in _by_seed(study).items()}
    protocols = [protocol for protocol in PROTOCOLS if f"QI-AWNS, {protocol}" in trials]
    return {
        (name, protocol): trials[f"QI-AWNS, {protocol}"] - trials[name] for protocol in protocols for name in RIVALS
    }


def _tested(study: Study, entries: Mapping[str, Recipe | list[Kernel]], seed: int | None = None) -> dict[str, Scored]:
    study.test_ahead((entry, seed) for entry in entries.values())
    return {name: study.tested(entry, seed) for name, entry in entries.items()}


def _measured(rows: Mapping[str, Scored]) -> Values:
    return {name: scored.measures() for name, scored in rows.items()}


def _bounds(key: str, interval: Estimate) -> dict[str, float]:
    return {f"{key}_low": _known(interval.low), f"{key}_high": _known(interval.high)}


def _known(value: float | None) -> float:
    return np.nan if value is None else value
