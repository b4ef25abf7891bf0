"""Fitting the trees that weigh a detection's measures.

`python -m wardwatch.training.signs [FAMILY...]` makes the shipped ones anew, on simulated wards.
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path

import numpy as np

from wardwatch.detections import FAMILIES
from wardwatch.detections.findings import Finding
from wardwatch.incidents import NOBODY
from wardwatch.learn.c45.classifier import C45Classifier
from wardwatch.model.detector import Feature, Model
from wardwatch.model.file import save_model
from wardwatch.packets import SECOND
from wardwatch.sensor.detecting import Detections, tree_file
from wardwatch.simulation import ATTACKS, LOOKALIKES, draw_settings, simulate
from wardwatch.traffic.labels import Attack
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Tracker
from wardwatch.training.fitting import AT_THRESHOLD
from wardwatch.training.splits import SIGN_WARDS
from wardwatch.workers import Task, workers_for

_ROWS_A_SUSPECT, _ROWS_BETWEEN = 4, 10
_BENIGN_WEIGHT, _LEAST_LEAF = 3.0, 6
_SLACK_SECONDS = 600

Example = tuple[str, Sequence[float], bool, float]
"""A sign, its measures, whether they are an attack's, and their weight."""


def examples_of(family: str, seed: int) -> list[Example]:
    """The ward has this family's attacks, and the look-alikes in the module of its name, and no others."""
    alike = [name for name, one in LOOKALIKES.items() if one.__module__.endswith(f".{family}")]
    counts = {"attacks": len(ATTACKS[family]), "lookalikes": len(alike)}
    settings = replace(draw_settings(seed), families=(family,), variants=tuple(alike), **counts)  # type: ignore[arg-type]
    suspects = defaultdict[tuple[str, str, str, bool], list[Sequence[float]]](list)
    with tempfile.TemporaryDirectory(prefix="wardwatch-") as folder:
        attacks = simulate(Path(folder, "ward.pcap"), settings).attacks
        stream, detections = Stream([Path(folder, "ward.pcap")]), Detections(families=[family])
        for rows in chain(Tracker(stream.secret, False, detections.protocols).rows(stream), [None]):
            for one in filter(lambda one: one.measures and one.attacker != NOBODY, detections.candidates(rows)):
                during = [attack for attack in attacks if _is_by(attack, one)]
                is_attack = any(not attack.victims or one.victim in attack.victims for attack in during)
                if is_attack or not during:
                    suspects[one.sign, one.attacker, one.victim, is_attack].append(one.measures)
    examples = []
    for (sign, _, _, is_attack), found in suspects.items():
        # An attack need be caught only once, and a harmless host must pass at its worst.
        rows_of = np.array(found)
        peaks = rows_of[rows_of.argmax(axis=0)]
        chosen = np.unique(rows_of[-_ROWS_A_SUSPECT:] if is_attack else np.concatenate([peaks, rows_of[-1:]]), axis=0)
        weight = (1.0 if is_attack else _BENIGN_WEIGHT) / len(chosen)
        examples += [(sign, row, is_attack, weight) for row in chosen.tolist()]
        if not is_attack:  # and on its way there, or a tree may learn that only attacks have middling values
            between = rows_of[1 : -1 : 1 + len(found) // _ROWS_BETWEEN].tolist()
            examples += [(sign, row, False, _BENIGN_WEIGHT / _ROWS_BETWEEN) for row in between]
    return examples


def _is_by(attack: Attack, finding: Finding) -> bool:
    return finding.attacker in attack.attackers and attack.start <= finding.last / SECOND <= attack.end + _SLACK_SECONDS


def fitted(family: str, sign: str, examples: Sequence[Example]) -> Model:
    features = tuple(Feature(name, "", wording) for name, wording in FAMILIES[family].weighed[sign].items())
    idle: Example = sign, [0.0] * len(features), False, _LEAST_LEAF
    _, rows, labels, weights = zip(idle, *(one for one in examples if one[0] == sign), strict=True)
    classes = np.array(["", family])[np.array(labels, int)]  # benign sorts first
    tree = C45Classifier(rising=True, min_leaf=_LEAST_LEAF).fit(np.array(rows), classes, np.array(weights)).tree_
    tree = replace(tree, classes=("benign", family), counts=tree.counts * AT_THRESHOLD)
    trained_on = {"simulated wards": f"seeds {SIGN_WARDS[0]} to {SIGN_WARDS[-1]}"}
    return Model("c45", f"{family}/{sign}", features, {sign: tree}, dict(trained_on))


def _remake(families: Sequence[str]) -> None:
    with workers_for(None) as workers:
        for family in families or [name for name, one in FAMILIES.items() if one.weighed]:
            tasks = (Task(f"ward {seed}", partial(examples_of, family, seed)) for seed in SIGN_WARDS)
            examples = [one for _, found in sorted(workers.finished(tasks)) for one in found]
            for sign in FAMILIES[family].weighed:
                save_model(fitted(family, sign, examples), tree_file(family, sign))


if __name__ == "__main__":
    import_module(__spec__.name)._remake(sys.argv[1:])  # under its own name, by which workers find its functions
