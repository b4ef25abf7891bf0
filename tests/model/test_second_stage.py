from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from tests.model.example import MODEL, TREE
from wardwatch import load_model
from wardwatch.model.agent import Agent
from wardwatch.model.file import save_model
from wardwatch.model.history import state_names
from wardwatch.model.hybrid import leaf_positions
from wardwatch.model.network import weight_count
from wardwatch.model.novelty import Novelty
from wardwatch.model.picture import draw
from wardwatch.model.rules import describe
from wardwatch.model.second_stage import LEARNING_ROWS, SecondStage

SEED = 9  # one whose network takes every action
ENVELOPE = Novelty([0, 0, 0], [1, 1, 1], [1, 1, np.inf])


def random_agent(state="history", classes=3, **options):
    sizes = (len(state_names(state, classes)), 19, 33, classes)
    return Agent(state, sizes, np.random.default_rng(SEED).normal(0, 0.2, weight_count(sizes)), **options)


def batch(count=400):
    random = np.random.default_rng(1)
    return random.dirichlet([0.3] * 3, count), random.integers(4, size=count), random.exponential(size=(count, 2))


def binary(scores):
    return np.column_stack((1 - np.array(scores), scores))


def test_the_threshold_and_the_recent_scores():
    decisions = SecondStage(None, 2).decide(binary([0.28, 0.29, 0.9, 0.5, 0.1]), np.array([0, 0, 1, 0, 0]))
    assert decisions["action"].tolist() == [0, 1, 1, 1, 0]
    assert decisions["opens"].tolist() == [False, True, True, False, False]
    assert decisions[-1][["mean", "peak", "rows"]].item() == pytest.approx((1.17 / 4, 0.5, 4))


def test_decisions_are_those_of_the_network_in_numpy():
    agent = random_agent()
    values, weights = SecondStage(agent, 4).states(*batch()).astype(float), agent.weights
    for inputs, outputs in pairwise(agent.sizes):
        layer, weights = np.split(weights, [(inputs + 1) * outputs])
        values = np.maximum(values, 0) @ layer[:-outputs].reshape(inputs, outputs) + layer[-outputs:]
    decisions = SecondStage(agent, 4).decide(*batch())
    assert len(set(decisions["action"])) > 1
    np.testing.assert_array_equal(decisions["action"], values.argmax(axis=1))
    np.testing.assert_allclose(decisions["score"], (2 + values[:, 1:].max(axis=1) - values[:, 0]) / 7, atol=1e-5)


def test_the_history_of_one_burst():
    agent = random_agent(classes=2)
    states = SecondStage(agent, 1).states(binary([1, 1] + [0] * 8), np.zeros(10, int))
    state = dict(zip(agent.inputs, states[-1], strict=True))
    assert state["mean score, half-life 1"] == pytest.approx(0.75 / 2**8)
    assert (state["greatest score of the last 8 rows"], state["greatest score of the last 16 rows"]) == (0, 1)
    assert state["fading peak of the score, half-life 4"] == pytest.approx(0.25)
    assert state["length of the latest burst of high scores"] == pytest.approx(2 / 10)
    assert state["how recent that burst is"] == pytest.approx(16 / 24)


def test_batches_other_devices_and_forgotten_ones_change_nothing():
    (probabilities, slots, rows), agent = batch(), random_agent()
    rows = np.column_stack((rows, slots))
    whole = SecondStage(agent, 4, envelope=ENVELOPE).decide(probabilities, slots, rows=rows)
    stage = SecondStage(agent, 4, envelope=ENVELOPE)
    pieces = [stage.decide(probabilities[a:b], slots[a:b], rows=rows[a:b]) for a, b in pairwise((0, 1, 1, 77, 400))]
    assert np.concatenate(pieces).tolist() == whole.tolist()
    stage.forget(2)
    own = slots == 1
    assert stage.decide(probabilities[own], slots[own] + 1, rows=rows[own]).tolist() == whole[own].tolist()


@pytest.mark.parametrize(("score", "learns"), [(0.9, False), (0.1, True)])
def test_a_device_learns_its_envelope_only_while_quiet(score, learns):
    rows = np.repeat([[1.0, 1, 0], [50, 1, 0]], (LEARNING_ROWS, 300), axis=0)
    scores = binary([0] * LEARNING_ROWS + [score] * 300)
    own = SecondStage(None, 1, envelope=ENVELOPE).novelty(scores, np.zeros(len(rows), int), rows)[:, 1]
    assert own[LEARNING_ROWS] == pytest.approx(np.log(51 / 2))
    assert (own[-1] < 0.1) == learns


def test_the_gate_leaves_sure_rows_to_stage_1():
    probabilities, leaves = batch()[0], np.zeros(400)
    gated, free = (
        SecondStage(random_agent("paper", gate=gate), 0).decide(probabilities, None, leaves=leaves)["action"]
        for gate in (0.8, None)
    )
    assert gated.tolist() == np.where(probabilities.max(axis=1) >= 0.8, probabilities.argmax(axis=1), free).tolist()
    assert gated.tolist() != free.tolist()


def test_leaf_positions():
    rows = np.array([[1, 0, 0], [30, 0, 1], [30, 0, 0], [60, 0, 0]], float)
    np.testing.assert_allclose(leaf_positions(TREE, rows), [0, 0.25, 0.75, 1])


def test_arrays_that_do_not_fit_are_refused():
    probabilities, slots, novelty = batch()
    with pytest.raises(IndexError, match="a slot is not among the 3"):
        SecondStage(random_agent(), 3).decide(probabilities, slots)
    for arguments in (probabilities[:, :2], slots), (probabilities, slots[1:]), (probabilities, slots, novelty[1:]):
        with pytest.raises(ValueError, match="each"):
            SecondStage(random_agent(), 4).decide(*arguments)


def test_stage_2_is_saved_and_explained(tmp_path):
    agent = random_agent("paper", 2, gate=0.9, threshold=0.2)
    model = replace(MODEL, kind="hybrid", settings={"a": [1]}, novelties={"benign": ENVELOPE}, agent=agent)
    save_model(model, tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert (loaded.settings, loaded.agent.sizes, loaded.agent.threshold) == ({"a": [1]}, agent.sizes, 0.2)
    np.testing.assert_array_equal(loaded.agent.weights, agent.weights)
    np.testing.assert_array_equal(loaded.novelties["benign"].scale, ENVELOPE.scale)
    assert {"    its leaf", "  Stage 1 decides alone where its confidence is 0.9 or more."} <= set(describe(loaded))
    assert "Stage 2: a Q-network with layers of 4, 19, 33, 2 units" in draw(loaded)
    assert "Stage 2: an alert where the score is above 0.286" in describe(replace(loaded, agent=None))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"state": "other"}, "state is one of"),
        ({"state": "history"}, "do not fit its state"),
        ({"sizes": (4, 0, 2)}, "from 1 to"),
        ({"sizes": (4, 2.0)}, "from 1 to"),
        ({"sizes": (4, 20, 33, 2)}, "weights do not fit"),
        ({"sizes": (4, 2), "weights": [np.nan] * 10}, "not a number"),
        ({"threshold": 1.0}, "impossible"),
    ],
)
def test_an_impossible_agent_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        replace(random_agent("paper", 2), **change)
