"""Incidents that are recorded but not announced."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Suppression:
    id: str
    source: str | None  # an address, a network or a MAC; none matches any
    target: str | None
    family: str | None
    owner: str
    reason: str
    created: datetime
    expires: datetime
