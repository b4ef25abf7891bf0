import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import entropy
from sklearn.datasets import make_classification
from sklearn.feature_selection import SelectPercentile
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import minmax_scale
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from tests.learn.kernels import reference, wustl_split
from wardwatch import NystromClassifier, NystromTransformer
from wardwatch.learn.kernel import fitting, landmarks
from wardwatch.learn.kernel.fitting import fit_kernel
from wardwatch.learn.kernel.maps import fourier_map
from wardwatch.learn.kernel.samples import thinned
from wardwatch.learn.kernel.settings import KernelSettings
from wardwatch.model.detector import Feature
from wardwatch.model.kernel import ARRAYS

STRATEGIES = ("uniform", "kmeans", "leverage", "qi-awns")


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """Matrices this small only make threads wait for each other."""
    with threadpool_limits(1):
        yield


def table(classes=2, rows=1200, **options):
    return make_classification(rows, 6, n_informative=4, n_classes=classes, flip_y=0.03, random_state=0, **options)


@parametrize_with_checks([NystromClassifier(60), NystromTransformer(20), NystromTransformer(20, landmarks="qi-awns")])
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or the check of that interface skips itself
    check(estimator)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("balance", ["none", "weights"])
@pytest.mark.parametrize("head", ["logistic", "svm"])
def test_decisions_are_scikit_learns(classes, balance, head):
    X, y = table(classes, weights=[0.6] + [0.4 / (classes - 1)] * (classes - 1))
    X, y = np.r_[X, X[:200]] * [1, 10, 100, 1, 1, 0.01] + 50, np.r_[y, y[:200]]
    points, weights = X[np.r_[:40, :10]], np.ones(len(y))
    peer = LogisticRegression(C=10, solver="newton-cholesky", tol=1e-10)
    peer = reference(X, y, points, head=LinearSVC(C=10, tol=1e-10) if head == "svm" else peer)
    if balance == "weights":
        weights = (len(y) / classes / np.bincount(y))[y]
    peer[-1].fit(peer[:-1].transform(X), y, weights)
    ours = NystromClassifier(C=10, landmarks=points, head=head, balance=balance).fit(X, y)
    assert ours.kernel_.n_components == 40
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=0.02)
    assert np.array_equal(ours.predict_proba(X).argmax(axis=1), ours.predict(X))


@pytest.mark.parametrize("copies", [1, 2])
def test_wustl_labels_are_scikit_learns(data, copies):
    X, y, test, _ = wustl_split(data)
    points = np.tile(X[: 600 // copies], (copies, 1))
    ours = NystromClassifier(landmarks=points).fit(X, y)
    assert np.mean(ours.predict(test) == reference(X, y, points).predict(test)) >= 0.999
    assert sum(getattr(ours.kernel_, name).nbytes for name in ARRAYS) < 60_000


def test_the_map_is_exact_when_every_row_is_a_landmark():
    X = table(rows=80)[0] + 1e6
    features = NystromTransformer(80).fit_transform(X)
    np.testing.assert_allclose(features @ features.T, rbf_kernel(X - 1e6, gamma=0.1), atol=1e-6)


def test_waves_approximate_the_kernel():
    X, features = table(rows=40)[0], np.empty((40, 5000))
    fourier_map(5000, 6, 0.1, np.random.default_rng(0)).fill(X, features)
    np.testing.assert_allclose(features @ features.T, rbf_kernel(X, gamma=0.1), atol=0.06)


@pytest.mark.parametrize(
    "options",
    [
        *({"landmarks": name} for name in STRATEGIES),
        {"landmarks": "qi-awns", "importance_weights": "search", "pool": None},
        {"map": "fourier", "head": "svm", "gamma": "scale"},
        {"balance": "smote"},
    ],
)
def test_every_way_learns_a_ring_and_follows_its_seed(options):
    X = np.random.default_rng(0).normal(size=(1500, 2))
    y = np.digitize(np.hypot(*X.T), [0.8, 1.6])
    first, again, other = (
        NystromClassifier(40, random_state=seed, **options).fit(X[:1000], y[:1000]) for seed in (1, 1, 2)
    )
    assert first.score(X[1000:], y[1000:]) > 0.9
    assert np.array_equal(first.predict_proba(X), again.predict_proba(X))
    assert not np.array_equal(first.kernel_.points, other.kernel_.points)


def test_the_four_scores_are_the_papers():
    X, y = table(rows=300, weights=[0.8])
    X, y, pool = np.r_[X, X[[0] * 15]], np.r_[y, y[[0] * 15]], np.arange(0, 300, 3)
    linear = LogisticRegression(tol=1e-10).fit(X, y)
    expected = [
        entropy(linear.predict_proba(X[pool]), axis=1),
        1 / (1 + np.abs(linear.decision_function(X[pool]))),
        1 / (1 + np.sort(cdist(X[pool], X))[:, 1:11].mean(axis=1)),
        1 - np.bincount(y)[y[pool]] / len(y),
    ]
    np.testing.assert_allclose(landmarks.importance_scores(X, y, pool), minmax_scale(np.transpose(expected)), atol=1e-3)


def test_the_draw_is_a_measurement_of_the_amplitudes():
    scores, random = np.array([0, 0.1, 0.3, 0.6, 1]), np.random.default_rng(0)
    amplitudes = np.sqrt(scores + 1e-8) / np.linalg.norm(np.sqrt(scores + 1e-8))
    chances = np.square(amplitudes)
    pairs = np.zeros((5, 5))
    np.add.at(pairs, tuple(np.transpose([landmarks.draw(scores, 2, random) for _ in range(20_000)])), 1 / 20_000)
    np.testing.assert_allclose(pairs, np.outer(chances / (1 - chances), chances) * (1 - np.eye(5)), atol=0.01)
    assert landmarks.draw(scores, 2, random, top_m=True).tolist() == [4, 3]


def test_leverage_is_equation_5():
    X = table(rows=60)[0]
    gram = rbf_kernel(X, gamma=0.1)
    expected = np.diag(gram @ np.linalg.inv(gram + 0.1 * np.eye(60)))
    np.testing.assert_allclose(landmarks.leverage_scores(X, 0.1, 0.1), expected, atol=1e-5)


def test_the_pool_keeps_the_classes_in_proportion():
    labels = np.repeat([0, 1, 2], [700, 200, 100])
    pool = landmarks.candidate_pool(labels, 50, np.random.default_rng(0))
    assert np.bincount(labels[np.unique(pool)]).tolist() == [35, 10, 5]


@pytest.mark.parametrize("percentile", [25, 50, 90])
def test_selection_is_scikit_learns_and_a_constant_scores_zero(percentile):
    X, y = table()
    peer, ours = SelectPercentile(percentile=percentile).fit(X, y), NystromClassifier(10, percentile=percentile)
    assert ours.fit(X, y).support_.tolist() == peer.get_support().tolist()
    assert ours.kernel_.used_columns == tuple(peer.get_support(indices=True))
    np.testing.assert_allclose(ours.fit(np.c_[X, np.full(len(X), 0.1)], y).scores_, [*peer.scores_, 0])


@pytest.mark.parametrize("balance", ["weights", "smote"])
def test_balancing_finds_more_of_a_rare_class_and_survives_a_tiny_one(balance):
    X, y = table(rows=3000, weights=[0.92], class_sep=0.5)
    y[:3] = [2, 3, 3]
    plain, balanced = (NystromClassifier(30, C=1, balance=how).fit(X[:2000], y[:2000]) for how in ("none", balance))
    recalls = [recall_score(y[2000:] == 1, model.predict(X[2000:]) == 1) for model in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.2


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_with_categories_and_gaps(frame):
    columns = {"protocol": ["tcp", "udp", "arp", None] * 20, "size": [1.0, 2.0, None, 4.0, np.inf] * 16}
    model = NystromClassifier().fit(frame(columns), ["benign", "flood", "benign", "benign"] * 20)
    new = frame({"size": [2.0, None, 1.0], "protocol": ["udp", "tcp", "sctp"]})
    assert model.predict(new).tolist() == ["flood", "benign", "benign"]


def test_landmarks_can_be_given_back():
    X, y = table()
    first = NystromClassifier(30, landmarks="kmeans", squash=True, percentile=50).fit(X, y)
    second = NystromClassifier(landmarks=first.landmarks_, squash=True, percentile=50).fit(X, y)
    np.testing.assert_allclose(first.decision_function(X), second.decision_function(X), atol=1e-3)


def test_clipping_catches_an_attack_stronger_than_any_seen():
    random = np.random.default_rng(0)
    X, y = np.r_[random.uniform(1, 50, 900), random.uniform(1e3, 1e4, 100)][:, None], np.repeat([0, 1], [900, 100])
    model = NystromClassifier(50, gamma=1, squash=True, clip=True).fit(X, y)
    assert model.predict_proba([[1e12], [np.inf]])[:, 1].min() > 0.95
    assert model.kernel_.typical(0) == np.median(X[:900])


@pytest.mark.parametrize("head", ["logistic", "svm"])
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(("held", "spread"), [([0], 1), ([2], 1), ([1, 3], 1), ([0, 1, 3], 1), ([0, 1], 0)])
def test_absent_classes_and_constant_rows(held, spread, strategy, head):
    labels = np.resize(held, 60)
    rows, settings = (
        (spread * (labels + np.linspace(0, 0.1, 60)))[:, None],
        KernelSettings(9, 1, 100, strategy, head=head),
    )
    chances = fit_kernel(rows, labels, [Feature("x")], "abcd", settings).probabilities(rows)
    assert np.flatnonzero(chances.sum(axis=0)).tolist() == held
    np.testing.assert_allclose(chances[np.arange(60), labels], 1 if spread else 0.5, atol=0.05)


def test_too_many_rows_are_sampled_without_bias(monkeypatch):
    labels, weights = np.repeat([0, 1], [20_000, 30]), np.r_[5000, np.ones(20_029)]
    kept, standing = thinned(labels, weights, 2000, np.random.default_rng(0))
    assert np.bincount(labels[kept]).tolist() == [1970, 30]
    assert standing[0] == 5000
    np.testing.assert_allclose(np.bincount(labels[kept], standing), [24_999, 30], rtol=0.06)

    X, y = table(rows=20_000, weights=[0.9])
    whole = NystromClassifier(landmarks=X[:20]).fit(X, y).predict_proba(X)
    monkeypatch.setattr(fitting, "MOST_INPUT_CELLS", 16 * 10_000)
    monkeypatch.setattr(fitting, "MOST_MAPPED_CELLS", 52 * 5000)
    assert 0 < np.abs(NystromClassifier(landmarks=X[:20]).fit(X, y).predict_proba(X) - whole).mean() < 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 5001}, "n_components must be a whole number from 1 to 5000"),
        ({"gamma": "auto"}, "gamma must be a number"),
        ({"C": float("nan")}, "C must be a number"),
        ({"landmarks": "random"}, "landmarks must be one of uniform, kmeans, leverage, qi-awns"),
        ({"landmarks": np.zeros((3, 2))}, "has 2 features"),
        ({"map": "fourier", "landmarks": "kmeans"}, "has no landmarks"),
        ({"importance_weights": (0, 0, 0, 0)}, "importance_weights must be"),
        ({"map": "fourier", "n_components": 5000}, "with 20 classes the limit is 3758 components"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        NystromClassifier(**options).fit(table(rows=100)[0], np.arange(100) % 20)
