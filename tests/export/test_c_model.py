from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.export.building import STRICT, blanked, emulated, example, inputs_of, run
from tests.export.models import CLASSES, FEATURES, hard_rows, small_model
from wardwatch.model.detector import Feature, Model
from wardwatch.model.forest import Forest
from wardwatch.model.forest.arrays import SHARES
from wardwatch.model.tree import Tree
from wardwatch.tables.labelled import read_labelled
from wardwatch.training.answers import predict_table
from wardwatch.training.prediction import SCHEMA, TREE, Predictor
from wardwatch.training.tables import train_on_table

pytestmark = pytest.mark.usefixtures("_compiler")


@pytest.fixture
def _emulator(program):
    program("arm-none-eabi-gcc"), program("qemu-system-arm")


def as_table(rows, devices):
    table = pl.DataFrame(rows, [feature.name for feature in FEATURES], orient="row").fill_nan(None)
    proto = pl.col("proto").replace_strict({float(at): name for at, name in enumerate(FEATURES[2].categories)})
    return table.with_columns(proto, bed=devices).write_csv().encode()


def test_every_sort_of_model_answers_as_the_product(model, tmp_path):
    model, (rows, devices) = replace(model, settings=model.settings | {"device": "bed"}), hard_rows()
    done = example(model, tmp_path)(as_table(rows, devices), "--scores")
    assert (done.returncode, done.stderr) == (0, "")
    scores, names = zip(*map(str.split, done.stdout.splitlines()), strict=True)
    expected = Predictor(model).decide(rows, devices)
    assert list(names) == [CLASSES[label] for label in expected.classes]
    np.testing.assert_allclose(np.array(scores, float), expected.scores, atol=2e-6)
    assert set(names) == set(CLASSES)


@pytest.mark.usefixtures("_emulator")
def test_every_sort_of_model_on_a_cortex_m4(model, tmp_path):
    rows, _ = hard_rows(count=500)
    found, expected = emulated(model, tmp_path, rows), Predictor(model).decide(rows)
    assert found.classes.tolist() == expected.classes.tolist()
    np.testing.assert_allclose(found.scores, expected.scores, atol=2e-6)


@pytest.mark.slow
@pytest.mark.usefixtures("_emulator")
def test_the_wustl_hybrid_fits_a_small_cortex_m4(data, tmp_path):
    whole = pl.read_csv(next((data / "wustl-ehms-2020").glob("*.csv")), infer_schema=False)
    whole[:5000].write_csv(tmp_path / "train.csv")
    model = train_on_table(read_labelled([tmp_path / "train.csv"]))
    assert model.agent.state == "history"
    blanked(whole).write_csv(tmp_path / "rows.csv")
    expected = predict_table(model, tmp_path / "rows.csv")["prediction"].to_list()
    assert example(model, tmp_path)((tmp_path / "rows.csv").read_bytes()).stdout.splitlines() == expected
    found = emulated(model, tmp_path, inputs_of(model, tmp_path / "rows.csv"))
    assert [model.scorers[TREE].classes[label] for label in found.classes] == expected
    assert found.flash < 64_000
    assert 100 < found.stack < 4000 - found.static


def test_a_deep_tree_with_every_value_missing_and_a_tree_of_one_leaf(tmp_path):
    depth = 300
    # Each split's first branch is a leaf, and the second goes on.
    counts = [[depth, 1]] + [part for left in range(depth - 1, -1, -1) for part in ([1, 0], [left, 1])]
    branches = [2] + [0, 2] * (depth - 1) + [0, 0]
    deep = Tree(("benign", "scan"), np.array(branches) // 2 - 1, np.arange(len(branches)), branches, counts)
    for tree, expected in (
        (deep, ["0.003322 benign", "1.000000 scan"]),
        (
            Tree(("benign", "scan"), [-1], [0], [0], [[1, 3]]),
            ["0.750000 scan"] * 2,
        ),
    ):
        model = Model("c45", SCHEMA, (Feature("x"),), {TREE: tree})
        assert example(model, tmp_path)(b"x,y\n,1\n1e9,1\n", "--scores").stdout.splitlines() == expected


def test_models_too_large_for_16_bit_numbers(tmp_path):
    count, classes = 2**15, ("benign", "scan")
    # A full tree in which a positive x always takes the second branch, and each leaf has an answer of its own.
    levels = [np.column_stack((np.arange(count, 0, -1), np.arange(1, count + 1)))]
    while len(levels[0]) > 1:
        levels.insert(0, levels[0][::2] + levels[0][1::2])
    branches = np.repeat([2, 0], [count - 1, count])
    tree = Tree(classes, branches // 2 - 1, np.zeros(len(branches)), branches, np.concatenate(levels))
    # Stump i votes for a scan if x > i.
    splits, ones = (np.arange(count), np.zeros(count), np.zeros(count)), np.ones(2 * count)
    forest = Forest(
        classes, [3] * count, [0, -1, -1] * count, *splits, ones, ones, [0, 1] * count, ones, [0, 0], [SHARES]
    )
    for scorer, expected in (tree, "0.999969 scan\n"), (forest, "0.750000 scan\n"):
        model = Model("c45", SCHEMA, (Feature("x"),), {TREE: scorer})
        assert example(model, tmp_path, [])(b"x\n24576\n", "--scores").stdout == expected


def test_the_header_serves_a_program_of_ones_own(tmp_path):
    example(small_model("history novelty"), tmp_path, ["-O2"])
    (tmp_path / "own.c").write_text("""
        #include "wardwatch_model.h"
        #include <string.h>
        int main(void) {
            static wardwatch_state zeros, used;
            double row[WARDWATCH_INPUTS] = {0};
            row[WARDWATCH_INPUT_PROTO] = wardwatch_category(WARDWATCH_INPUT_PROTO, "tcp");
            if (row[2] != 2 || !isnan(wardwatch_category(2, "sctp")) || !isnan(wardwatch_category(9, "tcp"))) return 1;
            wardwatch_predict(&used, row);
            if (!memcmp(&used, &zeros, sizeof used)) return 2;
            wardwatch_reset(&used);
            return memcmp(&used, &zeros, sizeof used) || strcmp(wardwatch_classes[WARDWATCH_CLASS_SCAN], "scan");
        }
    """)
    run("gcc", *STRICT, "-O2", "-c", "wardwatch_model.c", cwd=tmp_path)
    run("gcc", *STRICT, "own.c", "wardwatch_model.o", "-lm", "-o", "own", cwd=tmp_path)
    run(tmp_path / "own")
    assert not {"malloc", "calloc", "realloc", "free"} & {
        name.partition("@")[0] for name in run("nm", "-u", tmp_path / "example").split()
    }
    # Nothing but constants, so that all of it can stay in flash.
    run("gcc", "-fno-pie", "-c", "wardwatch_model.c", cwd=tmp_path)
    assert run("size", tmp_path / "wardwatch_model.o").splitlines()[1].split()[1:3] == ["0", "0"]
