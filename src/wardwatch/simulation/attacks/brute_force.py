"""Password guessing, with the habits of hydra, medusa and Mirai."""

from collections.abc import Callable

import numpy as np

from wardwatch.protocols.logins import ACCEPTED, REFUSED, UNKNOWN_ACCOUNT
from wardwatch.simulation import logins
from wardwatch.simulation.logins import RIGHT_LOGIN, Attempts, Login, Service
from wardwatch.simulation.messages import dialogues
from wardwatch.simulation.messages.dialogues import WITH_ACCOUNTS, Try
from wardwatch.simulation.sign_ins import sign_in
from wardwatch.simulation.tcp import Connections
from wardwatch.simulation.ward import Actors, Ward, per_second
from wardwatch.simulation.wire.addresses import Hosts, ips

_USERS = (b"admin", b"root", b"user", b"support", b"service", b"guest", b"pi", b"administrator")


def _guesses(ward: Ward, count: int) -> list[Login]:
    users = _USERS[: ward.rng.pick(1, 1, 3, len(_USERS))]
    lengths = ward.rng.integers(1, 11, count).tolist()
    return [
        (users[number % len(users)], b"guess-word"[:length] + b"%d" % number) for number, length in enumerate(lengths)
    ]


def _guessing(service: Service) -> Callable[[Ward, float], Actors]:
    def guess(ward: Ward, start: float) -> Actors:
        rng = ward.rng
        attacker, victim = ward.pair(ward.broker if service is logins.MQTT else ward.gateway)
        port, rounds = rng.pick(*service.ports), rng.pick(1, rng.integer(1, service.most_rounds + 1))
        count, rate = rng.pace((10, 3000), (1 / 60, 200), ward.room(start) * 0.8)
        connections = -(-count // rounds)
        # No lane of a tool waits minutes between guesses, so a slow attack has few.
        lanes = min(rng.pick(4, 1, 1, 16, rng.count(2, 16)), connections, int(1 + rate * 8))
        cycle = lanes / rate
        wave, lane = np.divmod(np.arange(connections), lanes)
        times = start + cycle * rounds * (wave + (wave > 0) * rng.generator.uniform(0, 0.1, connections)) + lane * 3e-4
        penalty = min(rng.pick(2, 1, 3, 0.01), cycle * 0.8)
        guesses = _guesses(ward, connections * rounds)
        wait = min(cycle * 0.8 - penalty, 15) if rounds > 1 else 0
        link = Connections(ward, times, attacker, victim, port)
        service.log_in(link, Attempts([guesses[number::rounds] for number in range(rounds)], False, wait, penalty))
        if rng.chance(0.2):
            link.abort()
        else:
            link.close(by_server=rounds == service.most_rounds)
        if rng.chance(0.2):
            link = Connections(ward, link.now.max(), attacker, victim, port)
            service.log_in(link, Attempts([[RIGHT_LOGIN]], True))
            link.close()
        return Actors(ips(attacker), ips(victim), f"{per_second(rate)}, {len(guesses)} guesses, {rounds} a connection")

    return guess


def _played(
    ward: Ward, start: float, service: dialogues.Service, rate: float, ends: tuple[Hosts, Hosts], tries: list[Try]
) -> Actors:
    """A tool keeps a pace of its own, to within a third. Its last guess may work."""
    rng = ward.rng
    rate = max(rate, 1.2 * len(tries) / ward.room(start))
    if rng.chance(0.2):
        tries[-1] = tries[-1]._replace(outcome=ACCEPTED)
    times = start + np.cumsum([0, *rng.generator.uniform(0.7, 1.3, len(tries) - 1)]) / rate
    sign_in(ward, service, times, *ends, tries)
    return Actors(ips(ends[0]), ips(ends[1]), f"{per_second(rate)}, {len(tries)} guesses")


def _one_account(
    counts: tuple[int, int], rates: tuple[float, float], *services: dialogues.Service
) -> Callable[[Ward, float], Actors]:
    def guess(ward: Ward, start: float) -> Actors:
        rng = ward.rng
        tries = [Try(b"admin", password, REFUSED) for _, password in _guesses(ward, rng.count(*counts))]
        return _played(ward, start, rng.pick(*services), rng.log(*rates), ward.pair(), tries)

    return guess


def _spraying(counts: tuple[int, int], rates: tuple[float, float]) -> Callable[[Ward, float], Actors]:
    def spray(ward: Ward, start: float) -> Actors:
        rng = ward.rng
        outcomes = rng.choices(np.array([REFUSED, UNKNOWN_ACCOUNT]), rng.count(*counts)).tolist()
        tries = [Try(b"user%d" % number, b"Winter-guess", outcome) for number, outcome in enumerate(outcomes)]
        return _played(ward, start, rng.pick(*WITH_ACCOUNTS, dialogues.RDP), rng.log(*rates), ward.pair(), tries)

    return spray


def _default_logins(ward: Ward, start: float) -> Actors:
    """Two passwords for each of a few accounts."""
    rng = ward.rng
    users, passwords = _USERS[: rng.pick(7, 7, 7, 8)], range(2)
    tries = [Try(user, b"default-%d" % number, REFUSED) for user in users for number in passwords]
    return _played(ward, start, rng.pick(dialogues.BASIC, dialogues.LDAP), rng.log(0.02, 20), ward.pair(), tries)


def _host_spraying(ward: Ward, start: float) -> Actors:
    rng = ward.rng
    victims = ward.routed(rng.count(10, 16))
    service = rng.pick(dialogues.BASIC, dialogues.MYSQL, dialogues.VNC, dialogues.RDP, dialogues.SQL_SERVER)
    tries = [Try(b"admin", b"default", REFUSED)] * len(victims)
    return _played(ward, start, service, rng.log(0.02, 2), (ward.actor(), victims), tries)


_FAST = (6, 100)

VARIANTS = {
    "mqtt_guessing": _guessing(logins.MQTT),
    "ssh_guessing": _guessing(logins.SSH),
    "ftp_guessing": _guessing(logins.FTP),
    "telnet_guessing": _guessing(logins.TELNET),
    "ssh_banner_guessing": _guessing(logins.SSH_WITH_BANNER),
    "ssh_interactive_guessing": _guessing(logins.SSH_INTERACTIVE),
    "mqtt_split_guessing": _guessing(logins.MQTT_SPLIT),
    "mqtt_websocket_guessing": _guessing(logins.MQTT_WEB),
    "mqtt_scram_guessing": _guessing(logins.MQTT_SCRAM),
    "pop3_guessing": _guessing(logins.POP3),
    "imap_guessing": _guessing(logins.IMAP),
    "smtp_guessing": _guessing(logins.SMTP),
    "web_guessing": _one_account((10, 200), (0.005, 50), dialogues.BASIC, dialogues.FORM),
    "ldap_guessing": _one_account((10, 200), (0.005, 50), dialogues.LDAP),
    "challenge_guessing": _one_account((26, 200), _FAST, *WITH_ACCOUNTS, dialogues.VNC),
    "rdp_guessing": _one_account((14, 200), (0.005, 1), dialogues.RDP),
    "tls_guessing": _one_account((68, 200), _FAST, dialogues.TLS),
    "tls_challenge_guessing": _one_account((32, 200), _FAST, dialogues.TLS_CHALLENGE),
    "account_spraying": _spraying((10, 100), (2, 50)),
    "short_spraying": _spraying((6, 7), (1, 50)),
    "slow_spraying": _spraying((10, 60), (0.002, 0.2)),
    "default_logins": _default_logins,
    "host_spraying": _host_spraying,
}
