"""A sensor's link to its store: events and devices go there, and the site's decisions come back."""

import threading
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial

from wardwatch.sensor.events import Event, Health
from wardwatch.sensor.inventory.devices import Device
from wardwatch.sensor.pipeline import Sensor
from wardwatch.sensor.policy.baseline import Baseline
from wardwatch.sensor.store import Store
from wardwatch.sensor.store.location import locate


class StoreLink:
    """It connects when it is first used, so that a sensor can start during an outage. Any call may raise OSError."""

    def __init__(self, url: str, name: str) -> None:
        self.place = locate(url)[1]
        self._url, self._name = url, name
        self._store: Store | None = None
        self._opening, self._holding = threading.Lock(), threading.Lock()
        self._unsaved: dict[str, Device] = {}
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

    def hold(self, devices: Iterable[Device]) -> None:
        """Keep the latest copy of each for `save`. This never waits for the store."""
        with self._holding:
            self._unsaved |= {device.id: device for device in devices}

    def save(self) -> None:
        with self._holding:
            devices, self._unsaved = self._unsaved, {}
        try:
            self.store.save_devices(devices.values(), self._name)
        except OSError:
            with self._holding:
                self._unsaved = devices | self._unsaved
            raise

    def steer(self, sensor: Sensor) -> None:
        """Give it the stored inventory once, and the baseline and the suppressions whenever they have changed."""
        revision = self.store.revision()
        if revision == self._revision:
            return
        stored, suppressions = self.store.state("baseline"), self.store.suppressions()
        if self._revision is None:
            sensor.later(partial(sensor.inventory.restore, self.store.devices(self._name)))
        sensor.later(partial(setattr, sensor.policy, "baseline", stored and Baseline.from_json(stored)))
        sensor.later(partial(setattr, sensor, "suppressions", suppressions))
        self._revision = revision
