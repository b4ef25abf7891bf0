"""Answers for names that are not the sender's own, which lead the askers to it."""

from collections.abc import Callable

import numpy as np

from wardwatch.simulation import naming
from wardwatch.simulation.datagrams import udp
from wardwatch.simulation.messages.services import DNS
from wardwatch.simulation.naming import PROTOCOLS, Protocol
from wardwatch.simulation.ward import Actors, Ward
from wardwatch.simulation.wire.addresses import Array, Hosts, changed, ips, link_local, macs
from wardwatch.simulation.wire.packets import join


def _times(ward: Ward, start: float, count: int) -> Array:
    rng = ward.rng
    return rng.times(start, count, rng.log(count / min(3600, 0.8 * ward.room(start)), 2))


def _poison(ward: Ward, start: float, protocols: tuple[Protocol, ...], names: list[bytes], owners: Hosts) -> Actors:
    """Each name is asked for at least once. Those that have one of the `owners` get its answer too."""
    rng, poisoner = ward.rng, ward.actor()
    askers, count = ward.actors(rng.count(1, 5)), len(names) + rng.count(1, 40) - 1
    which = np.append(np.arange(len(names)), rng.integers(0, len(names), count - len(names)))
    v6, delay = ward.settings.ipv6 and rng.chance(0.4), rng.log(3e-4, 0.05)
    lure = poisoner if rng.chance(0.85) else ward.anyone()  # the answers may lead to an accomplice
    victims = []
    for time, number, asker in zip(_times(ward, start, count), which, rng.choices(askers, count)[:, None], strict=True):
        for protocol in protocols:
            with ward.timeline.aside():
                query = naming.ask(ward, time, asker, names[number], protocol, v6 and rng.chance(0.5))
                if number < len(owners):
                    naming.answer(ward, query, owners[[number]], delay * rng.log(0.5, 10))
            naming.answer(ward, query, poisoner, delay, lure)
        victims += [asker, link_local(asker)][: 1 + v6]
    detail = f"{len(names)} names, {count} look-ups, by {' and '.join(protocols)}"
    return Actors(macs(poisoner), ips(join(victims)), detail)


def _dead_names(*protocols: Protocol) -> Callable[[Ward, float], Actors]:
    """Names that were mistyped, or whose hosts are gone."""

    def poison(ward: Ward, start: float) -> Actors:
        return _poison(ward, start, protocols, naming.server_names(ward, ward.rng.count(3, 30)), ward.devices[:0])

    return poison


def _some_protocols(ward: Ward) -> tuple[Protocol, ...]:
    return ward.rng.pick(PROTOCOLS[:2], PROTOCOLS, *((protocol,) for protocol in PROTOCOLS))


def wpad_poisoning(ward: Ward, start: float) -> Actors:
    """Answers only for the name under which browsers look for their proxy."""
    return _poison(ward, start, _some_protocols(ward), [ward.rng.pick(b"wpad", b"WPAD")], ward.devices[:0])


def owner_race(ward: Ward, start: float) -> Actors:
    owners = ward.actors(ward.rng.count(2, 6))
    names = [naming.host_name(owner) for owner in owners.reshape(-1, 1)]
    return _poison(ward, start, _some_protocols(ward), names, owners)


def dns_race(ward: Ward, start: float) -> Actors:
    """A host that sees the queries answers in the resolver's name, mostly before the resolver does."""
    rng, forger, victim = ward.rng, ward.actor(), ward.actor()
    names, count = naming.server_names(ward, rng.count(1, 10)), rng.count(1, 60)
    servers, lure = ward.outside(len(names)), rng.pick(forger, forger, ward.outside())
    posing, ttl = changed(forger, ip=ward.resolver["ip"], hop=0), rng.pick(3600, 60, 300, 86_400)
    for time, number in zip(_times(ward, start, count), rng.integers(0, len(names), count), strict=True):
        name, transaction, port = names[number] + b".example", rng.integer(0, 1 << 16), ward.ports()
        query, true = naming.dns_exchange(transaction, name, servers["ip"][[number]], 300)
        delay = rng.log(0.002, 0.2)
        with ward.timeline.aside():
            udp(ward, time, victim, ward.resolver, DNS, query, port)
            udp(ward, time + delay, ward.resolver, victim, port, true, DNS)["answer"] = True
        forged = naming.dns_exchange(transaction, name, lure["ip"], ttl)[1]
        udp(ward, time + delay * rng.log(0.05, 1.2), posing, victim, port, forged, DNS)
    return Actors(macs(forger), ips(victim, ward.resolver), f"{len(names)} names, {count} look-ups")


VARIANTS = {
    "link_poisoning": _dead_names(*PROTOCOLS),
    "llmnr_poisoning": _dead_names("llmnr"),
    "netbios_poisoning": _dead_names("netbios"),
    "mdns_poisoning": _dead_names("mdns"),
    "wpad_poisoning": wpad_poisoning,
    "owner_race": owner_race,
    "dns_race": dns_race,
}
