import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.feature_selection import f_classif

from wardwatch.evaluation import statistics
from wardwatch.evaluation.answers import Answers, Held
from wardwatch.evaluation.resampling import estimate, resample
from wardwatch.evaluation.statistics import Record, compare_with_first
from wardwatch.evaluation.tallies import measures, resampled, tally
from wardwatch.learn.anova import anova_scores


def measured(held, answers, classes):
    return {name: values[0] for name, values in measures(tally(held, answers, classes)).items()}


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(2, 5))
def test_measures_agree_with_scikit_learn(seed, classes):
    random = np.random.default_rng(seed)
    labels = np.append(np.arange(classes), random.integers(classes, size=40))
    probabilities = random.dirichlet(np.linspace(2, 0.3, classes), len(labels))
    predicted = probabilities.argmax(axis=1)
    ours = measured(Held(labels, None, None), Answers(predicted, None, probabilities), classes)
    options = {"average": "binary" if classes == 2 else "macro", "zero_division": 0}
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(labels, predicted, **options)
    theirs = {
        "accuracy": metrics.accuracy_score(labels, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "specificity": metrics.recall_score(labels == 0, predicted == 0),
        "false_positive_rate": np.mean(predicted[labels == 0] > 0),
        "mcc": metrics.matthews_corrcoef(labels, predicted),
        "log_loss": metrics.log_loss(labels, probabilities),
    }
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs)


def test_reward_and_focal_loss():
    probabilities = np.array([[0.5, 0.5], [0.5, 0.5], [0, 1], [0.5, 0.5]])
    found = measured(Held(np.array([0, 0, 1, 1]), None, None), Answers(np.array([0, 1, 1, 0]), None, probabilities), 2)
    assert found["reward"] == (1 - 1 + 2 - 3) / 4
    assert found["focal_loss"] == pytest.approx(3 * 0.25 * np.log(2) / 4)


def test_attacks_and_incidents_are_counted_for_each_device_apart():
    labels = np.array([[0, 1, 1, 1, 0, 0, 1, 1], [1, 1, 0, 0, 0, 0, 0, 0]]).T.ravel()
    alerts = np.array([[0, 0, 0, 1, 1, 0, 0, 0], [1, 0, 0, 1, 1, 0, 0, 1]]).T.ravel()
    held = Held(labels, np.tile([0, 1], 8), np.repeat(np.arange(8.0), 2) * 3600)
    found = measured(held, Answers(alerts), 2)
    assert found["attacks_caught"] == 2 / 3
    assert (found["rows_to_alert"], found["seconds_to_alert"]) == (1, 3600)
    assert found["false_per_device_day"] == pytest.approx(2 / (14 / 24))
    assert found["false_per_1000_rows"] == pytest.approx(2000 / 9)


def test_intervals_over_runs_cover_the_truth_where_those_over_rows_do_not():
    covered = {"runs": 0, "rows": 0}
    for seed in range(40):
        right = np.repeat(np.random.default_rng(seed).random(40) < 0.7, 25)
        held, answers = Held(np.ones(1000, int), None, None), Answers(right.astype(int))
        sums = tally(held, answers, 2, np.arange(1000) // 25, 40)
        by_runs = estimate(measures(resampled(sums, resample(40, seed)))["accuracy"])
        for name, interval in (("runs", by_runs), ("rows", statistics.wilson(right.sum(), 1000))):
            covered[name] += interval.low <= 0.7 <= interval.high
    assert covered["runs"] >= 35
    assert covered["rows"] <= 20


def test_a_handful_of_units_gives_no_interval():
    assert (
        estimate(
            measures(resampled(tally(Held(np.arange(2), None, None), Answers(np.arange(2)), 2), resample(1, 0)))["f1"]
        ).low
        is None
    )


def test_wilson_gives_the_papers_interval():
    found = statistics.wilson(15_560, 16_682)
    assert (found.value, found.low, found.high) == pytest.approx((0.9327, 0.9288, 0.9364), abs=5e-5)


def test_the_tests_agree_with_scipy():
    random = np.random.default_rng(0)
    first, second = random.random((2, 200)) < [[0.8], [0.7]]
    only_first, only_second = int(np.sum(first & ~second)), int(np.sum(second & ~first))
    assert statistics.mcnemar_p(first, second) == pytest.approx(
        stats.binomtest(only_first, only_first + only_second).pvalue
    )
    a, b = random.random((2, 10))
    assert statistics.wilcoxon_p(a - b) == pytest.approx(stats.wilcoxon(a, b).pvalue)
    assert statistics.paired_t_p(a - b) == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert statistics.holm([0.01, None, 0.04, 0.03]) == [
        pytest.approx(0.03),
        None,
        pytest.approx(0.06),
        pytest.approx(0.06),
    ]
    gaps = np.array([3, -1, 2, 0.0])
    assert (statistics.wins_ties_losses(gaps), statistics.rank_biserial(gaps)) == ((2, 1, 1), (5 - 1) / 6)


@pytest.mark.parametrize(("measure", "winner"), [("f1", "a"), ("log_loss", "c")])
def test_the_verdict_names_a_winner_only_where_one_is_shown(measure, winner):
    weights, random = resample(100, 0) / 100, np.random.default_rng(0)
    base, wobble = random.random(100), random.normal(size=50)
    units = {"a": base, "same": base, "b": base + np.append(wobble, -wobble) + 0.01, "c": base - 0.05}
    found = compare_with_first([Record(name, weights @ one, one[:4]) for name, one in units.items()], measure)
    assert [one.verdict for one in found] == ["no difference shown"] * 2 + [f"{winner} is better"]


def test_anova_agrees_with_scikit_learn_and_a_constant_scores_nothing():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=100)
    rows = random.normal(size=(100, 4)) + labels[:, None] * np.arange(4)
    scores = anova_scores(np.column_stack((rows, np.full(100, 0.1), labels)), labels)
    assert scores == pytest.approx([*f_classif(rows, labels)[0], 0, 1e12])
