"""A sensor's link to its store: events and devices go there, and the site's decisions come back."""

import threading
from collections.abc import Sequence
from datetime import datetime

from wardwatch.sensor.events import Event, Health
from wardwatch.sensor.inventory.devices import Device
from wardwatch.sensor.pipeline import Sensor
from wardwatch.sensor.policy.acceptance import accepted_baseline
from wardwatch.sensor.store import Store
from wardwatch.sensor.store.location import locate


class StoreLink:
    """It connects when it is first used, so that a sensor can start during an outage. Any call may raise OSError."""

    def __init__(self, url: str, name: str) -> None:
        self.place = locate(url)[1]
        self._url, self._name = url, name
        self._store: Store | None = None
        self._opening = threading.Lock()
        self._unsaved: dict[str, Device] = {}
        self._gone: set[str] = set()
        self._revision: int | None = None
        self._started: datetime | None = None

    @property
    def store(self) -> Store:
        with self._opening:
            self._store = self._store or Store(self._url)
            return self._store

    def send(self, events: Sequence[Event]) -> None:
        """A run's first heartbeat closes what the run before it left open."""
        done = 0
        for at, event in enumerate(events):
            if isinstance(event, Health) and event.time == event.started != self._started:
                self.store.add(events[done:at], self._name)
                self.store.close_open(self._name)
                done, self._started = at, event.started
        self.store.add(events[done:], self._name)

    def close(self) -> None:
        if self._store:
            self._store.close()

    def save(self, sensor: Sensor, is_last: bool = False) -> None:
        """Store the inventory's changes. Those that an outage holds up are kept for the next call."""
        with sensor.between_batches:
            changed, gone = sensor.inventory.changed(everything=is_last), set(sensor.inventory.removed())
        self._unsaved = {name: one for name, one in self._unsaved.items() if name not in gone}
        self._unsaved |= {device.id: device for device in changed}
        self._gone = (self._gone | gone) - self._unsaved.keys()
        self.store.save_devices(self._unsaved.values(), self._name)
        self.store.forget_devices(self._gone, self._name)
        self._unsaved, self._gone = {}, set()

    def steer(self, sensor: Sensor) -> None:
        """Give it the stored inventory once, and the baseline and the suppressions whenever they have changed."""
        revision = self.store.revision()
        if revision == self._revision:
            return
        baseline, suppressions = accepted_baseline(self.store), self.store.suppressions()
        devices = self.store.devices(self._name) if self._revision is None else []
        with sensor.between_batches:
            sensor.inventory.restore(devices)
            sensor.policy.baseline, sensor.suppressions = baseline, suppressions
        self._revision = revision
