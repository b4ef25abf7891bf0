"""Notices of devices that are new, and of critical ones that have fallen silent."""

import math
from collections.abc import Iterator
from typing import Literal

from wardwatch.incidents import Notice, moment
from wardwatch.inventory.devices import Device
from wardwatch.inventory.naming import named, spelled
from wardwatch.packets import SECOND
from wardwatch.traffic.tracking.observations import HEARD_SECONDS

LEARNING_SECONDS = 3600
_NOTICE_SECONDS = 300
"""The least time between two notices of new devices."""
_LEAST_SILENCE, _PAUSES_TO_SILENCE, _PAUSES_TO_REGULAR = 600, 3, 5
_MOST_NAMED = 200


class Arrivals:
    def __init__(self) -> None:
        self.earliest = math.inf  # when the inventory's first device was first seen
        self.waiting: dict[str, Device] = {}
        self._told = -math.inf

    def add(self, device: Device) -> None:
        self.earliest = min(self.earliest, device.first_seen)
        if device.first_seen >= self.earliest + LEARNING_SECONDS:
            self.waiting[device.id] = device

    def notices(self, second: int, is_end: bool = False) -> Iterator[Notice]:
        if self.waiting and (is_end or not 0 <= second - self._told < _NOTICE_SECONDS):
            devices, self.waiting, self._told = list(self.waiting.values()), {}, second
            lead_in = "A new device" if len(devices) == 1 else f"{len(devices):,} new devices"
            yield _notice("new_device", second, devices, f"{lead_in}: {spelled(devices)}.")


class Silences:
    def __init__(self) -> None:
        self.critical: dict[str, Device] = {}
        self.told: set[str] = set()

    def notices(self, second: int, listening_since: int) -> Iterator[Notice]:
        """Once one device is surely silent, those that are merely late go with it, as they would with one switch."""
        late = [
            (device, silence)
            for device in self.critical.values()
            if (silence := second - device.last_seen) > device.longest_pause + 2 * HEARD_SECONDS
            and device.id not in self.told
            and _is_regular(device)
        ]
        listened = second - listening_since
        if any(is_silent(device, min(silence, listened)) for device, silence in late):
            devices = [device for device, _ in late if listened > device.longest_pause + 2 * HEARD_SECONDS]
            self.told.update(device.id for device in devices)
            minutes = (second - max(device.last_seen for device in devices)) // 60
            who = "A critical device that talked regularly has"
            if len(devices) > 1:
                who = f"{len(devices):,} critical devices that talked regularly have"
            yield _notice(
                "silent", second, devices, f"{who} been silent for about {minutes} minutes: {spelled(devices)}."
            )


def is_silent(device: Device, silence: int) -> bool:
    return silence > max(_PAUSES_TO_SILENCE * device.longest_pause, _LEAST_SILENCE)


def _is_regular(device: Device) -> bool:
    return (
        device.longest_pause > 0 and device.last_seen - device.first_seen >= _PAUSES_TO_REGULAR * device.longest_pause
    )


def _notice(kind: Literal["new_device", "silent"], second: int, devices: list[Device], reason: str) -> Notice:
    first, time, shown = devices[0], moment(second * SECOND), tuple(map(named, devices[:_MOST_NAMED]))
    if len(devices) > 1:
        return Notice(kind, time, None, None, reason, devices=shown)
    return Notice(kind, time, next(iter(first.addresses), None), first.vlan, reason, first.mac, shown)
