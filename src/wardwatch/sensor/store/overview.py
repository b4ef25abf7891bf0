"""The store at a glance: incidents over time, totals, and the devices at risk."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import func, select, union_all

from wardwatch.errors import InputError
from wardwatch.sensor.events import Criticality, Incident, moment
from wardwatch.sensor.store.directory import CRITICALITIES, Directory
from wardwatch.sensor.store.records import load
from wardwatch.sensor.store.schema import details, directory, incidents, tallies, totals
from wardwatch.sensor.store.tallies import DAY, HOUR, MINUTE, SPANS

FEWEST_BUCKETS, MOST_BUCKETS = 12, 120
RISK_DAYS = 7
RISK_INCIDENTS = 2500  # of each of the unjudged and the confirmed

_STEPS = (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY)
_WEEK = 7 * DAY
_MONDAY = 4 * DAY  # the first in 1970
c = incidents.c


@dataclass(frozen=True)
class Bucket:
    start: datetime
    end: datetime  # not part of it, so the two suit `since` and `until`
    by_severity: Counter[int] = field(default_factory=Counter)
    by_family: Counter[str] = field(default_factory=Counter)

    @property
    def total(self) -> int:
        return self.by_severity.total()


@dataclass(frozen=True)
class Totals:
    """Suppressed incidents count in `incidents` and `suppressed` only."""

    incidents: int
    open: int
    unjudged: dict[int, int]  # by severity, 1 to 3
    attacks: int
    false_alarms: int
    suppressed: int
    devices: int

    @property
    def judged(self) -> int:
        return self.attacks + self.false_alarms


@dataclass(frozen=True)
class Risk:
    id: str  # the device's
    name: str  # never empty: at worst its address or id
    ward: str | None
    criticality: Criticality | None
    severity: int  # of its gravest incident
    incidents: int
    confirmed: int  # those of them that were judged attacks
    latest: datetime  # when the newest began
    is_known: bool  # whether `device(id)` still finds it


class Overview(Directory):
    def timeline(self, days: float | None = None) -> list[Bucket]:
        """Unsuppressed incidents by when they began, in 12 to 120 equal buckets, oldest first; none if there are none.

        The last bucket holds the newest incident, however old that is. The first holds the moment `days` before it, or
        the oldest incident if that is later.
        """
        if days is not None and not days > 0:
            raise InputError(f"a timeline covers over 0 days, not {days}")
        t = tallies.c
        ends = (select(end(t.start)).filter_by(span=MINUTE).scalar_subquery() for end in (func.min, func.max))
        oldest, newest = self._read(select(*ends))[0]
        if newest is None:
            return []
        length = min(newest - oldest, math.inf if days is None else days * DAY)
        least = length / (MOST_BUCKETS - 1)
        step = next((step for step in _STEPS if step >= least), math.ceil(least / _WEEK) * _WEEK)
        stop = newest - (newest - _MONDAY) % step + step
        count = max(FEWEST_BUCKETS, math.ceil((stop - newest + length) / step))
        start = stop - count * step
        first, width = moment(start * 10**9), timedelta(seconds=step)
        buckets = [Bucket(first + place * width, first + (place + 1) * width) for place in range(count)]
        span = max(span for span in SPANS if span <= step)
        rows = select(((t.start - start) // step).label("place"), t.family, t.severity, t.value)
        some = rows.where(t.span == span, t.start >= start, t.start < stop).subquery().c
        groups = some["place", "family", "severity"]
        for place, family, severity, value in self._read(select(*groups, func.sum(some.value)).group_by(*groups)):
            buckets[place].by_family[family] += int(value)
            buckets[place].by_severity[severity] += int(value)
        return buckets

    def totals(self) -> Totals:
        """Of the whole store."""
        rows = self._read(select(totals))
        shown = [row for row in rows if not row.is_suppressed]
        return Totals(
            incidents=sum(row.value for row in rows),
            open=sum(row.value for row in shown if row.is_open),
            unjudged={
                severity: sum(row.value for row in shown if (row.verdict, row.severity) == ("none", severity))
                for severity in (1, 2, 3)
            },
            attacks=sum(row.value for row in shown if row.verdict == "attack"),
            false_alarms=sum(row.value for row in shown if row.verdict == "false_alarm"),
            suppressed=sum(row.value for row in rows if row.is_suppressed),
            devices=self._read(select(func.count()).select_from(directory))[0][0],
        )

    def devices_at_risk(self, limit: int = 10) -> list[Risk]:
        """The parties to unjudged or confirmed incidents, unsuppressed, of the week up to the newest incident.

        The gravest incident ranks a device, then its criticality, then how many it has. Of a very busy week, the
        newest 2,500 unjudged and 2,500 confirmed incidents count.
        """
        newest = self._read(select(func.max(c.first_seen)))[0][0] or 0
        recent = select(c.id, c.first_seen, c.severity, c.verdict, c.attacker_device, c.victim_device)
        recent = recent.where(c.first_seen >= newest - RISK_DAYS * DAY * 10**6, (~c.is_suppressed).is_(True))
        recent = recent.order_by(c.first_seen.desc(), c.id.desc()).limit(RISK_INCIDENTS)
        both = union_all(*(select(recent.filter_by(verdict=kind).subquery()) for kind in ("none", "attack")))
        of_device = defaultdict(list)
        for id, first_seen, severity, verdict, attacker, victim in self._read(both):
            for device in {attacker, victim} - {None}:
                of_device[device].append((first_seen, id, severity, verdict == "attack"))
        d = directory.c
        graded = dict(map(tuple, self._read(select(d.id, d.criticality).where(d.criticality > 0))))

        def rank(device: str) -> tuple[int, int, int, str]:
            found = of_device[device]
            return min(each[2] for each in found), -graded.get(device, 0), -len(found), device

        return [self._risk(device, of_device[device]) for device in sorted(of_device, key=rank)[:limit]]

    def _risk(self, device: str, found: list[tuple[int, str, int, bool]]) -> Risk:
        times, _, severities, confirmed = zip(*found, strict=True)
        facts = min(severities), len(found), sum(confirmed), moment(max(times) * 1000)
        for row in self._read(select(directory).filter_by(id=device)):
            return Risk(device, row.name, row.ward, CRITICALITIES[row.criticality], *facts, True)
        for row in self._read(select(details.c.body).filter_by(id=max(found)[1])):
            incident = load(Incident, row.body)
            for named in (incident.victim_device, incident.attacker_device):
                if named and named.id == device:
                    return Risk(device, named.name or device, named.ward, named.criticality, *facts, False)
        return Risk(device, device, None, None, *facts, False)
