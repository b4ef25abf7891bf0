"""What people have said of incidents. The record only grows: taking a verdict back is an entry too."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, Row, exists, func, insert, select, update

from wardwatch.errors import InputError
from wardwatch.sensor.events import moment
from wardwatch.sensor.store.database import Database
from wardwatch.sensor.store.records import key, microseconds, now, storable
from wardwatch.sensor.store.schema import devices, incidents, verdicts

_reversals = verdicts.alias("reversals")
STANDS = (verdicts.c.kind != "revert") & ~exists().where(_reversals.c.reverts == verdicts.c.id)


@dataclass(frozen=True)
class Verdict:
    id: int
    kind: Literal["attack", "false_alarm", "missed"]
    time: datetime
    by: str
    note: str
    family: str | None
    incident: str | None
    device: str | None  # these three are of a missed attack
    since: datetime | None
    until: datetime | None
    reverted: datetime | None
    reverted_by: str | None


class Verdicts(Database):
    def add_verdict(self, incident_id: str, kind: str, family: str | None = None, by: str = "", note: str = "") -> int:
        """Returns its id. It becomes the incident's current verdict. An attack's family defaults to the incident's."""
        if kind not in ("attack", "false_alarm"):
            raise InputError(f"a verdict is attack or false_alarm, not {kind!r}")
        with self._writing() as connection:
            found = connection.scalar(select(incidents.c.family).filter_by(id=key(incident_id)))
            if found is None:
                raise InputError(f"{self.name}: there is no incident {incident_id}")
            named = key(family or found) if kind == "attack" else None
            id = _append(connection, kind, by, note, incident=key(incident_id), family=named)
            _refresh(connection, key(incident_id))
            return id

    def add_missed_attack(
        self, device: str, since: datetime, until: datetime, family: str | None = None, by: str = "", note: str = ""
    ) -> int:
        """Record an attack, by or on the device with this id, that raised no incident. Returns the verdict's id."""
        span = {"since": microseconds(since), "until": microseconds(until)}
        if span["until"] < span["since"]:
            raise InputError("a missed attack cannot end before it starts")
        with self._writing() as connection:
            if connection.scalar(select(devices.c.id).filter_by(id=key(device))) is None:
                raise InputError(f"{self.name}: there is no device {device}")
            return _append(connection, "missed", by, note, device=key(device), family=key(family), **span)

    def revert_verdict(self, id: int, by: str) -> None:
        """The incident's latest verdict that still stands becomes its current one."""
        with self._writing() as connection:
            query = select(verdicts.c.incident).where(verdicts.c.id == id, STANDS)
            found = connection.execute(query).first() if 0 < id < 2**31 else None
            if found is None:
                raise InputError(f"{self.name}: there is no verdict {id}, or it has been reverted")
            _append(connection, "revert", by, "", reverts=id)
            _refresh(connection, found.incident)

    def verdicts(self, incident_id: str | None = None, limit: int | None = None) -> list[Verdict]:
        """All, or one incident's, newest first. Those that were reverted say when and by whom."""
        query = (
            select(verdicts, _reversals.c.time.label("reverted"), _reversals.c.author.label("reverted_by"))
            .outerjoin_from(verdicts, _reversals, _reversals.c.reverts == verdicts.c.id)
            .where(verdicts.c.kind != "revert")
        )
        if incident_id is not None:
            query = query.where(verdicts.c.incident == key(incident_id))
        return [_verdict(row) for row in self._read(query.order_by(verdicts.c.id.desc()).limit(limit))]


def _append(connection: Connection, kind: str, by: str, note: str, **about: object) -> int:
    if not by.strip():
        raise InputError("a verdict needs the name of who gives it")
    entry = insert(verdicts).values(kind=kind, time=now(), author=storable(by), note=storable(note), **about)
    id: int = connection.execute(entry).inserted_primary_key[0]  # type: ignore[index]
    return id


def _refresh(connection: Connection, incident: str | None) -> None:
    standing = select(verdicts.c.kind).where(verdicts.c.incident == incident, STANDS)
    current = standing.order_by(verdicts.c.id.desc()).limit(1).scalar_subquery()
    connection.execute(update(incidents).filter_by(id=incident).values(verdict=func.coalesce(current, "none")))


def _verdict(row: Row[*tuple[Any, ...]]) -> Verdict:
    since, until, reverted = (None if at is None else moment(at * 1000) for at in (row.since, row.until, row.reverted))
    given = row.id, row.kind, moment(row.time * 1000), row.author, row.note, row.family, row.incident, row.device
    return Verdict(*given, since, until, reverted, row.reverted_by)
