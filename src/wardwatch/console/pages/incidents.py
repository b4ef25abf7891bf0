"""The incident list."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from wardwatch.console.context import TheStore
from wardwatch.console.pages.frame import page
from wardwatch.console.pages.wording import SEVERITIES, from_field
from wardwatch.detections import FAMILIES
from wardwatch.errors import InputError
from wardwatch.sensor.store import StoredIncident

router = APIRouter()

PAGE = 50
CHOICES = {
    "family": {name: family.label for name, family in FAMILIES.items()},
    "severity": {str(level): word for level, word in SEVERITIES.items()},
    "verdict": {"none": "None yet", "attack": "Attack", "false_alarm": "False alarm"},
    "state": {"open": "Ongoing", "closed": "Ended"},
    "suppressed": {"only": "Only these", "too": "Shown"},
}
_READERS: dict[str, Callable[[str], object]] = {"severity": int, "since": from_field, "until": from_field}


@router.get("/incidents")
def incidents(request: Request, store: TheStore, after: str = "", before: str = "") -> HTMLResponse:
    chosen = chosen_in(request.query_params)
    edge: dict[str, Any] = {"before": _edge(before)} if before else {"after": _edge(after)} if after else {}
    found = store.incidents(**filters_of(chosen) | edge, limit=PAGE + 1, evidence=False)
    has_more = len(found) > PAGE
    shown = found[-PAGE:] if before else found[:PAGE]
    return page(
        request,
        "incidents.html",
        found=shown,
        chosen=chosen,
        choices=CHOICES,
        sensors=list(store.sensors()),
        device_name=store.device_names([chosen["device"]]).get(chosen["device"]) if "device" in chosen else None,
        newer=_mark(shown[0]) if shown and (has_more if before else after) else None,
        older=_mark(shown[-1]) if shown and (before or has_more) else None,
        totals=store.totals(),
    )


def chosen_in(query: Mapping[str, str]) -> dict[str, str]:
    """The filters that are set. A form sends the others too, as blanks."""
    names = "search", *CHOICES, "sensor", "device", "since", "until"
    chosen = {name: value for name in names if (value := query.get(name, "").strip())}
    for name, allowed in CHOICES.items():
        if name in chosen and chosen[name] not in allowed:
            raise InputError(f"the filter {name} is one of {', '.join(allowed)}")
    return chosen


def filters_of(chosen: Mapping[str, str]) -> dict[str, Any]:
    """For `Store.incidents`."""
    filters = {name: _READERS.get(name, str)(value) for name, value in chosen.items()}
    return filters | {"suppressed": {"only": True, "too": None, None: False}[chosen.get("suppressed")]}


def _mark(stored: StoredIncident) -> str:
    return f"{stored.incident.first_seen.isoformat()}_{stored.incident.id}"


def _edge(mark: str) -> tuple[datetime, str]:
    time, _, id = mark.partition("_")
    return from_field(time), id
