"""The links that incidents showed, which no baseline takes in."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from math import ceil, floor, inf
from typing import NamedTuple

from wardwatch.incidents import Incident
from wardwatch.inventory.devices import Device, Link, Service
from wardwatch.inventory.hosts import is_internet

LinkKey = tuple[str, str, int]  # client, server and port


class Mark(NamedTuple):
    """What stays of an incident once it is deleted."""

    device: str
    kind: str  # "link" to a server's port, "cloud" for a port anywhere on the internet, or "inbound" from there
    server: str = ""
    port: int = 0
    since: int = 0


class Implicated:
    """It holds no more than the devices' links, however many incidents are added."""

    def __init__(self, devices: Mapping[str, Device]) -> None:
        self.reached_from_outside: set[str] = set()
        self._devices = devices
        self._links: set[LinkKey] = set()
        self._clouds: dict[tuple[str, int], int] = {}  # a client's port on the internet, and since when
        self._holders: defaultdict[str, list[str]] = defaultdict(list)
        self._ports: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._by_client: defaultdict[str, list[tuple[int, LinkKey]]] = defaultdict(list)
        self._by_server: defaultdict[str, list[tuple[int, LinkKey]]] = defaultdict(list)
        for device in devices.values():
            for address in device.addresses:
                self._holders[address].append(device.id)
            for (server, _, port), link in device.links.items():
                self._ports[device.id, server].append(port)
                began = link.first_seen, (device.id, server, port)
                self._by_client[device.id].append(began)
                self._by_server[server].append(began)
        for links in (*self._by_client.values(), *self._by_server.values()):
            links.sort()

    def add(self, incident: Incident) -> None:
        """An incident lists only so many links, so those that began during it count as well."""
        start, end = incident.first_seen.timestamp() - 1, incident.last_seen.timestamp() + 1
        is_crowd = incident.attackers > len(incident.evidence.exchanges) > 1
        for client, server, port in self._exchanges(incident):
            self._links.update(self._named(client, server, port))
            self._take(self._by_client.get(client, []), start, end)
            if is_crowd:
                self._take(self._by_server.get(server, []), start, end)
            if client not in self._devices:
                if server in self._devices and is_internet(client):
                    self.reached_from_outside.add(server)
            elif port is not None and is_internet(server):
                self._cloud(client, port, ceil(start))

    def has(self, client: str, service: Service, link: Link) -> bool:
        return (client, service.server, service.port) in self._links or (
            link.first_seen >= self._clouds.get((client, service.port), inf) and is_internet(service.server)
        )

    def take_marks(self) -> list[Mark]:
        """Of the incidents that were added since the last call."""
        marks = [Mark(client, "link", server, port) for client, server, port in self._links]
        marks += [Mark(client, "cloud", "", port, since) for (client, port), since in self._clouds.items()]
        marks += [Mark(device, "inbound") for device in self.reached_from_outside]
        self._links, self._clouds, self.reached_from_outside = set(), {}, set()
        return marks

    def restore(self, marks: Iterable[Mark], false_alarms: Iterable[Incident]) -> None:
        """A deleted incident can no longer be judged, so a false alarm that names the same link lifts its mark."""
        links, reached = set[LinkKey](), set[str]()
        for device, kind, server, port, since in marks:
            if kind == "link":
                links.add((device, server, port))
            elif kind == "inbound":
                reached.add(device)
            else:
                later = (key for began, key in self._all_links(device) if began >= since and key[2] == port)
                links.update(key for key in later if is_internet(key[1]))
        for incident in false_alarms if links or reached else ():
            for client, server, named_port in self._exchanges(incident):
                if named_port is not None:
                    links.discard((client, server, named_port))
                if is_internet(client):
                    reached.discard(server)
        self._links |= links
        self.reached_from_outside |= reached

    def _exchanges(self, incident: Incident) -> Iterator[tuple[str, str, int | None]]:
        exchanges = [(each.src, each.dst, each.dst_port) for each in incident.evidence.exchanges]
        for src, dst, port in exchanges or [(incident.attacker, incident.victim, incident.dst_port)]:
            clients, servers = self._holders.get(src, [src]), self._holders.get(dst, [dst])
            if src == incident.attacker and incident.attacker_device:
                clients = [incident.attacker_device.id]
            if dst == incident.victim and incident.victim_device:
                servers = [incident.victim_device.id]
            yield from ((client, server, port) for client in clients for server in servers)

    def _named(self, client: str, server: str, port: int | None) -> Iterator[LinkKey]:
        return ((client, server, used) for used in self._ports.get((client, server), ()) if port in (None, used))

    def _all_links(self, client: str) -> Iterator[tuple[int, LinkKey]]:
        links = self._devices[client].links if client in self._devices else {}
        return ((link.first_seen, (client, server, port)) for (server, _, port), link in links.items())

    def _take(self, links: list[tuple[int, LinkKey]], start: float, end: float) -> None:
        """Each is taken once, so a busy device's many incidents do not go over its links again and again."""
        during = slice(bisect_left(links, (start,)), bisect_left(links, (floor(end) + 1,)))
        self._links.update(key for _, key in links[during])
        del links[during]

    def _cloud(self, client: str, port: int, since: int) -> None:
        self._clouds[client, port] = min(since, self._clouds.get((client, port), since))
