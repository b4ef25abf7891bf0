"""Nothing about the test rows reaches a fit or a search."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.evaluation.tables import shuffled, stream
from wardwatch import Bench, evaluate
from wardwatch.evaluation import trials
from wardwatch.evaluation.competitors import BUILT_IN


def fits_of(monkeypatch, bench, detectors):
    """Each fit's settings, and its answers to rows that are no part of the data."""
    seen, fit = [], trials.fit

    def watched(competitor, training, settings, seed):
        fitted = fit(competitor, training, settings, seed)
        probe = np.random.default_rng(0).integers(0, 3, (200, len(training.columns))).astype(float)
        answers = fitted.detector.answer(probe, np.zeros(200, np.int32) if training.ordered else None)
        seen.append((competitor.name, dict(settings), training.columns, answers.scores.tolist()))
        return fitted

    with monkeypatch.context() as patch:
        patch.setattr(trials, "fit", watched)
        patch.setattr(trials, "_warm_up", lambda *given: None)
        return seen, bench.run(detectors, search=2)


@pytest.mark.usefixtures("short_training")
def test_scrambling_a_streams_test_rows_changes_no_model_and_no_setting(monkeypatch):
    table = stream(300).with_columns(service=pl.Series(["mqtt", "hl7"] * 150), drift=pl.col("noise").round(1) ** 2)
    random, later = np.random.default_rng(1), table[120:]
    scrambled = later.with_columns(
        signal=random.normal(9, 9, 180),
        noise=np.nan,
        service=pl.Series(["aaa", "zzz"] * 90),
        drift=np.arange(180.0),
        label=later["label"].shuffle(1),
    )
    detectors = ["hybrid", "c45+history", "logistic", "svm+threshold", "cart+history"]
    (ours, first), (theirs, second) = (
        fits_of(monkeypatch, Bench(one, time="when", folds=1), detectors)
        for one in (table, pl.concat([table[:120], scrambled]))
    )
    assert len(ours) == 3 * len(detectors)
    assert ours == theirs
    assert [card.trials[0].search for card in first.detectors] == [card.trials[0].search for card in second.detectors]
    assert first["logistic"].confusion != second["logistic"].confusion


@pytest.mark.parametrize("split", ["stratified", "70/15/15"])
def test_scrambling_shuffled_test_rows_changes_no_model_and_no_setting(monkeypatch, split):
    bench, detectors = Bench(shuffled(150), split=split, folds=1), ["c45", "logistic", "xgboost"]
    ours, _ = fits_of(monkeypatch, bench, detectors)
    table, test = bench.split.table, bench.split.folds[0].test
    rows, labels = table.rows.copy(), table.labels.copy()
    rows[test], labels[test] = np.random.default_rng(0).integers(0, 3, rows[test].shape), labels[test][::-1]
    bench.split = replace(bench.split, table=replace(table, rows=rows, labels=labels))
    assert fits_of(monkeypatch, bench, detectors)[0] == ours


def test_with_shuffled_labels_every_model_scores_at_chance():
    """Each row comes three times, so a model that was shown a copy would score far above chance."""
    table = shuffled(500, classes=("benign", "attack"))
    table = pl.concat([table.with_columns(table["label"].shuffle(0))] * 3)
    result = evaluate(table, [*BUILT_IN], folds=1)
    for card in result.detectors:
        assert card.measures["balanced_accuracy"].value == pytest.approx(0.5, abs=0.15), card.name
    assert evaluate(table, "cart", split="80/20")["cart"].measures["balanced_accuracy"].value > 0.9


def test_a_counter_is_left_out_unless_it_is_kept():
    table = stream(1000).select("noise", "label", pl.int_range(1000).alias("c0"))
    honest, kept = (evaluate(table, "cart", folds=1, keep=keep) for keep in ((), "c0"))
    assert "c0" not in honest.ranking
    assert any(finding.columns == ("c0",) and finding.excluded for finding in honest.findings)
    assert kept["cart"].measures["f1"].value > honest["cart"].measures["f1"].value + 0.3
