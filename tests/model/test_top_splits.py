"""Batches go through the top splits in blocks, and single rows do not. Both must give the same, right answers."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from tests.model.test_tree import from_scikit_learn
from wardwatch import C45Classifier
from wardwatch.learn.forest.conversion import from_sklearn, joined
from wardwatch.learn.forest.fitting import fit_forest
from wardwatch.learn.forest.inputs import Inputs
from wardwatch.learn.forest.settings import ForestSettings
from wardwatch.model.detector import Feature, Model
from wardwatch.model.forest import Forest
from wardwatch.model.forest.arrays import SHARES, SOFTMAX
from wardwatch.model.top_splits import MAX_SPLITS
from wardwatch.model.tree import Tree
from wardwatch.training.prediction import SCHEMA, TREE, Predictor

RANDOM = np.random.default_rng(0)
ROWS, LABELS = RANDOM.random((1500, 6), np.float32), RANDOM.integers(0, 3, 1500)
VIEWS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "reversed": lambda rows: rows[::-1, ::-1].copy()[::-1, ::-1],
    "part of wider rows": lambda rows: np.repeat(rows, 50, axis=1)[:, ::50],
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("depth", [3, None])
def test_rows_in_any_layout_get_scikit_learns_answers(depth, view, dtype):
    cart = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=2, random_state=0).fit(ROWS, LABELS)
    tree, rows = from_scikit_learn(cart), view(ROWS[:, ::-1].astype(dtype))
    assert len(tree.layout.top) == min(MAX_SPLITS, tree.n_nodes // 2)
    np.testing.assert_allclose(tree.probabilities(rows), cart.predict_proba(rows))
    np.testing.assert_array_equal(tree.likeliest(rows), cart.predict(rows))

    grown = RandomForestClassifier(9, max_depth=depth, min_samples_leaf=2, random_state=0).fit(ROWS, LABELS)
    trees = [from_sklearn(one, Inputs(ROWS, [False] * 6), np.arange(3)) for one in grown.estimators_]
    forest = joined(trees, "abc", np.zeros(3), SHARES)
    np.testing.assert_allclose(forest.probabilities(rows), grown.predict_proba(rows), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_missing_values_and_categories_get_the_same_answer_in_a_batch_as_alone(dtype):
    rows = np.column_stack((ROWS, RANDOM.integers(0, 4, len(ROWS)))).astype(dtype)
    labels = np.where(rows[:, 0] > 0.5, 2 + rows[:, 6] % 2, rows[:, 2] > rows[:, 3]).astype(int)
    tree = C45Classifier(nominal=[6]).fit(rows, labels).tree_
    assert len(tree.layout.top) > 1
    assert np.isnan(tree.threshold[tree.branches > 0]).any()
    rows[RANDOM.random(rows.shape) < 0.15] = np.nan
    alone = np.concatenate([tree.probabilities(row[None]) for row in rows])
    np.testing.assert_array_equal(tree.probabilities(rows), alone)
    np.testing.assert_array_equal(tree.likeliest(rows), alone.argmax(axis=1))


@pytest.mark.parametrize("threshold", [0.1, -0.1, 1e300, -1e300, 1e-50, -1e-50, np.inf])
def test_float32_rows_meet_the_exact_threshold(threshold):
    stump = Tree(("a", "b"), [0, -1, -1], [threshold, 0, 0], [2, 0, 0], [[1, 1], [1, 0], [0, 1]])
    edge = np.finfo(np.float32).max
    rows = np.resize(
        np.array([0.1, -0.1, 0.099999994, -0.099999994, 0, edge, -edge, np.inf, -np.inf], np.float32), (64, 1)
    )
    np.testing.assert_array_equal(stump.likeliest(rows), rows[:, 0].astype(float) > threshold)


@pytest.mark.parametrize("lead", [0, 1e-9, 0.3, 17, 690])
def test_the_softmax_is_numpys(lead):
    leaf = Forest(("a", "b", "c"), [1], [-1], [], [], [], [1], [1], [0], [0], [0, lead, -1e30], [SOFTMAX])
    powers = np.exp([-lead, 0, -np.inf])
    np.testing.assert_allclose(leaf.probabilities(np.zeros((65, 1))), [powers / powers.sum()] * 65, rtol=1e-12)


@pytest.mark.parametrize("count", [1, 63, 64, 65, 577])
def test_threads_share_a_model_on_rows_that_are_unaligned_or_repeat_in_memory(count):
    cart = DecisionTreeClassifier(random_state=0).fit(ROWS, LABELS)
    forest = joined([from_sklearn(cart, Inputs(ROWS, [False] * 6), np.arange(3))], "abc", np.zeros(3), SHARES)
    records = np.zeros(count, [("flag", np.uint8), ("values", np.float32, 6)])
    records["values"] = ROWS[:count, ::-1]
    batches = [records["values"], np.broadcast_to(ROWS[0], (count, 6)), np.broadcast_to(ROWS[:count, :1], (count, 6))]
    for model in from_scikit_learn(cart), forest:
        with ThreadPoolExecutor(3) as pool:
            for rows, found in zip(batches * 3, pool.map(model.probabilities, batches * 3), strict=True):
                np.testing.assert_allclose(found, cart.predict_proba(rows))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_small_boosted_trees_give_the_same_answer_in_a_batch_as_alone(dtype):
    features = tuple(Feature(f"x{at}") for at in range(6))
    settings = ForestSettings("xgboost", {"n_estimators": 7, "max_depth": 4})
    labels = (ROWS[:, 0] + ROWS[:, 1] > 1) + (ROWS[:, 2] > ROWS[:, 3]).astype(int)
    forest = fit_forest(ROWS.astype(float), labels, features, "abc", settings)
    assert forest.layout.groups["is_small"].all()
    assert forest.n_trees % 8
    rows = np.where(np.random.default_rng(1).random((200, 6)) < 0.1, np.nan, ROWS[:200]).astype(dtype)
    alone = np.concatenate([forest.probabilities(row[None]) for row in rows])
    np.testing.assert_array_equal(forest.probabilities(rows), alone)


@pytest.mark.parametrize("count", [0, 1, 700])
def test_a_loaded_trees_decisions_follow_from_its_probabilities(count):
    estimator = C45Classifier().fit(ROWS, LABELS)
    rows = np.where(np.random.default_rng(1).random((count, 6)) < 0.1, np.nan, ROWS[:count])
    found = Predictor(Model("c45", SCHEMA, estimator.features_, {TREE: estimator.tree_})).decide(rows)
    chances = estimator.tree_.probabilities(rows)
    attack = chances[:, 1] + chances[:, 2]
    np.testing.assert_array_equal(found.probabilities, chances)
    np.testing.assert_array_equal(found.scores, attack.clip(max=1))
    np.testing.assert_array_equal(found.alerts, attack > 0.5)
    np.testing.assert_array_equal(found.classes, (1 + chances[:, 1:].argmax(axis=1)) * (attack > 0.5))
