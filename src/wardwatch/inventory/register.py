"""Which devices there are, and which of them had an address when."""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from wardwatch.inventory.addresses import link_id
from wardwatch.inventory.devices import Device, Link, Service
from wardwatch.times import DAY

MAX_DEVICES = 50_000
MAX_LINKS, MAX_LINKS_A_DEVICE = 400_000, 1024
KNOWN_SECONDS = 3600
"""A device that has been heard over so long is no stranger."""
_DEVICE_MEMORY_SECONDS = 90 * DAY
_MOST_ADDRESSES = 4  # of each IP version
_MOST_TENANCIES = 32
_MOST_TEXTS = {"host_names": 4, "equipment": 8, "applications": 4, "serves": 32}

Tenancy = tuple[int, int | None, Device | None]
"""From this second, on this VLAN, an address was this device's or nobody's."""


class Register:
    def __init__(self) -> None:
        self.devices: dict[str, Device] = {}
        self.changed: dict[str, Device] = {}
        self.removed: OrderedDict[str, None] = OrderedDict()
        self.named_at: dict[str, int] = {}  # when a device first gave its own name, if that was lately
        self.evictions = 0
        self._links = 0
        self._strangers: OrderedDict[str, Device] = OrderedDict()
        self._tenancies: dict[str, tuple[Tenancy, ...]] = {}  # the latest first

    def holder(self, address: str, vlan: int | None, before: float = math.inf) -> Device | None:
        """The device with this address. One that is on another VLAN's link is seen here through a router."""
        tenancies = self._tenancies.get(address, ())
        if len(tenancies) == 1:
            since, tag, device = tenancies[0]
            return device if since < before and device and (tag == vlan or device.mac) else None
        latest = {tag: device for since, tag, device in reversed(tenancies) if since < before}
        return latest.get(vlan) or next((device for device in latest.values() if device and device.mac), None)

    def find(self, address: str, mac: int, vlan: int | None) -> Device | None:
        return self.devices.get(link_id(vlan or 0, mac)) if mac else self.holder(address, vlan)

    def holders(self, address: str) -> list[Device]:
        """On all VLANs."""
        latest = {tag: device for _, tag, device in reversed(self._tenancies.get(address, ()))}
        return [device for device in latest.values() if device]

    def add(self, device: Device) -> bool:
        """A full register gives up its oldest stranger or, if it has none, refuses."""
        if len(self.devices) >= MAX_DEVICES:
            self.evictions += 1
            while self._strangers:
                _, other = self._strangers.popitem(last=False)
                if not other.is_listed and other.last_seen - other.first_seen < KNOWN_SECONDS:
                    self.remove(other)
                    break
            else:
                return False
        self.devices[device.id] = self.changed[device.id] = self._strangers[device.id] = device
        self.removed.pop(device.id, None)
        self._links += len(device.links)
        return True

    def remove(self, device: Device) -> None:
        for devices in (self.devices, self.changed, self._strangers):
            devices.pop(device.id, None)
        self._links -= len(device.links)
        self.removed[device.id] = None
        if len(self.removed) > MAX_DEVICES:
            self.removed.popitem(last=False)
        for address in device.addresses:
            if self.holder(address, device.vlan) is device:
                self._drop_tenancies(address, device)

    def place(self, device: Device, address: str, second: int) -> None:
        """An IPv4 address takes the place of the device's last one. IPv6 addresses add up."""
        others = [other for other in device.addresses if other != address]
        four, six = ([other for other in others if (":" in other) == is_six] for is_six in (False, True))
        if four and ":" not in address and self.holder(four[0], device.vlan) is device:
            self.let(four[0], (second, device.vlan, None))
        (six if ":" in address else four).insert(0, address)
        for dropped in four[_MOST_ADDRESSES:] + six[_MOST_ADDRESSES:]:
            self._drop_tenancies(dropped, device)
        device.addresses = (*four[:_MOST_ADDRESSES], *six[:_MOST_ADDRESSES])
        self.let(address, (second, device.vlan, device))
        self.changed[device.id] = device

    def let(self, address: str, tenancy: Tenancy) -> None:
        tenancies = sorted((tenancy, *self._tenancies.get(address, ())), key=lambda one: -one[0])
        self._tenancies[address] = tuple(tenancies[:_MOST_TENANCIES])

    def _drop_tenancies(self, address: str, device: Device) -> None:
        """With the earlier ones on its VLAN, which would else come back into force."""
        tenancies = self._tenancies.pop(address, ())
        last = next((since for since, _, holder in tenancies if holder is device), -1)
        kept = tuple(one for one in tenancies if one[1] != device.vlan or one[0] > last)
        if any(holder for _, _, holder in kept):
            self._tenancies[address] = kept

    def learn(self, device: Device, field: str, text: str) -> None:
        """The first texts stay, so that whoever forges more cannot erase them."""
        texts = getattr(device, field)
        if text not in texts and len(texts) < _MOST_TEXTS[field]:
            setattr(device, field, (*texts, text))
            self.changed[device.id] = device

    def link(self, device: Device, service: Service, link: Link) -> Link:
        """Add a link, or join it to the one that the device has. Past the limits it is only counted."""
        self.changed[device.id] = device
        if known := device.links.get(service):
            link = device.links[service] = known.joined(link)
        elif self._links < MAX_LINKS and len(device.links) < MAX_LINKS_A_DEVICE:
            device.links[service] = link
            self._links += 1
        else:
            self.evictions += 1
        return link

    def unlink(self, device: Device, service: Service) -> Link:
        self._links -= 1
        self.changed[device.id] = device
        return device.links.pop(service)

    def join(self, device: Device, other: Device) -> None:
        """Take in another record of the same device."""
        self.changed[device.id] = device
        device.first_seen = min(device.first_seen, other.first_seen)
        device.last_seen = max(device.last_seen, other.last_seen)
        device.longest_pause = max(device.longest_pause, other.longest_pause)
        for field in _MOST_TEXTS:
            for text in getattr(other, field):
                self.learn(device, field, text)
        for service, link in other.links.items():
            self.link(device, service, replace(link))

    def make_room(self, second: int) -> None:
        """Where a limit is near, give up what has long been out of use. Call it about daily."""
        if len(self.devices) > 0.9 * MAX_DEVICES:
            for device in _unused(self.devices.values(), second - _DEVICE_MEMORY_SECONDS):
                self.remove(device)
                self.evictions += 1
        for device in self.devices.values():
            for service in _passing(device, second - DAY):
                self.unlink(device, service)
            if self._links > 0.9 * MAX_LINKS or len(device.links) > 0.9 * MAX_LINKS_A_DEVICE:
                for service, link in list(device.links.items()):
                    if second - link.last_seen > (_DEVICE_MEMORY_SECONDS if link.application else DAY):
                        self.unlink(device, service)
                        self.evictions += 1

    def forget_past(self, second: int) -> None:
        """No incident will ask who had an address, or whether a device had a name, before this."""
        self.named_at = {identity: at for identity, at in self.named_at.items() if at > second}
        for address, tenancies in list(self._tenancies.items()):
            if tenancies[0][0] < second:
                holders = [one for one in self.holders(address) if self.devices.get(one.id) is one]
                del self._tenancies[address]
                for device in holders:
                    self.let(address, (tenancies[0][0], device.vlan, device))


def _passing(device: Device, since: int) -> list[Service]:
    """Disused addresses on the internet, of which there is no end. Each port's first and busiest stay."""
    ports: defaultdict[tuple[str, int], dict[Service, Link]] = defaultdict(dict)
    for service, link in device.links.items():
        if "/" not in service.server and not link.application and link.last_seen < since:
            ports[service[1:]][service] = link
    passing = []
    for links in ports.values():
        first, busiest = min(links, key=lambda s: links[s].first_seen), max(links, key=lambda s: links[s].busiest)
        passing += [service for service in links if service not in (first, busiest)]
    return passing


def _unused(devices: Iterable[Device], since: int) -> list[Device]:
    return [device for device in devices if device.last_seen < since and not device.is_listed]
