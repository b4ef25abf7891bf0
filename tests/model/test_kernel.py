import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from wardwatch.model.kernel import Kernel, responses


def example(**changes):
    """A count that is squashed and clipped, a plain number, and two categories of a third column."""
    random = np.random.default_rng(0)
    arrays = {
        "column": [0, 3, 1, 1],
        "category": [-1, -1, 0, 2],
        "squash": [1, 0, 0, 0],
        "low": [0, -np.inf, 0, 0],
        "high": [3, np.inf, 1, 1],
        "mean": [1, 2, 0.5, 0.25],
        "scale": [2, 4, 0.5, 0.5],
        "benign": [1, 2, 0, 0],
        "points": random.normal(size=(37, 4)),
        "phases": [],
        "gamma": [0.3],
        "weights": random.normal(size=(3, 37)),
        "intercepts": [1, 0, -1],
        "sharpness": [2],
    }
    return Kernel(("benign", "scan", "flood"), **arrays | changes)


ROWS = np.array([[np.e - 1, 2, 9, 6], [1e9, 0, 9, -2], [np.nan] * 4, [np.inf, 1, 9, np.inf], [-5, 7, 9, 1e308]])
INPUTS = np.array([[0, 1, -1, 1.5], [1, -1, 1, -0.5], [0, 0, 0, 0], [1, 0, -1, -0.5], [-0.5, 1e9, -1, -0.5]])


def test_inputs_are_squashed_clipped_scaled_and_filled():
    np.testing.assert_allclose(example().inputs(ROWS), INPUTS, atol=1e-15)


@pytest.mark.parametrize("phases", [[], np.arange(37.0)])
def test_scores_follow_the_formula(phases):
    kernel = example(phases=phases)
    points = kernel.points.astype(float)
    mapped = np.cos(INPUTS @ points.T + phases) if len(phases) else np.exp(-0.3 * cdist(INPUTS, points, "sqeuclidean"))
    decisions = mapped @ kernel.weights.T + kernel.intercepts
    np.testing.assert_allclose(kernel.decisions(ROWS)[:4], decisions[:4], atol=1e-11)
    np.testing.assert_allclose(kernel.probabilities(ROWS), softmax(2 * decisions, axis=1), atol=1e-5)


def test_the_exponential_is_accurate_at_every_distance():
    distances = np.linspace(0, 30, 20_001)[:, None]
    found = responses(distances, np.zeros((1, 1), np.float32), 1)
    assert np.abs(found - np.exp(-np.square(distances))).max() < 1e-13


def test_a_score_depends_on_neither_batch_nor_layout():
    kernel, rows = example(), np.random.default_rng(1).integers(0, 4, (50, 4)).astype(float)
    whole, picks = kernel.probabilities(rows), np.array([7, 3, 7], np.int32)
    assert np.array_equal(whole, np.concatenate([kernel.probabilities(row[None]) for row in rows]))
    assert np.array_equal(whole, kernel.probabilities(np.asfortranarray(rows, np.float32)))
    assert np.array_equal(whole[picks], kernel.probabilities(rows, picks))
    assert np.array_equal(whole, kernel.with_columns([3, 2, 1, 0]).probabilities(rows[:, ::-1]))
    assert np.array_equal(whole, pickle.loads(pickle.dumps(kernel)).probabilities(rows))
    assert kernel.probabilities(rows[:0]).shape == (0, 3)


def test_a_contribution_is_the_fall_in_log_odds():
    kernel = example()
    found = kernel.contributions(ROWS[0], 1)
    assert sorted(dict(found)) == list(kernel.used_columns) == [0, 1, 3]
    assert found == sorted(found, key=lambda pair: -pair[1])
    for column, amount in found:
        pair = np.array([ROWS[0], ROWS[0]])
        pair[1, column] = kernel.typical(column)
        chances = kernel.probabilities(pair)[:, 1]
        assert amount == pytest.approx(-np.diff(np.log(chances / (1 - chances)))[0])


def test_rows_and_picks_are_checked():
    with pytest.raises(ValueError, match="reads column 3, but there are only 3"):
        example().probabilities(ROWS[:, :3])
    for pick in (-1, 5):
        with pytest.raises(IndexError):
            example().probabilities(ROWS, np.array([pick], np.int32))


@pytest.mark.parametrize(
    "change",
    [
        {"classes": ("a", "a", "b")},
        {"column": [0, -1, 1, 1]},
        {"column": [0, 1]},
        {"category": [-2, -1, 0, 2]},
        {"low": [4, 0, 0, 0]},
        {"high": [np.nan, 1, 1, 1]},
        {"scale": [0, 1, 1, 1]},
        {"points": np.full((37, 4), np.inf)},
        {"points": np.zeros(37)},
        {"phases": [1]},
        {"gamma": [-1]},
        {"gamma": []},
        {"weights": np.zeros((3, 36))},
        {"weights": np.full((3, 37), 1e308)},
        {"intercepts": [0, np.nan, 0]},
    ],
)
def test_arrays_that_are_no_model_are_refused(change):
    with pytest.raises(ValueError, match=r"class|input|value"):
        replace(example(), **change)


def test_the_model_and_its_settings_load_without_scikit_learn():
    code = "import sys; from wardwatch.learn.kernel.settings import KernelSettings; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
