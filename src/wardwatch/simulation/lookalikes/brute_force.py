"""Refused logins, and short sessions in a row, that are no guessing."""

import numpy as np

from wardwatch.protocols.logins import ACCEPTED, EXPIRED, LOCKED, REFUSED, UNKNOWN_ACCOUNT
from wardwatch.simulation.conversations import open_tls
from wardwatch.simulation.messages import dialogues, web
from wardwatch.simulation.messages.dialogues import WITH_ACCOUNTS, Try
from wardwatch.simulation.sign_ins import sign_in
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import Array, Hosts
from wardwatch.simulation.wire.packets import join


def _signing_in(ward: Ward, service: dialogues.Service, times: Array, tries: list[Try]) -> Hosts:
    client, server = ward.pair()
    sign_in(ward, service, times, client, server, tries[: len(times)])
    return join([client, server])


def stale_retries(ward: Ward, start: float) -> Hosts:
    """One old password on a timer, by a pool of connections at once, perhaps until the account is locked."""
    rng = ward.rng
    service = rng.pick(*WITH_ACCOUNTS, dialogues.VNC, *[dialogues.TLS_CHALLENGE] * 5)
    pool, locked_at = rng.pick(1, 2, rng.integer(3, 21), rng.integer(12, 21)), rng.pick(1000, 5)
    beats = rng.ticks(start, ward.room(start) * 0.9, rng.log(1.5, 60), 120 // pool)
    times = (beats[:, None] + 0.01 * np.arange(pool)).ravel()
    tries = [Try(b"device", b"sim-old", REFUSED if at < locked_at else LOCKED) for at in range(len(times))]
    return _signing_in(ward, service, times, tries)


def changed_password(ward: Ward, start: float) -> Hosts:
    """A client that got in goes on at its own pace, however fast, after its password has changed or expired."""
    rng = ward.rng
    count, rate = rng.pace((20, 120), (0.1, 20), ward.room(start) * 0.9)
    outcome = rng.pick(REFUSED, EXPIRED)
    tries = [Try(b"device", b"sim-old", outcome if at > 2 else ACCEPTED) for at in range(count)]
    service = rng.pick(dialogues.SMB, dialogues.KERBEROS, dialogues.LDAP, dialogues.POSTGRESQL, dialogues.MYSQL)
    return _signing_in(ward, service, rng.times(start, count, rate), tries)


def mistyped_web_password(ward: Ward, start: float) -> Hosts:
    rng = ward.rng
    service, slips = rng.pick(dialogues.BASIC, dialogues.FORM, dialogues.LDAP), rng.integer(2, 6)
    tries = [
        *(Try(b"nurse", b"slip-%c" % (97 + at), REFUSED) for at in range(slips)),
        Try(b"nurse", b"right", ACCEPTED),
    ]
    return _signing_in(ward, service, start + np.cumsum(rng.logs(2, 8, len(tries))), tries)


def mistyped_desktop_password(ward: Ward, start: float) -> Hosts:
    """The client also hangs up to ask about the server's certificate."""
    tries = [Try(b"doctor", b"slip", REFUSED)] * ward.rng.integer(3, 11) + [Try(b"doctor", b"right", ACCEPTED)]
    return _signing_in(ward, dialogues.RDP, start + np.cumsum(ward.rng.logs(2, 8, len(tries))), tries)


def stale_services(ward: Ward, start: float) -> Hosts:
    """A few services start at once with old passwords, and a few people get their own names wrong."""
    rng = ward.rng
    services, people = rng.integer(2, 5), rng.integer(0, 4)
    times = np.concatenate([rng.within(start + rng.pick(0, 90), 2, services), start + 15 + 12 * np.arange(2 * people)])
    tries = [Try(b"service%d" % at, b"old-%d" % at, REFUSED) for at in range(services)]
    tries += [Try(b"nurze%d" % (at // 2), b"slip-%d" % at, UNKNOWN_ACCOUNT) for at in range(2 * people)]
    return _signing_in(ward, rng.pick(dialogues.LDAP, dialogues.BASIC, *WITH_ACCOUNTS), times, tries)


def stale_on_a_cluster(ward: Ward, start: float) -> Hosts:
    """One old password is offered to each of a service's servers in turn."""
    rng, client = ward.rng, ward.actor()
    servers = ward.routed(rng.integer(3, 8))
    times = rng.ticks(start, ward.room(start) * 0.9, rng.log(1, 5), 4 * len(servers))
    tries = [Try(b"device", b"sim-old", REFUSED)] * len(times)
    sign_in(ward, rng.pick(*WITH_ACCOUNTS), times, client, servers.take(np.arange(len(times)) % len(servers)), tries)
    return join([client, servers])


def relayed_logins(ward: Ward, start: float) -> Hosts:
    """A proxy or a terminal server passes on many people's logins, and their slips."""
    rng = ward.rng
    count, rate = rng.pace((40, 150), (0.1, 5), ward.room(start) * 0.9)
    slips = rng.chances(rng.log(0.05, 0.2), count).tolist()
    tries = [Try(b"user%d" % at, b"own-%d" % at, REFUSED if slip else ACCEPTED) for at, slip in enumerate(slips)]
    return _signing_in(ward, rng.pick(*WITH_ACCOUNTS, dialogues.FORM), rng.times(start, count, rate), tries)


def readings_in_a_burst(ward: Ward, start: float) -> Hosts:
    """Each reading is posted on a connection of its own, and gets the same short answer."""
    rng, (client, server) = ward.rng, ward.pair()
    count = rng.pick(rng.integer(10, 48), 48)
    link = open_tls(ward, rng.times(start, count, rng.log(8, 50)), client, server)
    link.send(web.records(300 + rng.integers(0, 12, count)), web.records(np.full(count, 120)))
    link.close(by_server=rng.chance(0.5))
    return join([client, server])


LOOKALIKES = (
    stale_retries,
    changed_password,
    mistyped_web_password,
    mistyped_desktop_password,
    stale_services,
    stale_on_a_cluster,
    relayed_logins,
    readings_in_a_burst,
)
