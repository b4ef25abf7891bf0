import numpy as np
import pytest

from wardwatch.detections import FAMILIES
from wardwatch.model.agent import THRESHOLD
from wardwatch.model.file import load_model, save_model
from wardwatch.sensor.detecting import tree_file
from wardwatch.training.signs import examples_of, fitted

SIGNS = [(name, sign) for name, family in FAMILIES.items() for sign in family.weighed]


@pytest.mark.parametrize(("family", "sign"), SIGNS)
def test_a_shipped_tree_has_its_signs_measures(family, sign):
    features = load_model(tree_file(family, sign)).features
    assert [one.name for one in features] == list(FAMILIES[family].weighed[sign])


def test_no_tree_is_shipped_without_a_sign():
    assert set(tree_file(*SIGNS[0]).parent.iterdir()) == {tree_file(*one) for one in SIGNS}


def test_a_fitted_tree_tells_a_wards_attacks_from_its_lookalikes(tmp_path):
    examples = [one for one in examples_of("tunnel", 1) if one[0] == "data_in_dns"]
    save_model(fitted("tunnel", "data_in_dns", examples * 12), tmp_path / "tree")
    _, rows, labels, _ = zip(*examples, strict=True)
    chances = load_model(tmp_path / "tree").scorers["data_in_dns"].probabilities(np.array(rows, np.float32))[:, 1]
    assert 0 < sum(labels) < len(labels)
    assert np.mean((chances > THRESHOLD) == labels) > 0.95
