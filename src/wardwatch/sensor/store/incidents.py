"""Finding stored incidents."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Row, Select, null, select, tuple_, union

from wardwatch.sensor.events import Evidence, Incident
from wardwatch.sensor.store.database import Database
from wardwatch.sensor.store.records import key, load, microseconds
from wardwatch.sensor.store.schema import details, incidents

c = incidents.c


@dataclass(frozen=True)
class StoredIncident:
    incident: Incident
    sensor: str
    verdict: Literal["attack", "false_alarm"] | None


class Incidents(Database):
    def incident(self, id: str) -> StoredIncident | None:
        rows = self._read(_whole(evidence=True).where(c.id == key(id)))
        return _stored(rows[0]) if rows else None

    def incidents(
        self,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        family: str | None = None,
        severity: int | None = None,
        state: str | None = None,
        verdict: str | None = None,
        suppressed: bool | None = None,
        sensor: str | None = None,
        device: str | None = None,
        address: str | None = None,
        after: tuple[datetime, str] | None = None,
        limit: int | None = 100,
        evidence: bool = True,
    ) -> list[StoredIncident]:
        """Those that pass every filter, newest first by `first_seen`, which `since` and `until` also bound.

        `verdict` may be "none". `device` is the id of either party, and `address` is the address of either or the
        attacker's MAC. For the next page, `after` is the `first_seen` and id of this page's last. A list that has no
        use for the evidence is quicker without it.
        """
        facets = {
            "family": key(family),
            "severity": severity,
            "is_open": None if state is None else state == "open",
            "is_suppressed": suppressed,
            "verdict": key(verdict),
            "sensor": key(sensor),
        }
        tests = [c[name] == value for name, value in facets.items() if value is not None]
        if device or address:  # written so, a facet cannot draw SQLite away from the party's far better index
            tests = [test.is_(True) for test in tests]
        if since:
            tests.append(c.first_seen >= microseconds(since))
        if until:
            tests.append(c.first_seen < microseconds(until))
        if after:
            tests.append(tuple_(c.first_seen, c.id) < (microseconds(after[0]), key(after[1])))
        by_device = [column == key(device) for column in (c.attacker_device, c.victim_device) if device]
        by_address = [column == key(address) for column in (c.attacker, c.victim, c.attacker_mac) if address]
        if by_device and by_address:
            tests.append(by_address[0] | by_address[1] | by_address[2])
        # With OR, a database would sort all of a busy party's incidents. Each role's index has them in order.
        roles = [_newest([*tests, role], limit) for role in by_device or by_address] or [_newest(tests, limit)]
        page = union(*roles).subquery()
        query = _whole(evidence).join(page, page.c.id == c.id).order_by(page.c.first_seen.desc(), page.c.id.desc())
        return [_stored(row) for row in self._read(query.limit(limit))]


def _newest(tests: list[ColumnElement[bool]], limit: int | None) -> Select[*tuple[Any, ...]]:
    return select(
        select(c.first_seen, c.id).where(*tests).order_by(c.first_seen.desc(), c.id.desc()).limit(limit).subquery()
    )


def _whole(evidence: bool) -> Select[*tuple[Any, ...]]:
    bulk = details.c.evidence if evidence else null().label("evidence")
    return select(c.is_open, c.sensor, c.verdict, details.c.body, bulk).join_from(incidents, details)


def _stored(row: Row[*tuple[Any, ...]]) -> StoredIncident:
    evidence = load(Evidence, row.evidence) if row.evidence else Evidence()
    incident = replace(load(Incident, row.body), state="open" if row.is_open else "closed", evidence=evidence)
    return StoredIncident(incident, row.sensor, None if row.verdict == "none" else row.verdict)
