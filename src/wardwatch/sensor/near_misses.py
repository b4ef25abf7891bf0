"""Rows that raised no incident, kept so that an attack which a person finds later can be learned from."""

from dataclasses import dataclass
from datetime import datetime

from wardwatch.traffic import features as f

STRETCH_SECONDS = 300


@dataclass(frozen=True)
class NearMiss:
    """A device's strongest row of one view in one stretch of time, among those that raised no incident."""

    device: str  # whose row it is or, if that host is not in the inventory, the other party
    time: datetime
    schema: str
    view: str  # such as "scan/sender"
    row: dict[str, float]  # as `stored_rows` writes it
    strength: float  # the sum of the columns that say how far an attack of this family has come
    attacker: str  # as they would be, were it an attack
    victim: str
    attacker_device: str | None = None
    victim_device: str | None = None
    protocol: str | None = None  # these two are set where all the evidence agrees on them
    port: int | None = None

    @property
    def is_own(self) -> bool:
        """Whether the row is of `device` itself."""
        return self.device == (self.attacker_device if self.view.endswith(f.ROLES[f.SENDER]) else self.victim_device)
