"""Honest changes and oddities in who has which address, which resemble spoofing."""

import numpy as np

from wardwatch.simulation.conversations import chat, come_up, fetch
from wardwatch.simulation.datagrams import announce, resolve_absent, udp
from wardwatch.simulation.ward import Ward, without
from wardwatch.simulation.wire.addresses import EMBEDDED, Hosts, changed, group
from wardwatch.simulation.wire.detour import Detour
from wardwatch.simulation.wire.link import resolution
from wardwatch.simulation.wire.packets import NEIGHBOUR, REPLY, REQUEST, build, join, where


def routed_crowd(ward: Ward, start: float) -> Hosts:
    """A second router's MAC in front of many clients."""
    rng, router, server = ward.rng, ward.join(stack=EMBEDDED), ward.actor()
    clients = ward.behind(router, ward.routed(rng.count(10, 400))["ip"])
    fetch(ward, rng.within(start, len(clients) / rng.log(0.5, 30), len(clients)), clients, server)
    return join([router, server])


def proxy_arp(ward: Ward, start: float) -> Hosts:
    rng, client = ward.rng, ward.actor()
    proxy = ward.router if rng.chance(0.3) else ward.join(stack=EMBEDDED)
    hosts = rng.pick(ward.join, ward.routed)(rng.count(2, 16))
    hosts = changed(ward.behind(proxy, hosts["ip"]), hop=hosts["ip"])
    ward.add(resolution(start, client, proxy))
    count = len(hosts) * rng.count(1, 5)
    fetch(ward, rng.within(start + 0.01, rng.log(2, ward.room(start)), count), client, np.resize(hosts, count))
    return join([proxy, client, hosts])


def _hand_over(ward: Ward, start: float, old: Hosts, new: Hosts, pause: float, leases: bool) -> Hosts:
    rng, peer = ward.rng, ward.rng.pick(ward.gateway, ward.outside())
    length = rng.log(3, min(300, ward.room(start) / 4))
    ward.add(resolution(start, old, peer))
    chat(ward, start + 0.01, length, old, peer)
    up = come_up(ward, start + length + 2 + min(pause, ward.room(start) / 2), new, leases)
    ward.add(resolution(up, new, peer))
    chat(ward, up + 0.01, rng.log(5, 300), new, peer)
    return join([old, new])


def replaced_device(ward: Ward, start: float) -> Hosts:
    old = ward.join()
    return _hand_over(ward, start, old, ward.hosts_at(old["ip"]), ward.rng.log(10, 1800), leases=False)


def reused_lease(ward: Ward, start: float) -> Hosts:
    old = ward.join()
    return _hand_over(ward, start, old, ward.hosts_at(old["ip"]), ward.rng.log(5, 3600), leases=True)


def new_lease(ward: Ward, start: float) -> Hosts:
    old, address = ward.join(), ward.join()["ip"]
    return _hand_over(ward, start, old, changed(old, ip=address, hop=address), ward.rng.log(0.5, 300), leases=True)


def _failover(ward: Ward, start: float, virtual: bool) -> Hosts:
    """Two routers with their own addresses share a third, which moves from one to the other."""
    rng = ward.rng
    routers, address, clients = ward.join(2, EMBEDDED), ward.join()["ip"], ward.actors(rng.count(1, 3))
    remote, length, period = ward.outside(), rng.log(5, min(300, ward.room(start) / 3)), rng.pick(1, 3)
    shared_mac, repeats = 0x00005E000100 + rng.integer(1, 256), rng.count(1, 10)
    for turn, router in enumerate(routers.reshape(2, 1)):
        since = start + turn * (length + rng.log(1, 10))
        gateway = changed(router, ip=address, hop=address, mac=shared_mac if virtual else router["mac"])
        hello = b"\x00\x00\x10\x03\x0a\x64\x01\x00cisco\x00\x00\x00" + int(address[0]).to_bytes(4)
        speaker = changed(router, mac=gateway["mac"], ttl=1)
        udp(ward, rng.ticks(since, length, period), speaker, group("224.0.0.2"), 1985, hello, 1985)
        ward.add(resolution(start, router, clients))
        if turn:
            volleys = since + np.arange(rng.pick(1, 2))[:, None] * 5 + np.arange(repeats) * rng.log(1e-4, 1)
            announce(ward, volleys.ravel(), gateway, rng.pick(REQUEST, REPLY))
        elif rng.chance(0.5):  # it hands over for maintenance, and stays on the link
            chat(ward, since, 3 * length, router, clients[:1])
        for client in clients.reshape(-1, 1):
            chat(ward, since + 0.05, length - 0.5, client, ward.behind(gateway, remote["ip"], far=True))
    return join([gateway, routers])


def virtual_mac_failover(ward: Ward, start: float) -> Hosts:
    return _failover(ward, start, virtual=True)


def gratuitous_failover(ward: Ward, start: float) -> Hosts:
    return _failover(ward, start, virtual=False)


def router_refresh(ward: Ward, start: float) -> Hosts:
    """A router asks again for every host in its table, of which a few have left."""
    rng = ward.rng
    router = ward.router if rng.chance(0.6) else ward.join(stack=EMBEDDED)
    hosts = ward.residents[1:].take(np.argsort(ward.residents["ip"][1:])) if rng.chance(0.5) else ward.residents[1:]
    gone, rate, unicast = ward.join(rng.count(1, 4)), rng.log(5, 5000), rng.chance(0.5)
    for time in rng.ticks(start, ward.room(start), rng.log(20, 1200), most=max(1, min(30, 4000 // len(hosts)))):
        ward.add(resolution(rng.times(time, len(hosts), rate), router, hosts, unicast=unicast))
        resolve_absent(ward, time, router, gone)
    return router


def several_addresses(ward: Ward, start: float) -> Hosts:
    rng, host, client = ward.rng, ward.actor(), ward.actor()
    addresses = np.append(host["ip"], ward.join(rng.count(1, 8))["ip"])
    aliases = changed(host, ip=addresses, hop=addresses)
    for time in start + np.arange(rng.pick(0, 1, 3)):
        announce(ward, time, aliases, rng.pick(REQUEST, REPLY))
    count = len(aliases) * rng.count(1, 8)
    fetch(ward, rng.within(start + 0.1, rng.log(2, ward.room(start)), count), client, np.resize(aliases, count))
    return aliases


def self_announcer(ward: Ward, start: float) -> Hosts:
    """An embedded stack that keeps telling everyone, or its router, its own address."""
    rng, host = ward.rng, ward.actor()
    times = rng.ticks(start, ward.room(start), rng.log(1, 120), most=600)
    if rng.chance(0.6):
        announce(ward, times, ward.v6(host) if rng.chance(0.15) else host, rng.pick(REQUEST, REPLY))
    else:
        told = rng.pick(ward.router, rng.choices(without(ward.residents, host), 1))
        ward.add(build(times, host, told, NEIGHBOUR, kind=rng.pick(REPLY, REPLY, REQUEST)))
    chat(ward, start + rng.log(0.01, 20), rng.log(5, 300), host, ward.outside())
    return host


def isolated_ports(ward: Ward, start: float) -> Hosts:
    """Neighbours on isolated switch ports reach each other only through their router."""
    rng, router, pair = ward.rng, ward.join(stack=EMBEDDED), ward.join(2).reshape(2, 1)
    length = rng.log(10, ward.room(start))
    remote = ward.behind(router, ward.outside(rng.count(1, 10))["ip"], far=True)
    fetch(ward, rng.ticks(start, length, rng.log(1, 30), most=50), pair[0], remote[:1])
    fetch(ward, rng.within(start, length, len(remote)), pair[1], remote)
    chat(ward, start + 1, length, *(changed(host, hop=0) for host in pair))
    for one, other in (pair, pair[::-1]):
        ward.timeline.detours.append(Detour(start, start + length + 2, one, other, router, 1))
    return join([router, *pair])


def sleeping_neighbours(ward: Ward, start: float) -> Hosts:
    """A router checks the entries of devices that doze, and asks each a few times before it gives up."""
    rng, router, sleepers = ward.rng, ward.join(stack=EMBEDDED), ward.join(ward.rng.count(1, 20))
    for time in rng.ticks(start, ward.room(start), rng.log(20, 300), most=20):
        for again in range(rng.integer(2, 6)):
            ward.add(resolution(time + again, router, sleepers, answered=False, unicast=True))
    return router


def unseen_questions(ward: Ward, start: float) -> Hosts:
    """The mirror port shows a host's ARP replies, but not the requests, some of which are repeated."""
    rng, host, askers = ward.rng, ward.join(), ward.join(ward.rng.count(1, 4))
    count = rng.count(3, 60)
    times = rng.within(start, min(ward.room(start), count * rng.log(20, 120)), count)
    told = rng.choices(askers, count)
    for again in range(rng.integer(1, 4)):
        repeated = rng.chances(0.4**again, count)
        ward.add(build(times[repeated] + again, host, where(told, repeated), NEIGHBOUR, kind=REPLY))
    return host


LOOKALIKES = (
    unseen_questions,
    sleeping_neighbours,
    isolated_ports,
    routed_crowd,
    proxy_arp,
    replaced_device,
    reused_lease,
    new_lease,
    virtual_mac_failover,
    gratuitous_failover,
    router_refresh,
    several_addresses,
    self_announcer,
)
