"""Proposing and accepting a baseline from a store. Running sensors pick it up from there."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wardwatch.sensor.policy.baseline import Baseline, baseline_of
from wardwatch.sensor.policy.rules import Rule

if TYPE_CHECKING:
    from wardwatch.sensor.store import Store

_KEY = "baseline"


def accepted_baseline(store: "Store") -> Baseline | None:
    text = store.state(_KEY)
    return None if text is None else Baseline.from_json(text)


def proposed_baseline(store: "Store", by: str, rules: Sequence[Rule] = ()) -> Baseline:
    """Only a verdict of false alarm lets an incident's traffic in, and then only if it was not suppressed."""
    devices = store.devices()  # first, so that no link is newer than the incidents
    incidents = [
        stored.incident
        for stored in store.incidents(limit=None)
        if stored.verdict != "false_alarm" or stored.incident.suppressed_by
    ]
    return baseline_of(devices, by, incidents, rules)


def accept_baseline(store: "Store", baseline: Baseline) -> None:
    store.put_state(_KEY, baseline.to_json())
