import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from tests.evaluation.tables import shuffled, stream
from wardwatch import Bench, Competitor, InputError, evaluate
from wardwatch.evaluation import comparison
from wardwatch.evaluation.checkpoints import Checkpoints
from wardwatch.evaluation.competitors import BUILT_IN


def test_a_users_estimator_scores_as_it_does_by_hand_and_as_predictions_made_elsewhere(tmp_path):
    table = shuffled(classes=("benign", "attack")).drop("service").fill_nan(0)
    bench = Bench(pd.DataFrame(table.to_dict(as_series=False)), seeds=[3, 4])
    bench.export_folds(tmp_path / "folds.csv")
    X, y, made = table.drop("label").to_numpy(), table["label"].to_numpy(), []
    for (seed, fold), rows in pl.read_csv(tmp_path / "folds.csv").group_by("seed", "fold"):
        training, test = (rows.filter(part=part)["row"].to_numpy() for part in ("training", "test"))
        model = GaussianNB().fit(X[training], y[training])
        columns = {"row": test, "prediction": model.predict(X[test]), "score": model.predict_proba(X[test])[:, 0]}
        made.append(pl.DataFrame(columns).with_columns(seed=seed, fold=pl.lit(fold), truth=y[test]))
    pl.concat(made).sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "made.csv", separator=";")

    result = bench.run(GaussianNB(), predictions={"elsewhere": tmp_path / "made.csv"})
    by_seed = [
        f1_score(one["truth"], one["prediction"], pos_label="attack") for _, one in pl.concat(made).group_by("seed")
    ]
    areas = [roc_auc_score(one["truth"] == "attack", one["score"]) for one in made]
    for card in result.detectors:
        assert card.measures["f1"].value == pytest.approx(np.mean(by_seed))
        assert card.measures["roc_auc"].value == pytest.approx(np.mean(areas))
    (comparison,) = result.comparisons
    assert (comparison.verdict, comparison.ties, comparison.mcnemar_p) == ("no difference shown", 10, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda made: made[1:], "1 test rows of fold . with seed 0 have no prediction"),
        (lambda made: pl.concat([made, made[:1]]), "line 402, column 'row': a second prediction"),
        (lambda made: made.with_columns(prediction=pl.lit("worm")), "not one of the classes"),
    ],
)
def test_faulty_predictions_are_refused(tmp_path, change, message):
    change(shuffled().select(row=pl.int_range(400), prediction="label")).write_csv(tmp_path / "made.csv")
    with pytest.raises(InputError, match=message):
        evaluate(shuffled(), [], predictions={"made": tmp_path / "made.csv"})


@pytest.mark.usefixtures("short_training")
def test_any_competitor_gains_from_the_history_and_a_stream_is_resampled_by_runs():
    result = evaluate(stream(), ["c45+history", "c45", "logistic+dqn", "logistic+threshold"], time="when", folds=1)
    f1 = {card.name: card.measures["f1"].value for card in result.detectors}
    assert min(f1["c45+history"], f1["logistic+dqn"]) > 0.85 > 0.5 > max(f1["c45"], f1["logistic+threshold"])
    assert result.resampled.endswith("runs")
    assert (result.comparisons[0].verdict, result.comparisons[0].mcnemar_p) == ("c45+history is better", None)
    assert result["c45"].measures["attacks_caught"].value == 1
    assert result["c45"].measures["seconds_to_alert"].value == 0
    assert result["logistic+dqn"].episodes.rewards


def test_each_model_gets_the_same_budget_and_keeps_its_best_on_validation():
    ours = Competitor.of(KNeighborsClassifier(1), "near", space={"n_neighbors": [5, 15, 25, 35]})
    result = evaluate(shuffled(), [ours, "c45", "logistic", GaussianNB()], search=4, inner=2, folds=1, measure="mcc")
    assert [len(card.trials[0].search) for card in result.detectors] == [4, 4, 4, 0]
    trial = result["near"].trials[0]
    assert trial.settings == max(trial.search, key=lambda one: one.score).settings != {}
    assert "GaussianNB has no settings to search" in result.notes[0]


def test_a_result_records_what_it_rests_on_and_repeats(tmp_path):
    shuffled().write_csv(tmp_path / "rows.csv")
    first, second = (json.loads(evaluate(tmp_path, ["cart"], seeds=[7], folds=2).to_json()) for _ in range(2))
    cost = first["detectors"][0].pop("cost")
    assert second["detectors"][0].pop("cost").keys() == cost.keys()
    assert first == second
    assert min(cost[key] for key in ("row_microseconds", "batch_microseconds", "model_bytes")) > 0
    record = first["provenance"]
    assert (list(record["data"]), record["seeds"]) == (["rows.csv"], [7])
    assert "entropy" in record["settings"]["detectors"]["cart"]
    assert "scikit-learn" in record["versions"]


def test_an_interrupted_run_resumes_unless_the_data_changed(tmp_path, monkeypatch):
    fits, run_trial = [], comparison.run_trial
    monkeypatch.setattr(comparison, "run_trial", lambda *given: fits.append(1) or run_trial(*given))

    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate(shuffled(), "cart", search=2, checkpoints=Checkpoints(tmp_path), on_progress=interrupt)
    resumed = evaluate(shuffled(), "cart", search=2, checkpoints=Checkpoints(tmp_path))
    assert len(fits) == 5
    assert resumed["cart"].trials == evaluate(shuffled(), "cart", search=2)["cart"].trials
    evaluate(shuffled().with_columns(noise=-pl.col("noise")), "cart", search=2, checkpoints=Checkpoints(tmp_path))
    assert len(fits) == 15


def test_what_cannot_scale_is_subsampled_or_refused_before_any_fit():
    class Counting(LogisticRegression):
        def fit(self, X, y):
            sizes.append(len(X))
            return super().fit(X, y)

    sizes, ours = [], Competitor.of(Counting())
    with pytest.raises(InputError, match="svm: there are 80 test rows, and its limit is 10"):
        evaluate(shuffled(), [ours, replace(BUILT_IN["svm"], most_test_rows=10)], split="80/20")
    assert not sizes
    result = evaluate(shuffled(2000), replace(ours, most_rows=500), folds=1)
    assert 400 < sizes[0] < 600
    assert "trains on about 500" in result.notes[0]


def test_transfer_matches_columns_categories_and_classes_by_name():
    def table(seed, classes):
        made = shuffled(300, seed, classes)
        return made.with_columns(service=pl.when(label="benign").then(pl.lit("mqtt")).otherwise("service"))

    training, same = table(0, ("benign", "flood", "scan")), table(1, ("benign", "flood", "scan"))
    spelled = same.select(pl.col("label").str.to_uppercase(), "service", "noise", Signal="signal")
    plain, other = (evaluate(training, "cart", test=one) for one in (same, spelled))
    assert plain["cart"].confusion == other["cart"].confusion
    assert plain["cart"].measures["accuracy"].value > 0.65
    assert evaluate(training, "cart", test=table(1, ("benign", "worm"))).classes == ["benign", "Attack"]
    with pytest.raises(InputError, match="lacks the training set's inputs 'noise'"):
        evaluate(training, "cart", test=same.drop("noise"))


def test_two_layouts_are_not_mixed(data):
    folder = data / "ciciomt2024/45-features"
    files = [folder / f"{name}_test.pcap.csv" for name in ("Benign", "ARP_Spoofing")]
    with pytest.raises(InputError, match="equal names may mean other things"):
        Bench(files, test=data / "ciciot2023/39-features-sample.csv")


def test_a_class_that_is_left_out_is_caught_only_if_it_resembles_another():
    table = shuffled(900, classes=("benign", "flood", "scan", "quiet"))
    is_quiet = pl.col("label") == "quiet"
    bench = Bench(table.with_columns(signal=pl.when(is_quiet).then(pl.col("signal") - 4).otherwise("signal")), folds=1)
    recalls = {name: bench.run("c45", leave_out=name)["c45"].measures["recall"].value for name in ("scan", "quiet")}
    assert recalls["scan"] > 0.9
    assert recalls["quiet"] < 0.1


@pytest.mark.parametrize(
    ("detectors", "message"),
    [
        ("tree", "there is no detector 'tree'"),
        ("cart+history", "needs rows in time order"),
        ("hybrid+dqn", "has a second stage already"),
        (["cart", "cart"], "two detectors are named 'cart'"),
        (GaussianNB, "not an instance"),
    ],
)
def test_a_detector_that_cannot_run_says_why(detectors, message):
    with pytest.raises(InputError, match=message):
        evaluate(shuffled(), detectors)
