"""What a candidate would have changed in the stored past."""

from wardwatch.model.detector import Model
from wardwatch.sensor.store import Store
from wardwatch.training.learning.cases import incident_case, near_miss_case, sign_case, usable
from wardwatch.training.learning.flagging import Flagger
from wardwatch.training.learning.report import Raised

_NEWEST, _OF_PARTIES, _MOST_PARTIES, _NEAR_MISSES = 500, 4000, 100, 5000


def silenced(store: Store, in_use: Model, candidate: Model) -> tuple[list[str], int]:
    """The incidents' ids, newest first, and how many were checked: the newest of all, and of each allowed party."""
    allowed = [one.party for one in candidate.allowances] + [one.parties[0] for one in candidate.sign_allowances]
    parties = list(dict.fromkeys(reversed(allowed)))[:_MOST_PARTIES]
    found = store.incidents(limit=_NEWEST) + store.incidents(verdict="false_alarm", limit=_NEWEST)
    for party in parties:
        found += store.incidents(address=party, limit=_OF_PARTIES // len(parties))
    found.sort(key=lambda one: (one.incident.first_seen, one.incident.id), reverse=True)
    incidents = {one.incident.id: one.incident for one in found}
    cases = {
        id: case for id, one in incidents.items() if (case := incident_case(one, candidate.schema) or sign_case(one))
    }
    before, after = (Flagger(model).alerts(list(cases.values())) for model in (in_use, candidate))
    return [id for id, is_silenced in zip(cases, before & ~after, strict=True) if is_silenced], len(cases)


def raised(store: Store, in_use: Model, candidate: Model) -> list[Raised]:
    """Among the newest rows that raised no incident. As anomalies they have been passed over already."""
    near_misses = usable(store.near_misses(limit=_NEAR_MISSES), candidate.schema)
    cases = [near_miss_case(near_miss) for near_miss in near_misses]
    before, after = (Flagger(model).alerts(cases, anomalies=False) for model in (in_use, candidate))
    found = [
        Raised(near_miss.device, near_miss.time.isoformat(), case.family)
        for near_miss, case, is_raised in zip(near_misses, cases, after & ~before, strict=True)
        if is_raised
    ]
    return sorted(found, key=lambda one: one.time, reverse=True)
