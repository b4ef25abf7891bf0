"""Password guessing, with the habits of hydra, medusa and Mirai."""

from collections.abc import Callable

import numpy as np

from wardwatch.simulation import logins
from wardwatch.simulation.logins import RIGHT_LOGIN, Attempts, Login, Service
from wardwatch.simulation.tcp import Connections
from wardwatch.simulation.ward import Actors, Ward, per_second
from wardwatch.simulation.wire.addresses import ips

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
}
