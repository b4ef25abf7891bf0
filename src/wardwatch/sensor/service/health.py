"""How a running sensor is doing, and the changes in that which a person should hear of."""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from wardwatch.incidents import Health, Incident, Notice
from wardwatch.sensor.blindness import blind_families
from wardwatch.sensor.pipeline import Sensor
from wardwatch.sensor.service.dispatcher import Dispatcher
from wardwatch.traffic.live import Interface

_REPEAT_SECONDS = 300
"""Losses that go on are told of this often."""


def sensor_notice(reason: str) -> Notice:
    return Notice("sensor", datetime.now(UTC), None, None, reason)


class Monitor:
    """Any thread may ask for `health`."""

    def __init__(self, sensor: Sensor, dispatcher: Dispatcher, model: Callable[[], str], silent_seconds: int) -> None:
        self._model, self.started = model, datetime.now(UTC)
        self._sensor, self._dispatcher, self._silent_seconds = sensor, dispatcher, silent_seconds
        self._interface = next((one for one in sensor.stream.captures if isinstance(one, Interface)), None)
        self._drift_notices = self._packets = 0
        self._heard = time.monotonic()
        self._told = Health(self.started, self.started, "", model())
        self._counts_told = {"lost": (0, -float("inf")), "kernel_drops": (0, -float("inf"))}

    def count(self, event: Incident | Notice) -> None:
        self._drift_notices += isinstance(event, Notice) and event.kind == "drift"

    def health(self) -> Health:
        sensor, interface = self._sensor, self._interface
        if (packets := sensor.stream.packets) != self._packets:
            self._packets, self._heard = packets, time.monotonic()
        silent = interface.silent_seconds if interface else time.monotonic() - self._heard
        return Health(
            time=datetime.now(UTC),
            started=self.started,
            source=", ".join(source.name for source in sensor.stream.captures),
            model=self._model(),
            packets=packets,
            kernel_drops=interface.drops if interface else 0,
            lag_seconds=round(interface.lag_seconds, 3) if interface else 0.0,
            silent_seconds=round(silent, 1),
            link_silent=silent >= self._silent_seconds,
            evictions=sum(sensor.evictions.values()),
            messages_dropped=sum(sensor.tracker.drops.values()),
            drift_notices=self._drift_notices,
            devices=len(sensor.inventory.devices),
            incidents=sensor.incident_count,
            waiting=self._dispatcher.waiting,
            lost=self._dispatcher.lost,
            failing=self._dispatcher.failing,
            mirror=" ".join(blind_families(sensor.stream.mirror.lately, sensor.stream.schema)) or None,
        )

    def news(self, is_last: bool = False) -> Iterator[Notice]:
        before, now = self._told, self.health()
        self._told = now
        if now.link_silent != before.link_silent:
            state = (
                f"has carried nothing for {now.silent_seconds:.0f} s" if now.link_silent else "carries traffic again"
            )
            yield sensor_notice(f"{now.source} {state}.")
        if now.mirror and now.mirror != before.mirror:
            yield sensor_notice(now.mirror)
        for name, wording in (
            ("lost", "Events lost to some output, because the queue was full or the output refused them"),
            ("kernel_drops", "Packets that the kernel dropped, because the sensor fell behind"),
        ):
            count, (told, when) = getattr(now, name), self._counts_told[name]
            if count > told and (is_last or time.monotonic() > when + _REPEAT_SECONDS):
                self._counts_told[name] = count, time.monotonic()
                yield sensor_notice(f"{wording}: {count - told:,}, and {count:,} since the start.")
