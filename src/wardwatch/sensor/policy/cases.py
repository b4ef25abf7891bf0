"""Merging findings into incidents: a worm is one, and so is a server that many devices begin to use."""

import hashlib
import heapq
from collections.abc import Iterator
from typing import Literal

from wardwatch.detections.policy import FAMILY as POLICY
from wardwatch.incidents import Evidence, Exchange, Incident, moment
from wardwatch.inventory.devices import Contact
from wardwatch.inventory.hosts import host_id
from wardwatch.packets import SECOND
from wardwatch.recent import Recent
from wardwatch.sensor.policy.signs import Finding
from wardwatch.times import DAY, HOUR

MAX_OPEN = 1000
_MAX_EXCHANGES = 64
_MAX_HOSTS = 1024  # that one incident counts
_MAX_SUBJECTS = 10_000
_SEATS = 3
_PATIENCE, _CROWD_PATIENCE = HOUR, DAY
# An incident is announced again at so many. At two, a suppression of the first no longer holds.
_CLIENTS_TOLD, _SERVERS_TOLD = (2, 3, 4, 5, 10, 20, 50, 200), (2, 20)

Name = tuple[str, str, str]


class _Case:
    def __init__(self, name: Name, contact: Contact, finding: Finding, origin: int, patience: int) -> None:
        self.id = hashlib.sha256(repr((name, finding.subject, origin)).encode()).hexdigest()[:16]
        self.first, self.reason, self.patience, self.last = contact, finding.reason, patience, contact.time
        self.latest = contact.client_address
        self.clients: set[str] = set()
        self.servers: set[str] = set()
        self.exchanges: dict[tuple[str, str, str, int], int] = {}

    def add(self, contact: Contact) -> bool:
        """Whether the incident has grown enough to be announced again."""
        self.last, grown = max(self.last, contact.time), False
        client = host_id(contact.client, contact.client_address)
        if client not in self.clients:
            self.latest = contact.client_address
        for hosts, host, told in (
            (self.clients, client, _CLIENTS_TOLD),
            (self.servers, contact.service.server, _SERVERS_TOLD),
        ):
            if host not in hosts and len(hosts) < _MAX_HOSTS:
                hosts.add(host)
                grown |= len(hosts) in told
        key = contact.client_address, contact.server_address, contact.service.protocol, contact.service.port
        if key in self.exchanges or len(self.exchanges) < _MAX_EXCHANGES:
            self.exchanges[key] = self.exchanges.get(key, 0) + 1
        return grown

    def incident(self, state: Literal["open", "closed"]) -> Incident:
        first = self.first
        has_one_service = len({key[2:] for key in self.exchanges}) == 1
        others = [
            f" In all, {len(hosts):,}{' or more' * (len(hosts) == _MAX_HOSTS)} {wording}."
            for hosts, wording in (
                (self.clients, f"hosts did the like, most lately {self.latest}"),
                (self.servers, "peers were reached"),
            )
            if len(hosts) > 1
        ]
        exchanges = (
            Exchange(src, dst, protocol, None, port or None, float(count))
            for (src, dst, protocol, port), count in self.exchanges.items()
        )
        return Incident(
            id=self.id,
            state=state,
            family=POLICY.name,
            score=1.0,
            first_seen=moment(first.time * SECOND),
            last_seen=moment(self.last * SECOND),
            opened=moment((first.time + 1) * SECOND),
            attacker=first.client_address,
            attacker_mac=first.client.mac if first.client else None,
            attackers=len(self.clients),
            victim=first.server_address,
            victims=len(self.servers),
            claimed=None,
            vlan=first.vlan,
            protocol=first.service.protocol if has_one_service else None,
            src_port=None,
            dst_port=first.service.port or None if has_one_service else None,
            reason=self.reason + "".join(others),
            severity=POLICY.severity,
            evidence=Evidence(tuple(exchanges)),
        )


class Cases:
    def __init__(self) -> None:
        self._open: dict[Name, _Case] = {}
        self._deadlines: list[tuple[int, Name]] = []
        self._seats = Recent[tuple[str, str], tuple[int, int]](_MAX_SUBJECTS)  # how many are taken, and when last

    def extend(self, contact: Contact, finding: Finding) -> None:
        """Note a finding that is no news in its client's incident, if that is still open."""
        if case := self._open.get(_own_name(contact, finding)):
            case.last = max(case.last, contact.time)

    def add(self, contact: Contact, finding: Finding, origin: int) -> Iterator[Incident]:
        """A subject's first clients get an incident each, and all later ones share one."""
        name, patience = _own_name(contact, finding), _PATIENCE
        if name not in self._open and not self._take_seat(finding, contact.time):
            name, patience = (finding.sign, "crowd", finding.subject), _CROWD_PATIENCE
        if case := self._open.get(name):
            if case.add(contact):
                yield case.incident("open")
            return
        while len(self._open) >= MAX_OPEN:
            yield from self._review_first()
        case = self._open[name] = _Case(name, contact, finding, origin, patience)
        case.add(contact)
        heapq.heappush(self._deadlines, (contact.time + patience, name))
        yield case.incident("open")

    def close_until(self, second: float) -> Iterator[Incident]:
        while self._deadlines and self._deadlines[0][0] < second:
            yield from self._review_first()

    def _take_seat(self, finding: Finding, time: int) -> bool:
        key = finding.sign, finding.subject
        taken, last = self._seats.get(key, (0, time))
        taken = taken + 1 if time - last <= _CROWD_PATIENCE else 1
        self._seats[key] = taken, time
        return taken <= _SEATS

    def _review_first(self) -> Iterator[Incident]:
        deadline, name = heapq.heappop(self._deadlines)
        case = self._open[name]
        if case.last + case.patience > deadline:
            heapq.heappush(self._deadlines, (case.last + case.patience, name))
        else:
            yield self._open.pop(name).incident("closed")


def _own_name(contact: Contact, finding: Finding) -> Name:
    return finding.sign, "client", host_id(contact.client, contact.client_address)
