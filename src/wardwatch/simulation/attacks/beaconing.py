"""An infected host that calls its controller, or searches for it."""

import numpy as np

from wardwatch.simulation import calling, conversations
from wardwatch.simulation.calling import BROWSERS, NO_SUCH_NAME, Habit, beat, odd_port, token
from wardwatch.simulation.ward import Actors, Ward
from wardwatch.simulation.wire.addresses import Array, Hosts, ips


def _jitter(ward: Ward) -> float:
    return ward.rng.log(0.3, 0.5)


def _infect(ward: Ward, times: Array, habit: Habit, server: Hosts | None = None) -> Actors:
    """Now and then two or three hosts share a controller. Each also looks up names, as any host does."""
    hosts, server = ward.actors(ward.rng.pick(1, 1, 1, 1, 2, 3)), ward.outside() if server is None else server
    for number, host in enumerate(hosts.reshape(-1, 1)):
        conversations.look_up(ward, times[:1], host, ward.resolver)
        calling.call(ward, times + 0.3 * number, host, server, habit)
    detail = f"{len(times)} calls to port {habit.port}, {np.ptp(times) / max(len(times) - 1, 1):.2g} s apart"
    return Actors(ips(hosts), ips(server), detail)


def tls_beacon(ward: Ward, start: float) -> Actors:
    """To a bare address, with a certificate that the server made itself."""
    habit = Habit("tls", ward.rng.pick(443, 8443, odd_port(ward.rng)), is_self_signed=True)
    return _infect(ward, beat(ward, start, ward.rng.pick(_jitter(ward), 0)), habit)


def named_beacon(ward: Ward, start: float) -> Actors:
    rng = ward.rng
    habit = Habit(rng.pick("tls", "tcp"), odd_port(rng), calling.domain(rng), is_looked_up=True, is_self_signed=True)
    return _infect(ward, beat(ward, start, _jitter(ward), (1, 3600)), habit)


def http_beacon(ward: Ward, start: float) -> Actors:
    rng = ward.rng
    habit = Habit("http", rng.pick(80, 8080), agent=rng.pick(b"updater/1.0", *BROWSERS))
    return _infect(ward, beat(ward, start, rng.pick(_jitter(ward), 0)), habit)


def held_beacon(ward: Ward, start: float) -> Actors:
    """Inside one connection."""
    rng = ward.rng
    habit = Habit(rng.pick("tls", "tcp"), odd_port(rng), is_held=True)
    return _infect(ward, beat(ward, start, _jitter(ward), (2, 3600)), habit)


def rapid_beacon(ward: Ward, start: float) -> Actors:
    """An operator is at work, and has the host ask for commands several times a second."""
    habit = Habit("tcp", odd_port(ward.rng))
    times = ward.rng.ticks(start, 75, ward.rng.log(0.1, 0.5))
    host, server = ward.actor(), ward.outside()
    conversations.look_up(ward, times[:1], host, ward.resolver)
    calling.call(ward, times, host, server, habit)
    return Actors(ips(host), ips(server), f"{len(times)} calls to port {habit.port}")


def orphaned_beacon(ward: Ward, start: float) -> Actors:
    """Its controller has been taken down."""
    return _infect(ward, beat(ward, start, _jitter(ward), (4, 3600)), Habit("unanswered", odd_port(ward.rng)))


def inside_beacon(ward: Ward, start: float) -> Actors:
    """The controller, or a relay to it, is another host of the site."""
    rng = ward.rng
    habit = Habit("http", rng.pick(80, odd_port(rng)), is_held=rng.chance(0.4))
    if rng.chance(0.6):
        habit = habit._replace(agent=rng.pick(*BROWSERS), headers=b"Cookie: id=%s\r\n" % token(rng, rng.count(24, 128)))
    else:
        habit = habit._replace(body=token(rng, rng.count(60, 500)))
    jitter = _jitter(ward) if habit.body or rng.chance(0.5) else 0
    return _infect(ward, beat(ward, start, jitter, (2, 3600)), habit, rng.pick(ward.join, ward.routed)())


def generated_names(ward: Ward, start: float) -> Actors:
    """Some of the names that it makes up look like words, and between them the host looks up real ones."""
    rng, host = ward.rng, ward.actor()
    resolver = rng.pick(ward.resolver, ward.resolver, ward.outside())
    count, rate = rng.pace((25, 800), (0.01, 20), ward.room(start))
    alphabet = rng.pick(b"abcdefghijklmnopqrstuvwxyz", b"0123456789abcdef", b"abcdefghijklmnopqrstuvwxyz012345")
    shortest = rng.count(7, 24)
    labels = calling.random_labels(rng, count, alphabet, (shortest, shortest + rng.pick(0, 4, 8)))
    times, is_wordy = rng.times(start, count, rate), rng.chances(rng.log(0.01, 0.4), count)
    asked = [
        calling.domain(rng) if wordy else label + b".example" for label, wordy in zip(labels, is_wordy, strict=True)
    ]
    calling.ask(ward, times, host, resolver, asked, NO_SUCH_NAME)
    real = rng.within(start, np.ptp(times), rng.count(1, min(4 * count, 1000)))
    with ward.timeline.aside():
        calling.ask(ward, real, host, resolver, [calling.domain(rng) for _ in real], 0)
    return Actors(ips(host), ips(resolver), f"{count} names")


VARIANTS = {
    variant.__name__: variant
    for variant in (
        tls_beacon,
        named_beacon,
        http_beacon,
        held_beacon,
        rapid_beacon,
        orphaned_beacon,
        inside_beacon,
        generated_names,
    )
}
