"""Honest attempts that keep going unanswered, which resemble a scan."""

import numpy as np

from wardwatch.simulation import tcp
from wardwatch.simulation.conversations import fetch
from wardwatch.simulation.datagrams import ping, resolve_absent, respond, udp
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import Hosts, on_link
from wardwatch.simulation.wire.packets import join, where
from wardwatch.simulation.wire.payloads import Padded


def firewalled_client(ward: Ward, start: float) -> Hosts:
    """A firewall drops what a machine sends to the internet. Its programs try every address of every server."""
    rng, client = ward.rng, ward.actor()
    widest = rng.pick(1, 4)
    sites = ward.outside(rng.count(5, 240 / widest))["ip"]
    addresses = np.concatenate([site + np.arange(rng.count(1, widest)) for site in sites])
    hosts = ward.behind(ward.router, addresses, far=True)
    rounds, rate = rng.count(1, 4), max(rng.log(0.01, 30), 5 * len(hosts) / ward.room(start))
    times = rng.times(start, rounds * len(hosts), rate)
    for port, share in ((443, 1.0), (80, 0.2), (rng.pick(5223, 5228, 8883), min(0.2, 8 / len(hosts)))):
        chosen = np.resize(rng.chances(share, len(hosts)), len(times))
        tcp.fail(ward, times[chosen], client, where(np.resize(hosts, len(times)), chosen), port, rng.chance(0.3))
    return client


def update_peers(ward: Ward, start: float) -> Hosts:
    """A workstation asks others for pieces of an update, and many of them are asleep or firewalled."""
    rng, client = ward.rng, ward.actor()
    count, rate = rng.pace((8, 40), (0.005, 10), ward.room(start))
    peers = rng.pick(ward.outside(count), join([ward.routed() for _ in range(count)]))
    times, up = rng.times(start, count, rate), rng.chances(rng.log(0.2, 0.7), count)
    fetch(ward, times[up], client, where(peers, up), 7680)
    tcp.fail(ward, times[~up], client, where(peers, ~up), 7680, rng.chance(0.3))
    return client


def fallback_ports(ward: Ward, start: float) -> Hosts:
    """A client tries each port on which its server might listen."""
    rng, (client, server) = ward.rng, ward.pair()
    ports, refused = rng.count(1024, 50_000) + np.arange(rng.count(3, 12)), rng.chance(0.6)
    for time in rng.ticks(start, ward.room(start), rng.log(10, 600), most=rng.count(1, 30)):
        tcp.fail(ward, rng.times(time, len(ports), rng.log(0.5, 200)), client, server, ports, refused)
    return join([client, server])


def dark_rack(ward: Ward, start: float) -> Hosts:
    """A station keeps polling a row of neighbouring devices that have been switched off."""
    rng, station = ward.rng, ward.actor()
    devices, port = rng.pick(ward.join, ward.routed)(rng.count(4, 14)), rng.pick(502, 9100, 0)
    for time in rng.ticks(start, ward.room(start), rng.log(5, 300), most=rng.count(2, 40)):
        times = rng.times(time, len(devices), rng.log(3, 1000))
        if on_link(devices):
            resolve_absent(ward, times, station, devices)
        elif port:
            tcp.fail(ward, times, station, devices, port, refused=False)
        else:
            ping(ward, times, station, devices, False)
    return station


def unseen_answers(ward: Ward, start: float) -> Hosts:
    """A switch floods a server's ARP requests to the mirror port, but nothing from the hosts that answer."""
    rng, server = ward.rng, ward.actor()
    hosts = ward.join(rng.count(8, 50))
    for time in rng.ticks(start, ward.room(start), rng.log(30, 1200), most=rng.count(1, 10)):
        resolve_absent(
            ward, rng.within(time, rng.log(0.1, min(ward.room(start), 1200)), len(hosts)), server, hosts, tries=1
        )
    return server


def peer_to_peer(ward: Ward, start: float) -> Hosts:
    """A chat or file-sharing program tries a long list of peers, each on a port of its own."""
    rng, client = ward.rng, ward.actor()
    count, rate = rng.pace((30, 500), (0.05, 100), ward.room(start))
    times, peers, ports = rng.times(start, count, rate), ward.outside(count), rng.integers(61_000, 65_000, count)
    up, by_tcp = rng.chances(rng.log(0.3, 0.8), count), rng.chances(rng.log(0.02, 0.4), count)
    greetings = udp(ward, times, client, peers, ports, Padded(b"PEER", rng.counts(20, 150, count)), ward.ports())
    respond(ward, greetings, Padded(b"PEER", 60), up)
    tcp.fail(ward, times[by_tcp & ~up] + 1, client, where(peers, by_tcp & ~up), ports[by_tcp & ~up], refused=False)
    return client


LOOKALIKES = (peer_to_peer, unseen_answers, firewalled_client, update_peers, fallback_ports, dark_rack)
