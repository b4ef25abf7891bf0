from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from wardwatch.model.detector import Feature
from wardwatch.tables.labelled import read_labelled
from wardwatch.training.first_stage import fit_first_stage
from wardwatch.training.preparation import Preparation, distinct, prepare, rank_columns

FEATURES = (Feature("rate"), Feature("proto", categories=("icmp", "tcp", "udp")))
NAN = np.nan


def prepared(rows, labels, features=FEATURES, **steps):
    return prepare(np.array(rows, float), np.array(labels, np.int32), features, False, Preparation(**steps))


def test_duplicates_go_but_conflicting_labels_stay():
    rows, labels = np.array([[2, 0], [NAN, 1], [2, -0.0], [NAN, 1], [2, 0], [0, 2]]), np.array([0, 0, 0, 0, 1, 0])
    assert distinct(rows, labels, np.arange(6), [0, 1]).tolist() == [0, 1, 4, 5]


def test_imputation_uses_the_finite_mean_and_the_commonest_category():
    result = prepared([[1, 2], [3, 2], [np.inf, 0], [NAN, NAN]], [0, 0, 1, 1], impute=True)
    assert result.rows.tolist() == [[1, 2], [3, 2], [2, 0], [2, 2]]
    assert prepared([[NAN, NAN], [NAN, NAN]], [0, 1], impute=True).fill == [0, 0]


def test_weights_make_the_classes_that_occur_equal():
    assert prepared([[1, 0]] * 4, [0, 0, 0, 2], balance="weights").weights == pytest.approx([2 / 3] * 3 + [2])


@pytest.mark.parametrize("columns", [[0], [1], [0, 1]])
def test_smote_with_tiny_classes_gaps_and_categories(columns):
    rows = np.array([[at, 1] for at in range(18)] + [[NAN, NAN], [np.inf, 1], [50, 0], [60, 2], [99, 2]])[:, columns]
    result = prepared(rows, [0] * 20 + [1, 1, 3], [FEATURES[at] for at in columns], balance="smote")
    assert np.bincount(result.labels).tolist() == [20, 20, 0, 20]
    np.testing.assert_array_equal(result.rows[:23], rows)
    assert (result.rows[result.labels == 3] == rows[-1]).all()
    made = result.rows[result.labels == 1]
    if 0 in columns:
        assert (made[:, 0].min(), made[:, 0].max(), len(set(made[:, 0]))) == (50, 60, 20)
    if 1 in columns:
        assert set(made[:, -1]) <= {0, 2}


def test_forward_validation_sees_through_a_clock():
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(40) % 2, 30).astype(np.int32)
    rows = np.column_stack((np.arange(1200), labels + random.normal(0, 1.2, 1200), random.random(1200)))
    nominal = np.zeros(3, bool)
    assert rank_columns(rows, labels, nominal, False, 0)[0] == 0
    assert rank_columns(rows, labels, nominal, True, 0)[0] == 1


def test_a_fold_reads_no_other_row_and_knows_every_class(tmp_path):
    random = np.random.default_rng(0)
    labels = np.append(random.choice(["normal", "scan"], 199, p=[0.8, 0.2]), "flood")
    columns = {name: random.random(200) + (labels == "scan") * lift for name, lift in (("a", 0), ("b", 0.8), ("c", 0))}
    pl.DataFrame(columns | {"label": labels}).write_csv(tmp_path / "t.csv")
    table = read_labelled([tmp_path / "t.csv"])
    scrambled = replace(table, rows=table.rows.copy(), labels=table.labels.copy())
    scrambled.rows[150:], scrambled.labels[150:] = 1e6, 2
    steps = Preparation(True, True, "smote", 1)
    one, other = (fit_first_stage(each, np.arange(150), steps) for each in (table, scrambled))
    assert (one.columns, one.fill) == ([1], other.fill)
    answers = one.probabilities(table.rows)
    np.testing.assert_array_equal(answers, other.probabilities(table.rows))
    assert not answers[:, table.classes.index("flood")].any()
    assert np.mean(answers.argmax(axis=1) == table.labels) > 0.9
