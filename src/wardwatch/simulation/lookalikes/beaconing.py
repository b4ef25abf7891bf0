"""Honest hosts that call one server again and again, or fail to find many names."""

import numpy as np

from wardwatch.simulation import calling
from wardwatch.simulation.calling import BROWSERS, NO_SUCH_NAME, SERVER_FAILURE, Habit, beat, odd_port, token
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import Hosts
from wardwatch.times import HOUR


def calling_home(ward: Ward, start: float) -> Hosts:
    """The only device of its kind reports to its vendor for as long as it runs."""
    rng, device = ward.rng, ward.actor()
    usual = Habit("tls", rng.pick(443, 8443, 8883), calling.domain(rng), is_looked_up=True)
    habit, jitter = rng.pick(
        (usual, 0.4),
        (usual._replace(is_self_signed=True), 0),
        (usual._replace(name=b""), 0),
        (usual._replace(port=odd_port(rng)), 0),
        (usual._replace(carrier="http", port=80), 0.4),
        (usual._replace(carrier="tcp", port=odd_port(rng), is_held=True), 0),
        (Habit("udp", odd_port(rng), is_held=True), 0),
        (usual._replace(carrier="unanswered"), 0.4),
    )
    calling.call(ward, beat(ward, start, jitter, (1, HOUR), 150), device, ward.outside(), habit)
    return device


def vendor_visit(ward: Ward, start: float) -> Hosts:
    """A technician's laptop keeps in touch with a few of the vendor's makeshift servers, for up to an hour."""
    rng, laptop = ward.rng, ward.join()
    named = Habit("tls", odd_port(rng), calling.domain(rng), is_looked_up=True)
    habits = (
        (named, 0.4),
        (named._replace(is_self_signed=True), 0),
        (named._replace(carrier="http"), 0),
        (Habit("tls", 443), 0),
    )
    for habit, jitter in habits:
        calling.call(ward, beat(ward, start, jitter, (2, 60), 50), laptop, ward.outside(), habit)
    return laptop


def fleet_calling_home(ward: Ward, start: float) -> Hosts:
    """Devices of one make call an address that is built into them, as carelessly as any malware."""
    rng, server = ward.rng, ward.outside()
    devices = ward.actors(rng.count(6, 12))
    habit = Habit(rng.pick("tls", "http"), odd_port(rng), is_self_signed=True)
    times = beat(ward, start, rng.pick(0, 0.4), (4, HOUR), 30)
    for device in devices.reshape(-1, 1):
        calling.call(ward, times + rng.log(0.01, 4), device, server, habit)
    return devices


def inside_polling(ward: Ward, start: float) -> Hosts:
    """Programs poll the site's servers by their addresses: a kiosk, a health check, an agent and a gateway."""
    rng, plain = ward.rng, Habit("http", ward.rng.pick(80, odd_port(ward.rng)), is_held=ward.rng.chance(0.4))
    cookie = b"Cookie: id=%s\r\n" % token(rng, 32)
    habits = (
        (plain._replace(agent=rng.pick(*BROWSERS), headers=cookie + b"Accept-Language: en\r\n"), 0.4),
        (plain._replace(agent=rng.pick(*BROWSERS)), 0),
        (plain._replace(headers=cookie), 0.4),
        (plain._replace(body=token(rng, rng.count(60, 500))), 0),
    )
    clients = ward.actors(len(habits))
    for client, (habit, jitter) in zip(clients.reshape(-1, 1), habits, strict=True):
        calling.call(ward, beat(ward, start, jitter, (2, HOUR), 60), client, ward.routed(), habit)
    return clients


def failed_lookups(ward: Ward, start: float) -> Hosts:
    """A browser probes with random names, which a search list completes. Its user mistypes, and follows dead links."""
    rng, host = ward.rng, ward.actor()
    probes = calling.random_labels(rng, 3 * rng.count(1, 30))
    asked = [label + suffix for label in probes for suffix in (b"", b".ward.example", b".lan")]
    asked += [calling.domain(rng).replace(b"a", b"q", 1) for _ in range(rng.count(1, 30))]
    asked += [label + b".example" for label in calling.random_labels(rng, rng.count(3, 10))]
    asked += [b"%d.2.0.192.in-addr.arpa" % number for number in range(rng.count(1, 100))]
    times = rng.within(start, rng.log(30, ward.room(start)), len(asked))
    calling.ask(ward, rng.generator.permutation(times), host, ward.resolver, asked, NO_SUCH_NAME)
    return host


def checked_domains(ward: Ward, start: float) -> Hosts:
    """A mail filter looks up strangers' domains. Some are made up, and the resolver may block all or be cut off."""
    rng, host = ward.rng, ward.actor()
    count, rate = rng.pace((200, 1200), (0.1, 20), ward.room(start))
    is_made_up = rng.chances(rng.log(0.02, 0.08), count)
    labels = calling.random_labels(rng, count)
    asked = [label + b".example" if odd else calling.domain(rng) for label, odd in zip(labels, is_made_up, strict=True)]
    fails = is_made_up | rng.chances(rng.pick(0, rng.log(0.01, 0.3), 1), count)
    codes = np.where(fails, rng.pick(NO_SUCH_NAME, NO_SUCH_NAME, NO_SUCH_NAME, SERVER_FAILURE), 0)
    calling.ask(ward, rng.times(start, count, rate), host, ward.resolver, asked, codes)
    return host


LOOKALIKES = (calling_home, vendor_visit, fleet_calling_home, inside_polling, failed_lookups, checked_domains)
