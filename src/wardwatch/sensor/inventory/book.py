"""The inventory."""

from collections.abc import Iterable, Iterator

from wardwatch.sensor.events import Incident, Notice
from wardwatch.sensor.inventory.devices import Contact, Device
from wardwatch.traffic.tracking.tracker import Rows


class Inventory:
    def __init__(self) -> None:
        self.devices: dict[str, Device] = {}

    def events(self, rows: Rows) -> Iterator[Contact | Notice]:
        """Take in a batch, before its incidents are named."""
        yield from ()

    def named(self, incident: Incident) -> Incident:
        """With its devices, and the severity that their criticality gives it."""
        return incident

    def changed(self) -> list[Device]:
        """Copies, for another thread to store, of the devices that have changed since the last call."""
        return []

    def restore(self, devices: Iterable[Device]) -> None:
        """Merge in stored devices, at the start or later."""
