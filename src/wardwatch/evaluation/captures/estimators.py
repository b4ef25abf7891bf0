"""A scikit-learn classifier in the place of a view's tree."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from wardwatch.errors import InputError
from wardwatch.evaluation.competitors import Competitor
from wardwatch.evaluation.estimators import probabilities_of
from wardwatch.learn.sampling import subsample
from wardwatch.sensor.first_stage import tree_name
from wardwatch.training.examples import View
from wardwatch.training.fitting import AT_THRESHOLD, Weighted
from wardwatch.training.views import VIEWS


@dataclass(frozen=True)
class EstimatorScorer:
    estimator: Any
    columns: tuple[int, ...]
    weights: NDArray[np.float64]  # of benign and attack

    def probabilities(self, rows: NDArray[np.float32], picks: NDArray[np.int32]) -> NDArray[np.float64]:
        chosen = rows[picks[:, None], self.columns].astype(np.float64)
        weighted = probabilities_of(self.estimator, chosen, 2) * self.weights
        return np.asarray(weighted / weighted.sum(axis=1, keepdims=True))


def fit_estimator(
    competitor: Competitor, settings: dict[str, Any], seed: int, view: View, weighted: Weighted
) -> EstimatorScorer:
    """Like a tree, it alerts where attack is the likelier class, unless the threshold was asked for."""
    rows, labels, weights = weighted
    if competitor.most_rows and len(rows) > competitor.most_rows:
        attacks = min(int(labels.sum()), competitor.most_rows // 2)  # they are few, so they may take half of the room
        picks = subsample(labels, (competitor.most_rows - attacks, attacks), np.random.default_rng(seed))
        weights = weights * (np.bincount(labels) / np.bincount(labels[picks]))[labels]
        rows, labels, weights = rows[picks], labels[picks], weights[picks]
    try:
        estimator, inputs = competitor.estimator(settings, seed), rows.astype(np.float64)
        if parameter := _weight_parameter(estimator):
            estimator.fit(inputs, labels, **{parameter: weights})
        else:
            picks = np.repeat(np.arange(len(rows)), np.rint(weights / weights.min()).astype(int))
            estimator.fit(inputs[picks], labels[picks])
    except ValueError as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{competitor.name} cannot be fitted on the rows of {tree_name(*view)}: {cause}") from error
    return EstimatorScorer(estimator, VIEWS[view], np.ones(2) if competitor.second == "threshold" else AT_THRESHOLD)


def _weight_parameter(estimator: Any) -> str | None:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{inner}" if (inner := _weight_parameter(last)) else None
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
