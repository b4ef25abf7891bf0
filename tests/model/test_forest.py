import pickle
from dataclasses import replace

import numpy as np
import pytest

from wardwatch.model.detector import Feature, Model
from wardwatch.model.file import model_from_bytes, model_to_bytes
from wardwatch.model.forest import Forest
from wardwatch.model.forest.arrays import ARRAYS, SHARES, SOFTMAX
from wardwatch.model.forest.reasons import Tracer
from wardwatch.model.rules import traced_reason

FEATURES = (Feature("rate", "Hz"), Feature("protocol", categories=("tcp", "udp")))
# rate <= 20: benign; else udp: flood, or else mostly scan. And a second tree that asks only whether rate is missing.
FOREST = Forest(
    ("benign", "flood", "scan"),
    sizes=[5, 3],
    column=[0, -1, 1, -1, -1, 0, -1, -1],
    threshold=[20, 1, np.inf],
    nominal=[0, 1, 0],
    missing=[1, 0, 1],
    weight=[8, 1, 1, 9, 1],
    votes=[1, 2, 1, 1, 1],
    label=[0, 0, 2, 1, 0, 2],
    value=[1, 0.25, 0.75, 1, 1, 1],
    base=[0, 0, 0],
    link=[SHARES],
)
ROWS = np.array([[20, 1], [-np.inf, 0], [np.inf, 1], [21, 0], [21, np.nan], [np.nan, 1]])
SUMS = np.array([[2, 0, 0], [2, 0, 0], [1, 1, 0], [1.25, 0, 0.75], [1.25, 0, 0.75], [0, 1, 1]])


def test_leaves_add_up_under_either_link():
    assert FOREST.probabilities(ROWS).tolist() == (SUMS / 2).tolist()
    odds = np.exp(SUMS + np.array([0, 1, -1]))
    boosted = replace(FOREST, link=[SOFTMAX], base=[0, 1, -1])
    assert boosted.probabilities(ROWS) == pytest.approx(odds / odds.sum(axis=1, keepdims=True))


def test_picks_columns_and_no_rows():
    assert FOREST.probabilities(ROWS, np.array([5, 0], np.int32)).tolist() == (SUMS[[5, 0]] / 2).tolist()
    assert FOREST.with_columns([1, 0]).probabilities(ROWS[:, ::-1]).tolist() == (SUMS / 2).tolist()
    assert FOREST.probabilities(ROWS[:0]).shape == (0, 3)
    with pytest.raises(IndexError):
        FOREST.probabilities(ROWS, np.array([-1], np.int32))
    with pytest.raises(ValueError, match="only 1 columns"):
        FOREST.probabilities(ROWS[:, :1])


def test_a_reason_gives_observed_values():
    assert traced_reason(Tracer(FOREST, 1), FEATURES, np.array([64.0, 1])) == "rate is 64 Hz (> 20 Hz); protocol is udp"
    assert traced_reason(Tracer(FOREST, 2), FEATURES, np.array([np.nan, 1])) == "rate is missing"


@pytest.mark.parametrize(
    ("threshold", "below", "above"),
    [
        (9.11999940872192, "< 9.12", ">= 9.12"),  # as XGBoost's "< 9.12" is stored
        (9.120000362396238, "<= 9.12", "> 9.12"),  # and scikit-learn's "<= 9.12"
        (0.1, "<= 0.1", "> 0.1"),
        (0, "<= 0", "> 0"),
        (-1e300, "<= -1e+300", "> -1e+300"),
    ],
)
def test_a_reason_states_a_threshold_as_the_data_does(threshold, below, above):
    stump = Forest("abc", [3], [0, -1, -1], [threshold], [0], [0], [1, 1], [1, 1], [1, 2], [1, 1], [0] * 3, [SHARES])
    assert traced_reason(Tracer(stump, 1), FEATURES, np.array([-np.inf])) == f"rate is -inf Hz ({below} Hz)"
    assert traced_reason(Tracer(stump, 2), FEATURES, np.array([10.0])) == f"rate is 10 Hz ({above} Hz)"


def test_it_survives_the_file_and_a_pickle():
    content = model_to_bytes(Model("forest", "table", FEATURES, {"classes": FOREST}))
    for copy in (model_from_bytes(content, "it").forests["classes"], pickle.loads(pickle.dumps(FOREST))):
        assert all(np.array_equal(getattr(copy, name), getattr(FOREST, name)) for name in ARRAYS)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"sizes": [5, 2]}, "do not add up to the nodes"),
        ({"sizes": [4, 4]}, "branches do not add up"),
        ({"column": [-1, 0, 1, -1, -1, 0, -1, -1]}, "cannot be reached"),
        ({"threshold": [np.nan, 1, 0]}, "impossible test"),
        ({"threshold": [20, 0.5, 0]}, "no category"),
        ({"votes": [1, 3, 0, 1, 1]}, "no vote"),
        ({"label": [0, 0, 3, 1, 0, 2]}, "no class"),
        ({"value": [1, 1, 1, 1, 1, np.inf]}, "too great"),
        ({"value": [1, 1, 1, 1, 1, 0]}, "not positive"),
        ({"link": [2]}, "no such link"),
    ],
)
def test_arrays_that_are_no_forest_are_refused(changes, fault):
    with pytest.raises(ValueError, match=fault):
        replace(FOREST, **changes)


def test_splits_must_fit_the_features():
    for features in (FEATURES[::-1], (FEATURES[0], Feature("protocol", categories=("tcp",)))):
        with pytest.raises(ValueError, match="does not fit its feature's categories"):
            Model("forest", "table", features, {"classes": FOREST})


def test_damaged_arrays_are_refused_or_give_probabilities():
    random, survivors = np.random.default_rng(0), 0
    for _ in range(1500):
        name = random.choice(list(ARRAYS))
        array = getattr(FOREST, name).copy()
        array.view(np.uint8)[random.integers(array.nbytes)] = random.choice([0, 1, 2, 3, 127, 255])
        try:
            damaged = replace(FOREST, **{name: array[: len(array) - (random.random() < 0.1)]})
            found = damaged.probabilities(ROWS)
        except ValueError:
            continue
        survivors += 1
        assert found.sum(axis=1) == pytest.approx(1)
    assert 100 < survivors < 1400
