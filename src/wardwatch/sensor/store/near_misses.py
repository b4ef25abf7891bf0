"""Rows that raised no incident, and the incidents of a model in shadow."""

import json
import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import BigInteger, Boolean, Column, Float, Index, Integer, Table, Text, func, select, union_all

from wardwatch.incidents import Evidence, Incident, moment
from wardwatch.sensor.near_misses import STRETCH_SECONDS, NearMiss
from wardwatch.sensor.shadow import Outcome
from wardwatch.sensor.store.database import Database
from wardwatch.sensor.store.records import dump, key, load, microseconds, now, storable
from wardwatch.sensor.store.schema import Key, metadata, required
from wardwatch.sensor.stored_rows import POSITIONS, whole_rows

_USUAL_OF, _USUAL_AT_LEAST = 100, 3
_EXAMPLES = 10

near_misses = Table(
    "glimpses",
    metadata,
    Column("device", Key, primary_key=True),
    Column("view", Key, primary_key=True),
    Column("is_own", Boolean, primary_key=True),
    Column("stretch", BigInteger, primary_key=True),
    Column("schema", Key, primary_key=True),
    Column("peer", Key),  # the other party's device
    required("time", BigInteger),
    required("stored", BigInteger),
    required("strength", Float),
    required("body", Text),
    Index("glimpses_by_device", "device", "time"),
    Index("glimpses_by_peer", "peer", "time"),
    Index("glimpses_by_time", "time"),
    Index("glimpses_by_stored", "stored"),
)

shadow_runs = Table(
    "shadow_runs",
    metadata,
    Column("model", Integer, primary_key=True),
    Column("sensor", Key, primary_key=True),
    required("since", BigInteger),
    required("stored", BigInteger),
    Column("failure", Text),
)

# What the candidate raised, and what the active model raised beside it.
shadow_incidents = Table(
    "shadow_incidents",
    metadata,
    Column("model", Integer, primary_key=True),
    Column("by_candidate", Boolean, primary_key=True),
    Column("id", Key, primary_key=True),
    required("is_shared", Boolean),
    required("first_seen", BigInteger),
    required("stored", BigInteger),
    required("body", Text),
    required("evidence", Text),
    Index("shadow_incidents_by_outcome", "model", "by_candidate", "is_shared", "first_seen", "id"),
    Index("shadow_incidents_by_time", "model", "by_candidate", "first_seen", "id"),
    Index("shadow_incidents_by_stored", "stored"),
)


@dataclass(frozen=True)
class ShadowSummary:
    """How a candidate has done beside the active model. Examples are the newest, without their evidence."""

    since: datetime | None  # by the clock; None if no sensor has run it
    sensors: tuple[str, ...]
    both: int
    only_candidate: int
    only_active: int
    only_candidate_examples: tuple[Incident, ...]
    only_active_examples: tuple[Incident, ...]  # real incidents, under their own ids
    failures: dict[str, str]  # by sensor, why it stopped running there


class NearMisses(Database):
    def add_near_misses(self, found: Iterable[NearMiss]) -> None:
        """Of a device's near misses of one view in one stretch, the strongest stays, in whatever order they come."""
        rows, stored = {}, now()
        for near_miss in sorted(found, key=lambda one: (-one.strength, one.time)):
            time = microseconds(near_miss.time)
            place = {
                **{name: key(getattr(near_miss, name)) for name in ("device", "view", "schema")},
                "is_own": near_miss.is_own,
                "stretch": time // (STRETCH_SECONDS * 1_000_000),
            }
            if (name := tuple(place.values())) not in rows:
                peers = {near_miss.attacker_device, near_miss.victim_device} - {near_miss.device, None}
                rest = {"peer": key(next(iter(peers), None)), "time": time, "strength": near_miss.strength}
                rows[name] = place | rest | {"stored": stored, "body": dump(near_miss)}
        if rows:
            insert = self._backend.insert(near_misses)
            changes = {name: insert.excluded[name] for name in ("peer", "time", "strength", "stored", "body")}
            is_stronger = insert.excluded.strength >= near_misses.c.strength
            put = insert.on_conflict_do_update(index_elements=near_misses.primary_key, set_=changes, where=is_stronger)
            with self._writing() as connection:
                connection.execute(put, list(rows.values()))

    def near_misses(
        self,
        device: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int | None = 1000,
    ) -> list[NearMiss]:
        """Newest first. `device` is the id of either party, and both ends of the time range are part of it."""
        c = near_misses.c
        query = select(c.time, c.device, c.view, c.body).order_by(c.time.desc()).limit(limit)
        if since:
            query = query.where(c.time >= microseconds(since))
        if until:
            query = query.where(c.time <= microseconds(until))
        parts = [query.where(party == key(device)) for party in (c.device, c.peer)] if device else [query]
        found = union_all(*(select(part.subquery()) for part in parts)).subquery()
        newest = select(found.c.body).order_by(found.c.time.desc(), found.c.device, found.c.view).limit(limit)
        return [load(NearMiss, row.body) for row in self._read(newest)]

    def usual_level(self, device_id: str, view: str, column: str, before: datetime) -> float | None:
        """A column's median in the device's own latest near misses, if enough of them measured it."""
        c, time = near_misses.c, microseconds(before)
        query = (
            select(c.schema, c.body).filter_by(device=key(device_id), view=key(view), is_own=True).where(c.time < time)
        )
        query = query.where(c.stretch <= time // (STRETCH_SECONDS * 1_000_000)).order_by(c.stretch.desc())
        found = self._read(query.limit(_USUAL_OF)) if column in POSITIONS else []
        rows = (whole_rows([json.loads(body)["row"]], schema) for schema, body in found)
        levels = [level for row in rows if not math.isnan(level := row.item(POSITIONS[column]))]
        return float(statistics.median(levels)) if len(levels) >= _USUAL_AT_LEAST else None

    def add_shadow(self, model_id: int, sensor: str, outcomes: Iterable[Outcome], failure: str | None = None) -> None:
        """Record that a sensor runs this candidate, and the latest that it knows of each incident."""
        stamp = {"model": model_id, "stored": now()}
        rows = {(one.by_candidate, one.incident.id): _outcome_row(one) | stamp for one in outcomes}
        run = {"model": model_id, "sensor": key(sensor)}
        with self._writing() as connection:
            since = connection.scalar(select(shadow_runs.c.since).filter_by(**run)) or stamp["stored"]
            state = {"since": since, "failure": failure and storable(failure)}
            self._put(connection, shadow_runs, [run | stamp | state])
            self._put(connection, shadow_incidents, list(rows.values()))

    def shadow_incidents(self, model_id: int, limit: int | None = 100) -> list[Incident]:
        """All that a candidate has raised in shadow, newest first."""
        c = shadow_incidents.c
        query = select(c.body, c.evidence).filter_by(model=model_id, by_candidate=True)
        rows = self._read(query.order_by(c.first_seen.desc(), c.id.desc()).limit(limit))
        return [replace(load(Incident, body), evidence=load(Evidence, evidence)) for body, evidence in rows]

    def shadow_summary(self, model_id: int) -> ShadowSummary:
        c = shadow_incidents.c
        runs = self._read(select(shadow_runs).filter_by(model=model_id).order_by(shadow_runs.c.sensor))
        kinds = c.by_candidate, c.is_shared
        counted = self._read(select(*kinds, func.count()).filter_by(model=model_id).group_by(*kinds))
        counts = {(by_candidate, is_shared): count for by_candidate, is_shared, count in counted}

        def examples(by_candidate: bool) -> tuple[Incident, ...]:
            query = select(c.body).filter_by(model=model_id, by_candidate=by_candidate, is_shared=False)
            rows = self._read(query.order_by(c.first_seen.desc(), c.id.desc()).limit(_EXAMPLES))
            return tuple(load(Incident, row.body) for row in rows)

        return ShadowSummary(
            since=moment(min(run.since for run in runs) * 1000) if runs else None,
            sensors=tuple(run.sensor for run in runs),
            both=counts.get((True, True), 0),
            only_candidate=counts.get((True, False), 0),
            only_active=counts.get((False, False), 0),
            only_candidate_examples=examples(by_candidate=True),
            only_active_examples=examples(by_candidate=False),
            failures={run.sensor: run.failure for run in runs if run.failure},
        )


def _outcome_row(outcome: Outcome) -> dict[str, object]:
    incident = outcome.incident
    return {
        "by_candidate": outcome.by_candidate,
        "id": key(incident.id),
        "is_shared": outcome.is_shared,
        "first_seen": microseconds(incident.first_seen),
        "body": dump(incident, without="evidence"),
        "evidence": dump(incident.evidence if outcome.by_candidate else Evidence()),
    }
