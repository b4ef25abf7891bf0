"""Verdicts on incidents that were found from protocol events, for a family that learning has never heard of."""

from dataclasses import replace

import pytest

from tests.sensor.store.records import incident
from wardwatch import InputError
from wardwatch.detections import FAMILIES, UNKNOWN
from wardwatch.incidents import NOBODY, Endpoint, Evidence
from wardwatch.model.detector import SignAllowance
from wardwatch.model.file import model_from_bytes, model_to_bytes
from wardwatch.model.rules import describe
from wardwatch.sensor.first_stage import FirstStage, detector_of
from wardwatch.sensor.store import Store
from wardwatch.training.learning import Report, learned_model, promote, train_candidate

A, B, C, MAC = "10.0.0.9", "10.0.0.10", "10.0.0.11", "02:00:00:00:00:09"


@pytest.fixture
def store(tmp_path, monkeypatch):
    toy = replace(UNKNOWN, name="toy", is_provisional=False)
    monkeypatch.setitem(FAMILIES, "toy", toy)
    monkeypatch.setitem(FAMILIES, "forger", replace(toy, name="forger", grouped_by="mac"))
    with Store(tmp_path / "store.db") as store:
        yield store


def judge(store, kind, *attackers, **changes):
    id = f"i{len(store.incidents())}"
    evidence = Evidence(endpoints=(*(Endpoint("attacker", one) for one in attackers), Endpoint("victim", "10.0.0.1")))
    usual = {"family": "toy", "sign": "shout", "attacker": attackers[0], "attackers": len(attackers)}
    store.add([incident(id, evidence=evidence, **usual | changes)], "ward")
    return store.add_verdict(id, kind, by="ana") if kind else id


def allows(store):
    model = learned_model(store, promote(store, train_candidate(store, "ana").id, "ana").id)
    stage = FirstStage(detector_of(model))
    return lambda family, sign, *parties: stage.allows_sign(family, sign, frozenset(parties))


def test_a_false_alarm_allows_one_party_one_sign_of_one_family(store):
    judge(store, "false_alarm", A)
    judge(store, "false_alarm", B, family="forger", sign="pose")
    allowed = allows(store)
    assert allowed("toy", "shout", A)
    assert allowed("forger", "pose", MAC)
    others = [("toy", "shout", B), ("toy", "shout", MAC), ("toy", "pose", A), ("forger", "shout", A)]
    others += [("forger", "pose", B), ("toy", "shout", A, B), ("toy", "shout")]
    assert not any(allowed(*other) for other in others)


def test_two_possible_attackers_are_allowed_only_together(store):
    judge(store, "false_alarm", A, B)
    judge(store, "attack", A, C)
    allowed = allows(store)
    assert allowed("toy", "shout", B, A)
    assert not any(allowed("toy", "shout", *parties) for parties in ([A], [B], [A, C]))


@pytest.mark.parametrize(
    ("attackers", "changes"),
    [([NOBODY], {"attacker_mac": None}), ([A], {"family": "policy"}), ([A, B, C], {}), ([A, NOBODY], {})],
)
def test_a_false_alarm_that_names_no_party_or_pair_allows_nothing(store, attackers, changes):
    judge(store, "false_alarm", *attackers, **changes)
    with pytest.raises(InputError, match="nothing to learn"):
        train_candidate(store, "ana")


@pytest.mark.parametrize(("benign", "confirmed"), [([A], [A]), ([A], [A, B, C]), ([A, B], [B])])
def test_a_confirmed_attack_by_the_same_party_and_sign_stops_the_promotion(store, benign, confirmed):
    judge(store, "false_alarm", *benign)
    judge(store, "attack", *confirmed, sign="whisper")
    candidate = train_candidate(store, "ana")
    assert candidate.passed
    verdict = judge(store, "attack", *confirmed)
    with pytest.raises(InputError, match=f"1 of the toy attacks confirmed here, such as that of verdict {verdict}"):
        promote(store, candidate.id, "ana")
    check = Report.of(train_candidate(store, "ana").report).guard[-1]
    assert (check.family, check.attacks, check.caught_before, check.caught_after) == ("toy", 2, 2, 1)


def test_the_report_and_the_file_show_the_allowance(store):
    judge(store, "false_alarm", A)
    again, _ = judge(store, None, A), judge(store, None, B)
    candidate = train_candidate(store, "ana")
    report, model = Report.of(candidate.report), learned_model(store, candidate.id)
    assert report.learned == [f"Allowed toy (sign shout) by {A}."]
    assert (sorted(report.silenced), report.incidents_checked) == (["i0", again], 3)
    assert f"  toy (sign shout) by {A}" in describe(model)
    assert model_from_bytes(model_to_bytes(model), "it").sign_allowances == (SignAllowance("toy", "shout", (A,)),)
