import numpy as np
import pandas as pd
import pytest

from tests.learn import j48
from wardwatch import C45Classifier

LEAVES_AND_NODES = {
    "iris": (5, 9),
    "glass": (30, 59),
    "diabetes": (20, 39),
    "ionosphere": (18, 35),
    "segment-challenge": (34, 67),
    "labor": (3, 5),
    "vote": (6, 11),
    "soybean": (61, 93),
    "credit-g": (103, 140),
    "breast-cancer": (4, 6),
}
SETTINGS = [
    ({}, []),
    ({"confidence": 0.4, "min_leaf": 5}, ["-C", "0.4", "-M", "5"]),
    ({"subtree_raising": False}, ["-S"]),
    ({"confidence": None}, ["-U"]),
]


@pytest.fixture(autouse=True)
def _weka(program):
    program("java")
    if not j48.JAR.exists():
        pytest.skip("Debian's weka is not installed")
    program("java", f"java -cp {j48.JAR} weka.core.Version")


def assert_same_tree(ours, theirs):
    assert len(ours) == len(theirs)
    for mine, other in zip(ours, theirs, strict=True):
        # J48 prints thresholds to six decimals, and weights to two.
        assert mine[:5] == pytest.approx(other[:5], abs=1e-6)
        assert mine[5:] == pytest.approx(other[5:], abs=0.00501)


@pytest.mark.parametrize("name", LEAVES_AND_NODES)
def test_same_tree_on_wekas_examples(name):
    path = j48.EXAMPLES / f"{name}.arff"
    if not path.exists():
        pytest.skip("Weka's examples are not installed")
    X, y = j48.read_arff(path)
    # A tied leaf names its first class, so the classes keep the file's order.
    fitted = C45Classifier().fit(X, y.cat.codes)
    names = {str(code): label for code, label in enumerate(y.cat.categories)}
    assert (fitted.n_leaves_, fitted.tree_.n_nodes) == LEAVES_AND_NODES[name]
    assert_same_tree([line._replace(label=names.get(line.label)) for line in j48.our_tree(fitted)], j48.j48_tree(path))


def noisy_table(seed):
    """Numeric and nominal columns; by turns with missing values and with weights."""
    random, rows = np.random.default_rng(seed), 700
    numbers, codes = random.normal(size=(rows, 4)).round(2), random.integers(0, [2, 4, 9, 300], (rows, 4))
    signal = numbers[:, 0] + numbers[:, 1] * (codes[:, 0] - 0.5) * 2 + codes[:, 1] % 2 + codes[:, 2] / 6
    y = np.digitize(signal + random.normal(0, 0.7, rows), [0.5, 1.8])
    if seed % 3:
        numbers[random.random(numbers.shape) < 0.15 / seed**0.5] = np.nan
        codes[random.random(codes.shape) < 0.1 / seed**0.5] = -1
    X = pd.DataFrame(numbers, columns=list("abcd"))
    for name, column, size in zip("efgh", codes.T, [2, 5, 9, 300], strict=True):
        X[name] = pd.Categorical.from_codes(column, range(size))
    if seed % 4 != 3:
        del X["h"]  # so many values win most splits, which pruning then removes
    return X, pd.Series(y, dtype="category"), random.choice([0.25, 0.5, 1], rows) if seed % 5 == 0 else None


@pytest.mark.parametrize("seed", range(24))
def test_same_tree_on_noisy_tables(seed, tmp_path):
    X, y, weights = noisy_table(seed)
    parameters, options = SETTINGS[max(0, seed % 8 - 4)]
    ours = j48.our_tree(C45Classifier(**parameters).fit(X, y, weights))
    assert_same_tree(ours, j48.j48_tree(j48.write_arff(tmp_path / "table.arff", X, y, weights), *options))


def test_same_predictions_where_values_are_missing(tmp_path):
    X, y, _ = noisy_table(1)
    ours, theirs, _ = j48.held_out_predictions(C45Classifier(), X, y, tmp_path)
    assert ours.tolist() == theirs.tolist()


@pytest.mark.parametrize("table", [j48.wustl, pytest.param(j48.ciciomt, marks=pytest.mark.slow)])
def test_same_predictions_on_public_data(table, data, tmp_path):
    ours, theirs, _ = j48.held_out_predictions(C45Classifier(), *table(data), tmp_path)
    assert len(set(theirs)) > 1
    assert np.mean(ours == theirs) >= 0.995
