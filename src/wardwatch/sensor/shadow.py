"""Trying a candidate model beside the active one. What it raises is compared, and announced to nobody."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import TYPE_CHECKING

from wardwatch.detections import FAMILIES
from wardwatch.incidents import Incident, Notice

if TYPE_CHECKING:  # the store imports this module, and is spared Numba
    import numpy as np
    from numpy.typing import NDArray

    from wardwatch.traffic.tracking.tracker import Rows

MOST_HELD = 5000
_SLACK = timedelta(minutes=4)  # for which an incident stays open at least


@dataclass(slots=True)
class Outcome:
    incident: Incident
    by_candidate: bool
    is_shared: bool = False  # whether the other model raised the same family about the same party, at the same time
    counts: bool = True  # false for one that was open before the candidate began, which had no chance at it


class Shadow:
    """`events` gives the candidate's for a batch, or with None its last. If that fails, only the shadow ends."""

    def __init__(
        self,
        model_id: int,
        events: "Callable[[Rows | None], Iterable[Incident | Notice]]",
        already_open: Iterable[Incident],
        ceilings: "NDArray[np.float32]",
    ) -> None:
        self.model_id, self._events, self.ceilings = model_id, events, ceilings
        self._open = {(False, one.id): Outcome(one, by_candidate=False, counts=False) for one in already_open}
        self._changed: dict[tuple[bool, str], Outcome] = {}
        self.failure: str | None = None

    def follow(self, rows: "Rows | None", active: Iterable[Incident | Notice]) -> None:
        """`active` is what the sensor has made of the same rows."""
        if self.failure:
            return
        try:
            self._compare(active, self._events(rows))
        except Exception as error:
            self.failure = f"{type(error).__name__}: {error}"

    def take(self) -> list[Outcome]:
        """Those that have changed since the last call."""
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def _compare(self, active: Iterable[Incident | Notice], candidate: Iterable[Incident | Notice]) -> None:
        touched = {}
        for by_candidate, events in ((False, active), (True, candidate)):
            for event in events:
                if isinstance(event, Incident) and not FAMILIES[event.family].needs_baseline:
                    name = by_candidate, event.id
                    touched[name] = self._open.setdefault(name, Outcome(event, by_candidate))
                    touched[name].incident = event
        if not touched:
            return
        about = defaultdict(list)
        for outcome in self._open.values():
            about[outcome.by_candidate, _subject(outcome.incident)].append(outcome)
        for name, outcome in list(touched.items()):
            for other in about[not outcome.by_candidate, _subject(outcome.incident)]:
                if _lasts_until(outcome.incident, other.incident) and _lasts_until(other.incident, outcome.incident):
                    if not other.is_shared:
                        touched[other.by_candidate, other.incident.id] = other
                    outcome.is_shared = other.is_shared = True
            if outcome.incident.state == "closed":
                del self._open[name]
        self._changed |= {name: outcome for name, outcome in touched.items() if outcome.counts}
        for name in list(islice(self._changed, max(len(self._changed) - MOST_HELD, 0))):  # in a long outage
            del self._changed[name]


def _subject(incident: Incident) -> tuple[str, str | None]:
    parties = {"attacker": incident.attacker, "victim": incident.victim, "mac": incident.attacker_mac}
    return incident.family, parties[FAMILIES[incident.family].grouped_by]


def _lasts_until(one: Incident, other: Incident) -> bool:
    return one.state == "open" or one.last_seen + _SLACK >= other.first_seen
