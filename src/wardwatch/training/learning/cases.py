"""What the verdicts that stand say: which rows are attacks, and which are false alarms."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.detections import FAMILIES, MODELLED
from wardwatch.incidents import Incident
from wardwatch.sensor.allowances import POSITIONS, Scope
from wardwatch.sensor.first_stage import tree_name
from wardwatch.sensor.near_misses import NearMiss
from wardwatch.sensor.store import Store, Verdict
from wardwatch.traffic import features as f
from wardwatch.training.examples import View
from wardwatch.training.shipped import shipped_examples
from wardwatch.training.views import VIEWS

VIEWS_BY_NAME = {tree_name(*view): view for view in VIEWS}


class Case(NamedTuple):
    """The strongest rows of an incident, or of traffic that raised none."""

    scope: Scope
    rows: NDArray[np.float32]  # whole ones
    verdict: int = 0
    named: str | None = None  # the family that the verdict gives

    @property
    def family(self) -> str:
        """That of its evidence."""
        return self.scope.view.partition("/")[0]


class Lessons(NamedTuple):
    attacks: list[Case]
    false_alarms: list[Case]
    unused: list[int]  # the other verdicts that stand

    @property
    def verdicts(self) -> set[int]:
        return {case.verdict for case in self.attacks + self.false_alarms}


def lessons_in(store: Store, schema: str) -> Lessons:
    """Oldest first. Of an incident's verdicts, only the latest that stands counts."""
    standing = [verdict for verdict in reversed(store.verdicts()) if not verdict.reverted]
    current = {verdict.incident: verdict for verdict in standing if verdict.incident}
    cases = {
        found.incident.id: incident_case(found.incident, schema)
        for kind in ("attack", "false_alarm")
        for found in store.every_incident(verdict=kind, suppressed=False)
    }
    lessons = Lessons([], [], [])
    for verdict in standing:
        if verdict.incident is None:
            case = _missed(store, verdict, schema)
        elif current[verdict.incident] is verdict:
            case = cases.get(verdict.incident)
        else:
            continue
        if case is None:
            lessons.unused.append(verdict.id)
        else:
            group = lessons.false_alarms if verdict.kind == "false_alarm" else lessons.attacks
            group.append(case._replace(verdict=verdict.id, named=verdict.family))
    return lessons


def incident_case(incident: Incident, schema: str) -> Case | None:
    """None for one that no model of this schema raised."""
    evidence = incident.evidence
    if evidence.schema != schema or evidence.view not in VIEWS_BY_NAME or not evidence.rows:
        return None
    (trail, role), rows = VIEWS_BY_NAME[evidence.view], _whole(evidence.rows)
    family, protocol, port = MODELLED[trail], incident.protocol, incident.dst_port
    if family.by_mac:
        claims = family.modelled.claims
        is_one = claims is None or not (rows[:, claims] > 2).any()  # its own address, and the one that it claims
        party, peer = incident.attacker_mac or "", incident.claimed if is_one else None
    elif role == f.RECEIVER:
        party, peer = incident.victim, incident.attacker if incident.attackers == 1 else None
    else:
        is_one = incident.victims == 1 and all(one.dst == incident.victim for one in evidence.exchanges)
        party, peer = incident.attacker, incident.victim if is_one else None
        protocol = None if port is None else protocol
    return Case(Scope(evidence.view, party, peer, protocol, port), rows)


def near_miss_case(near_miss: NearMiss) -> Case:
    ends = near_miss.attacker, near_miss.victim
    party, peer = ends[::-1] if VIEWS_BY_NAME[near_miss.view][1] == f.RECEIVER else ends
    return Case(Scope(near_miss.view, party, peer, near_miss.protocol, near_miss.port), _whole([near_miss.row]))


def usable(near_misses: Sequence[NearMiss], schema: str) -> list[NearMiss]:
    return [near_miss for near_miss in near_misses if near_miss.schema == schema and near_miss.view in VIEWS_BY_NAME]


def _missed(store: Store, verdict: Verdict, schema: str) -> Case | None:
    """The device's strongest row in that time, of the family if one was given. The rest may be its usual traffic."""
    found = usable(store.near_misses(verdict.device, verdict.since, verdict.until), schema)
    cases = [near_miss_case(near_miss) for near_miss in found]
    if (named := FAMILIES.get(verdict.family or "")) and not named.is_provisional:
        cases = [case for case in cases if case.family == named.name]
    return max(cases, key=lambda case: _rarity(case, schema), default=None)


def _rarity(case: Case, schema: str) -> float:
    """How many times its furthest column exceeds what is usual. Families count different things."""
    view = VIEWS_BY_NAME[case.scope.view]
    own = len(VIEWS[view])
    return float((case.rows[:, VIEWS[view]] / (usual(schema, 0.99)[view][:own] + 1)).max())


@cache
def usual(schema: str, share: float) -> dict[View, NDArray[np.float32]]:
    """For each view's watched columns, the level under which this share of benign devices' hourly peaks stay."""
    # Flow logs show nothing of some families.
    return {
        view: np.quantile(part.ordinary, share, axis=0) if len(part.ordinary) else part.ordinary.sum(axis=0)
        for view, part in shipped_examples(schema).items()
    }


def _whole(rows: Sequence[Mapping[str, float]]) -> NDArray[np.float32]:
    values = np.zeros((len(rows), f.WIDTH), np.float32)
    for whole, row in zip(values, rows, strict=True):
        whole[[POSITIONS[name] for name in row]] = list(row.values())
    return values
