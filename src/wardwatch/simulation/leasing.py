"""How a host gets its addresses, routers and resolvers. Lawful servers and rogue ones send the same messages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wardwatch.simulation.datagrams import respond, udp
from wardwatch.simulation.messages import configuration as c
from wardwatch.simulation.naming import host_name
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import (
    ALL_NODES,
    BROADCAST_MAC,
    EVERYONE,
    Array,
    Hosts,
    changed,
    group,
    is_v6,
    link_local,
    packed,
)
from wardwatch.simulation.wire.packets import ICMP, NEIGHBOUR, REPLY, REQUEST, build

DHCP_SERVERS_V6 = group("ff02::1:2")
_ALL_ROUTERS = group("ff02::2")


class Server(NamedTuple):
    """A DHCP or DHCPv6 server, and what it hands out."""

    host: Hosts
    routers: Hosts
    resolvers: Hosts
    delay: float = 0.02
    relay: Hosts | None = None  # which passes its messages on to the link
    extra: tuple[tuple[int, bytes], ...] = ()  # further DHCP options

    def options(self, ward: Ward) -> dict[int, bytes]:
        listed = {c.SERVER_ID: self.host, c.ROUTERS: self.routers, c.RESOLVERS: self.resolvers}
        options = {code: b"".join(map(packed, hosts["ip"].tolist())) for code, hosts in listed.items() if len(hosts)}
        return options | {c.LEASE_TIME: (7200).to_bytes(4), c.MASK: ward.network.netmask.packed} | dict(self.extra)


def true_server(ward: Ward) -> Server:
    return Server(ward.router, ward.router, ward.resolver)


def broadcast(ward: Ward, times: Array | float, client: Hosts, texts: bytes | Sequence[bytes]) -> None:
    """DHCP from clients that have no address yet."""
    udp(ward, times, changed(client, ip=0, hop=0), EVERYONE, c.SERVER, texts, c.CLIENT)


def client_options(host: Hosts) -> dict[int, bytes]:
    return {c.HOST_NAME: host_name(host), c.WANTED_OPTIONS: b"\x01\x03\x06\x2a"}


def renew_lease(ward: Ward, times: Array, host: Hosts) -> None:
    transaction, mac, ip = ward.rng.integer(0, 1 << 32), int(host["mac"][0]), int(host["ip"][0])
    request = c.dhcp(c.REQUEST, transaction, mac, client_options(host), held=ip)
    reply = c.dhcp(c.ACK, transaction, mac, true_server(ward).options(ward), held=ip, given=ip)
    respond(ward, udp(ward, times, host, ward.router, c.SERVER, request, c.CLIENT), reply)


class Lease:
    """One client's DHCP exchange, a step at a time. The client is offered the address that `host` has."""

    def __init__(self, ward: Ward, start: float, host: Hosts, extra: tuple[tuple[int, bytes], ...] = ()) -> None:
        self.ward, self.start, self.host = ward, start, host
        self.transaction, self._mac = ward.rng.integer(0, 1 << 32), int(host["mac"][0])
        self._broadcast, self._options = ward.rng.chance(0.5), client_options(host) | dict(extra)
        self._send(start, c.DISCOVER, {})

    def offer(self, server: Server, address: Hosts | None = None) -> None:
        self.reply(self.start + server.delay, c.OFFER, server, self.host if address is None else address)

    def request(self, server: Server, kind: int = c.REQUEST, wait: float = 0.01) -> float:
        """Asks the server for what it offered, or declines it. Returns the time at which its answer is due."""
        time = self.start + server.delay + wait
        self._send(time, kind, {c.WANTED_ADDRESS: _packed(self.host), c.SERVER_ID: _packed(server.host)})
        return time + server.delay

    def take(self, server: Server) -> float:
        self.offer(server)
        self.reply(time := self.request(server), c.ACK, server, self.host)
        return time

    def reply(self, time: float, kind: int, server: Server, address: Hosts) -> None:
        sender, relay = (server.host, 0) if server.relay is None else (server.relay, int(server.relay["ip"][0]))
        fields = {"given": int(address["ip"][0]), "relay": relay}
        text = c.dhcp(kind, self.transaction, self._mac, server.options(self.ward), broadcast=self._broadcast, **fields)
        client = EVERYONE if self._broadcast else changed(self.host, ip=address["ip"], hop=0)
        udp(self.ward, time, sender, client, c.CLIENT, text, c.SERVER)

    def _send(self, time: float, kind: int, options: dict[int, bytes]) -> None:
        options = options if kind == c.DECLINE else self._options | options
        broadcast(
            self.ward, time, self.host, c.dhcp(kind, self.transaction, self._mac, options, broadcast=self._broadcast)
        )


def _packed(host: Hosts) -> bytes:
    return packed(int(host["ip"][0]))


def solicit(ward: Ward, time: float, host: Hosts) -> int:
    """A host looks for DHCPv6 servers. Returns the transaction's id."""
    transaction = ward.rng.integer(0, 1 << 24)
    _to_servers_v6(ward, time, host, c.dhcp_v6(c.SOLICIT, transaction, int(host["mac"][0])))
    return transaction


def serve_v6(ward: Ward, time: float, host: Hosts, transaction: int, server: Server, is_taken: bool) -> None:
    """A server's answer to a solicitation. If the host takes it, its request and the reply follow a second later."""
    ids = int(host["mac"][0]), int(server.host["mac"][0]), int(ward.v6(host)["ip"][0])
    resolvers, ends = ward.v6(server.resolvers)["ip"].tolist(), (link_local(server.host), link_local(host))
    text = c.dhcp_v6(c.ADVERTISE, transaction, *ids, resolvers)
    udp(ward, time + server.delay, *ends, c.CLIENT_V6, text, c.SERVER_V6)
    if is_taken:
        transaction = ward.rng.integer(0, 1 << 24)
        _to_servers_v6(ward, time + 1, host, c.dhcp_v6(c.REQUEST_V6, transaction, *ids))
        text = c.dhcp_v6(c.REPLY, transaction, *ids, resolvers)
        udp(ward, time + 1 + server.delay, *ends, c.CLIENT_V6, text, c.SERVER_V6)


def _to_servers_v6(ward: Ward, time: float, host: Hosts, text: bytes) -> None:
    udp(ward, time, changed(link_local(host), ttl=1), DHCP_SERVERS_V6, c.SERVER_V6, text, c.CLIENT_V6)


def link_prefix(ward: Ward) -> bytes:
    return _packed(ward.v6(ward.router))[:8]


def advertise(
    ward: Ward,
    times: Array,
    router: Hosts,
    lifetime: int = 1800,
    flags: int = 0,
    prefixes: Sequence[bytes] | None = None,
    resolvers: Hosts | None = None,
) -> None:
    """Router advertisements, by default of the ward's own prefix."""
    addresses = [] if resolvers is None else ward.v6(resolvers)["ip"].tolist()
    text = c.advertisement(int(router["mac"][0]), [link_prefix(ward)] if prefixes is None else prefixes, addresses)
    hop_limit = 64
    fields = {"kind": c.ROUTER_ADVERTISEMENT, "sport": hop_limit << 8 | flags, "dport": lifetime}
    ward.add(build(times, changed(link_local(router), ttl=255), ALL_NODES, ICMP, payload=ward.store(text), **fields))


def keep_advertising(ward: Ward, routers: Hosts, until: float, flags: int = 0) -> None:
    """Lawful routers, from the capture's start: they answer a host's solicitation, and then go on by their timers."""
    rng, asker = ward.rng, ward.devices[:1]
    first, text = rng.log(0.01, 1), ward.store(c.link_address(int(asker["mac"][0])))
    source = changed(link_local(asker), ttl=255)
    ward.add(build(first, source, _ALL_ROUTERS, ICMP, kind=c.ROUTER_SOLICITATION, payload=text))
    for router in routers.reshape(-1, 1):
        period = rng.log(30, 600)
        later = rng.ticks(first + period, until, period, most=20_000)
        advertise(ward, np.append(first + rng.log(0.01, 0.5), later[later < until]), router, flags=flags)


def probe(ward: Ward, times: Array | float, host: Hosts) -> None:
    """A host asks whether another has the address that it is about to use (RFC 5227 and 4862)."""
    ward.add(build(times, changed(host, ip=0, hop=0), changed(host, mac=BROADCAST_MAC), NEIGHBOUR, kind=REQUEST))


def defend(ward: Ward, times: Array | float, host: Hosts, holder: Hosts) -> None:
    """The answer to a probe, by which `holder` says that the host's address is taken."""
    told = changed(host, mac=BROADCAST_MAC, hop=0) if is_v6(host) else changed(host, ip=0, hop=0)
    ward.add(build(times, changed(host, mac=holder["mac"], hop=0), told, NEIGHBOUR, kind=REPLY))


def at_address(host: Hosts, address: Hosts) -> Hosts:
    return changed(host, ip=address["ip"], hop=address["ip"])


def arrivals(ward: Ward, start: float, most: int) -> list[tuple[float, Hosts]]:
    """Some new hosts, and when each joins the link."""
    hosts = ward.join(ward.rng.count(1, most))
    later = ward.rng.within(start, ward.rng.log(2, min(1800, ward.room(start) * 0.8)), len(hosts) - 1)
    return list(zip(np.append(start, later), hosts.reshape(-1, 1), strict=True))
