"""Honest answers for many names, or many answers for one, which resemble name poisoning."""

from collections.abc import Iterator

import numpy as np

from wardwatch.simulation import naming
from wardwatch.simulation.datagrams import respond, udp
from wardwatch.simulation.leasing import at_address
from wardwatch.simulation.messages import names as dns
from wardwatch.simulation.messages.services import DNS, MDNS, NETBIOS
from wardwatch.simulation.naming import PROTOCOLS, answer, ask, host_name, multicast, register, server_names
from wardwatch.simulation.ward import Ward, without
from wardwatch.simulation.wire.addresses import EMBEDDED, Hosts
from wardwatch.simulation.wire.link import resolution
from wardwatch.simulation.wire.packets import join

_ANSWER = dns.RESPONSE | dns.AUTHORITATIVE
_PRINTING = ((b"_ipp._tcp.local", 631), (b"_printer._tcp.local", 515), (b"_pdl-datastream._tcp.local", 9100))


def _look_ups(ward: Ward, start: float, names: int, host: Hosts) -> Iterator[tuple[float, Hosts, int]]:
    """When, by whom other than `host`, and for which of some names."""
    rng, count = ward.rng, names + ward.rng.count(2, 40)
    askers = rng.choices(rng.sample(without(ward.residents, host), rng.count(1, 10)), count).reshape(-1, 1)
    times = rng.within(start, rng.log(5, ward.room(start)), count)
    return zip(times.tolist(), askers, rng.integers(0, names, count).tolist(), strict=True)


def name_owners(ward: Ward, start: float) -> Hosts:
    """Each answers for its own name. Nobody answers for mistyped names, or for WPAD."""
    rng, owners = ward.rng, ward.actors(ward.rng.count(1, 4))
    names = [*map(host_name, owners.reshape(-1, 1)), b"wpad", *server_names(ward, rng.count(1, 8))]
    for time, asker, number in [(start, ward.router, 0), *_look_ups(ward, start, len(names), owners[:1])]:
        is_owned = number < len(owners)
        for protocol in PROTOCOLS[: rng.pick(2, 3, 1)]:
            query = ask(ward, time, asker, names[number], protocol, rng.chance(0.2), 1 if is_owned else 3)
            if is_owned:
                answer(ward, query, owners[[number]], rng.log(3e-4, 0.1))
    return owners


def multihomed_owner(ward: Ward, start: float) -> Hosts:
    """A host with a cable and Wi-Fi on one link answers from both, for IPv4 and IPv6."""
    rng, interfaces = ward.rng, ward.join(2)
    name, lists_both = host_name(interfaces[:1]), rng.chance(0.5)
    for time, asker, _ in _look_ups(ward, start, 1, interfaces[:1]):
        query = ask(ward, time, asker, name, rng.pick(*PROTOCOLS), rng.chance(0.4))
        for interface in interfaces.reshape(-1, 1):
            answer(ward, query, interface, rng.log(3e-4, 0.1), interfaces if lists_both else interface)
    return interfaces


def aliased_owner(ward: Ward, start: float) -> Hosts:
    """A server that also answers for the name of the one that it replaced."""
    rng, server = ward.rng, ward.actor()
    names = [host_name(server), *server_names(ward, 1)]
    if rng.chance(0.4):
        start = max(register(ward, start, server, name) for name in names)
    for time, asker, number in _look_ups(ward, start, len(names), server):
        query = ask(ward, time, asker, names[number], rng.pick(*PROTOCOLS), rng.chance(0.2))
        answer(ward, query, server, rng.log(3e-4, 0.1))
    return server


def print_server(ward: Ward, start: float) -> Hosts:
    """It announces a name and some services for each of its printers, and then answers for all of them."""
    rng, server = ward.rng, ward.join()
    names, kinds = server_names(ward, rng.count(3, 25)), _PRINTING[: rng.count(1, 3)]
    services = [[dns.service_records(name, kind, name + b".local", port) for kind, port in kinds] for name in names]
    for number, name in enumerate(names):
        ready = register(ward, start + 0.02 * number, server, name, [one for each in services[number] for one in each])
    for time, asker, number in _look_ups(ward, ready, len(names), server):
        if rng.chance(0.8):
            answer(ward, ask(ward, time, asker, names[number], rng.pick(*PROTOCOLS)), server, rng.log(3e-4, 0.1))
            continue
        multicast(ward, time, asker, dns.message(0, 0, [dns.question(kinds[0][0], dns.PTR)]))
        for name, ((pointer, *details), *_) in zip(names, services, strict=True):
            details.append(dns.address_record(name + b".local", int(server["ip"][0]), 120, dns.IN_UNIQUE))
            multicast(ward, time + rng.log(0.02, 0.12), server, dns.message(0, _ANSWER, (), [pointer], (), details))
    return server


def sleep_proxy(ward: Ward, start: float) -> Hosts:
    """Hosts leave their records with a Bonjour proxy, which answers mDNS and ARP for them while they sleep."""
    rng, proxy, sleepers = ward.rng, ward.join(), ward.join(ward.rng.count(1, 6))
    own, is_seen = host_name(proxy) + b".local", rng.chance(0.7)  # the handover may have been before the capture
    offered = dns.service_records(b"70-35-60-63 " + host_name(proxy), b"_sleep-proxy._udp.local", own, MDNS)
    start = register(ward, start, proxy, host_name(proxy), offered)
    for sleeper in sleepers.reshape(-1, 1)[: None if is_seen else 0]:
        time = register(ward, start + rng.log(0.01, 2), sleeper, host_name(sleeper))
        records = [dns.address_record(host_name(sleeper) + b".local", int(sleeper["ip"][0]), 120, dns.IN_UNIQUE)]
        transaction, options = rng.integer(1, 1 << 16), [dns.sleep_options(7200, int(sleeper["mac"][0]))]
        update = udp(
            ward, time, sleeper, proxy, MDNS, dns.message(transaction, dns.UPDATE, (), (), records, options), MDNS
        )
        respond(ward, update, dns.message(transaction, dns.RESPONSE | dns.UPDATE))
    for time, asker, number in _look_ups(ward, start + 5, len(sleepers), proxy):
        sleeper = sleepers[[number]]
        answer(ward, ask(ward, time, asker, host_name(sleeper), "mdns"), proxy, rng.log(0.001, 0.1), sleeper)
        if rng.chance(0.2):
            ward.add(resolution(time + 0.2, asker, at_address(proxy, sleeper)))
    return join([proxy, sleepers])


def mdns_reflector(ward: Ward, start: float) -> Hosts:
    """A gateway repeats, as its own, the mDNS questions and answers of another subnet."""
    rng = ward.rng
    gateway, remote = ward.router if rng.chance(0.5) else ward.join(stack=EMBEDDED), ward.routed(rng.count(3, 40))
    names = server_names(ward, len(remote))
    for time, asker, number in _look_ups(ward, start, len(remote), gateway):
        answer(ward, ask(ward, time, asker, names[number], "mdns"), gateway, rng.log(0.002, 0.15), remote[[number]])
        if rng.chance(0.3):
            ask(ward, time + rng.log(0.1, 5), gateway, host_name(asker), "mdns")
    return gateway


def wins_server(ward: Ward, start: float) -> Hosts:
    """It is asked directly, and answers with other hosts' addresses. Some sites enter WPAD in it."""
    rng = ward.rng
    server, owners = rng.pick(ward.join, ward.routed)(), rng.sample(ward.residents, rng.count(3, 40))
    names = [*map(host_name, owners.reshape(-1, 1))]
    if rng.chance(0.3):
        names[0] = b"wpad"
    for time, asker, number in _look_ups(ward, start, len(owners), server):
        label, transaction = dns.netbios(names[number], dns.FILE_SERVER), rng.integer(1, 1 << 16)
        query = dns.message(transaction, dns.RECURSIVE, [dns.question(label, dns.NB)])
        records = [dns.netbios_record(label, [int(owners["ip"][number])], 300_000)]
        reply = dns.message(transaction, _ANSWER | dns.RECURSIVE | dns.RECURSION_AVAILABLE, (), records)
        respond(ward, udp(ward, time, asker, server, NETBIOS, query, NETBIOS), reply)
    return server


def slow_resolver(ward: Ward, start: float) -> Hosts:
    """Clients ask again, and get two answers: the same addresses in another order, or others of a large service."""
    rng, resolver = ward.rng, ward.rng.pick(ward.resolver, ward.join(), ward.outside())
    names, patience = server_names(ward, rng.count(1, 10)), rng.log(0.1, 2)
    for time, asker, number in _look_ups(ward, start, len(names), resolver):
        transaction, port, first = rng.integer(0, 1 << 16), ward.ports(), ward.outside(rng.count(1, 4))["ip"]
        second, late = rng.pick(np.roll(first, 1), ward.outside(len(first))["ip"]), time + patience * rng.log(1.01, 1.5)
        for turn, addresses in enumerate((first, second)):
            query, reply = naming.dns_exchange(transaction, names[number] + b".example", addresses, 60)
            udp(ward, time + turn * patience, asker, resolver, DNS, query, port)
            udp(ward, late + turn * rng.log(1e-4, 0.3), resolver, asker, port, reply, DNS)["answer"] = True
    return resolver


LOOKALIKES = (
    name_owners,
    multihomed_owner,
    aliased_owner,
    print_server,
    sleep_proxy,
    mdns_reflector,
    wins_server,
    slow_resolver,
)
