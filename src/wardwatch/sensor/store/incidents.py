"""Finding stored incidents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, Row, null, select, tuple_

from wardwatch.incidents import Evidence, Incident
from wardwatch.sensor.store.database import BATCH, Database
from wardwatch.sensor.store.listing import Listing
from wardwatch.sensor.store.records import key, load, microseconds
from wardwatch.sensor.store.schema import details, incidents
from wardwatch.sensor.store.search import by_address, by_device, incident_terms

_PAGE = 500
c = incidents.c


@dataclass(frozen=True)
class StoredIncident:
    incident: Incident
    sensor: str
    verdict: Literal["attack", "false_alarm"] | None


class Incidents(Database):
    def incident(self, id: str) -> StoredIncident | None:
        with self._connected() as connection:
            return next(iter(read_incidents(connection, [key(id)], evidence=True)), None)

    def incident_ids(self, start: str, limit: int) -> list[str]:
        """The first that begin so."""
        query = select(c.id).where(c.id >= key(start), c.id <= key(f"{start}~")).order_by(c.id).limit(limit)
        return [row.id for row in self._read(query)]

    def incidents_with(self, ids: Sequence[str]) -> list[StoredIncident]:
        """Those of these ids that exist, in the same order, without their evidence."""
        with self._connected() as connection:
            return read_incidents(connection, [key(id) for id in ids], evidence=False)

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
        search: str | None = None,
        after: tuple[datetime, str] | None = None,
        before: tuple[datetime, str] | None = None,
        limit: int | None = 100,
        evidence: bool = True,
    ) -> list[StoredIncident]:
        """Those that pass every filter, newest first by `first_seen`, which `since` and `until` also bound.

        `verdict` may be "none". `device` is the id of any endpoint, and `address` is the address of any or an
        attacker's MAC. For the next page, `after` is the `first_seen` and id of this page's last. For the previous
        one, `before` is those of this page's first; it too comes newest first, so one that is asked for beyond a page's
        size is at its start. A list that has no use for the evidence is quicker without it.

        `search` is an id or its first six digits, an address or its start, a network, a MAC or its first half, a
        family, a destination port, a device's id, or part of a device's name, vendor or ward. Of several words that
        name nothing together, each must match. Reasons, notes and evidence are not searched. Over 200 characters or
        five such words is an InputError.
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
        bounds = []
        if since:
            bounds.append(c.first_seen >= microseconds(since))
        if until:
            bounds.append(c.first_seen < microseconds(until))
        if after:
            bounds.append(tuple_(c.first_seen, c.id) < (microseconds(after[0]), key(after[1])))
        if before:
            bounds.append(tuple_(c.first_seen, c.id) > (microseconds(before[0]), key(before[1])))
        with self._connected() as connection:
            terms = [ways(value) for ways, value in ((by_device, device), (by_address, address)) if value]
            terms += incident_terms(connection, search or "")
            listing = Listing(connection, tests, bounds, limit, oldest_first=before is not None)
            ids = [id for _, id in listing.places(terms)]
            return read_incidents(connection, ids[::-1] if before else ids, evidence)

    def every_incident(self, **filters: Any) -> Iterator[StoredIncident]:
        """All that pass the filters of `incidents`, read a page at a time."""
        after = None
        while page := self.incidents(after=after, limit=_PAGE, **filters):
            yield from page
            after = page[-1].incident.first_seen, page[-1].incident.id


def read_incidents(connection: Connection, ids: Sequence[Any], evidence: bool) -> list[StoredIncident]:
    """Those that exist, in the order given."""
    bulk = details.c.evidence if evidence else null().label("evidence")
    whole = select(c.id, c.is_open, c.sensor, c.verdict, details.c.body, bulk).join_from(incidents, details)
    batches = (ids[start : start + BATCH] for start in range(0, len(ids), BATCH))
    found = {row.id: _stored(row) for some in batches for row in connection.execute(whole.where(c.id.in_(some)))}
    return [found[id] for id in ids if id in found]


def _stored(row: Row[*tuple[Any, ...]]) -> StoredIncident:
    evidence = load(Evidence, row.evidence) if row.evidence else Evidence()
    incident = replace(load(Incident, row.body), state="open" if row.is_open else "closed", evidence=evidence)
    return StoredIncident(incident, row.sensor, None if row.verdict == "none" else row.verdict)
