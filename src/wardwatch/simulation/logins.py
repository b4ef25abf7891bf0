"""Logging in to MQTT, SSH, FTP and Telnet. Attacks and honest users go through the same dialogues."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wardwatch.simulation.messages import mqtt, ssh
from wardwatch.simulation.tcp import Connections
from wardwatch.simulation.wire.payloads import Padded

Login = tuple[bytes, bytes]
RIGHT_LOGIN = (b"service", b"sim-secret")


class Attempts(NamedTuple):
    """`rounds[r][c]` is what connection c tries in its round r. Only the last round can be accepted."""

    rounds: list[list[Login]]
    accepted: bool
    wait: float = 0.0  # the client's pause before a password
    penalty: float = 0.0  # the server's pause before a refusal
    typed: bool = False

    def is_accepted(self, number: int) -> bool:
        return self.accepted and number == len(self.rounds) - 1


def _mqtt(link: Connections, attempts: Attempts) -> None:
    rng = link.ward.rng
    version, client = mqtt.draw_version(rng), rng.integer(0, 900_000)
    (logins,) = attempts.rounds
    step = rng.pick(0, 1)
    requests = [mqtt.connect(version, client + step * number, login) for number, login in enumerate(logins)]
    link.send(requests, mqtt.connack(version) if attempts.accepted else mqtt.refusal(rng, version))
    if attempts.accepted:
        link.send(*mqtt.readings(rng, version, len(link), rng.pick(0, 1)))
        link.send(mqtt.DISCONNECT)


def _ssh(link: Connections, attempts: Attempts) -> None:
    rng = link.ward.rng
    suite, failure = rng.pick(*ssh.SUITES), rng.pick(*ssh.FAILURES)
    sealed = suite.sealed
    link.send(rng.pick(*ssh.CLIENT_BANNERS), rng.pick(*ssh.SERVER_BANNERS), think=rng.log(0.001, 0.02))
    link.send(ssh.key_offer(rng, suite), ssh.key_offer(rng, suite))
    reply = ssh.key_reply(rng) + ssh.NEW_KEYS
    # OpenSSH lists its extensions, already encrypted, in the segment that holds NEWKEYS.
    extensions = sealed(rng.count(50, 280)) if rng.chance(0.6) else Padded(b"", 0)
    assert isinstance(extensions.head, bytes)
    link.send(ssh.key_request(rng), Padded(reply + extensions.head, len(reply) + extensions.length), think=0.004)
    link.send(ssh.NEW_KEYS)
    link.send(sealed(ssh.SERVICE), sealed(ssh.SERVICE))
    if rng.chance(0.7):
        link.send(sealed(ssh.LOGIN_WITHOUT_PASSWORD + len(attempts.rounds[0][0][0])), sealed(failure))
    if attempts.accepted and rng.chance(0.4):
        for _ in range(rng.pick(0, 0, 1, 2)):  # an agent offers keys that the server does not know
            link.send(sealed(rng.pick(110, 460)), sealed(failure))
    asks_again = rng.chance(0.2)  # as Paramiko does
    for number, logins in enumerate(attempts.rounds):
        if asks_again and number:
            link.send(sealed(ssh.SERVICE), sealed(ssh.SERVICE))
        request = sealed(np.array([ssh.LOGIN_WITH_PASSWORD + len(user + password) for user, password in logins]))
        if attempts.is_accepted(number):
            link.send(request, sealed(ssh.SUCCESS), wait=attempts.wait, think=0.01)
        else:
            link.send(request, sealed(failure), wait=attempts.wait, think=attempts.penalty)
    if attempts.accepted:
        link.send(sealed(24), sealed(rng.pick(17, 580)), think=rng.log(0.002, 0.3))
        link.send(sealed(rng.count(30, 400)), sealed(rng.count(20, 3000)), think=rng.log(0.002, 0.1))
        link.send(b"", Padded(b"", sealed(25).length + 2 * sealed(5).length))  # exit status, end of file, close
    if attempts.accepted and attempts.typed:
        keys = np.tile(np.arange(len(link)), rng.count(5, 300))
        link.send(sealed(10), sealed(10), on=keys, wait=rng.logs(0.05, 1, len(keys)))
    if attempts.accepted or rng.chance(0.5):
        link.send(sealed(rng.pick(20, 33)))


def _ftp(link: Connections, attempts: Attempts) -> None:
    rng = link.ward.rng
    link.greet(rng.pick(b"220 (vsFTPd 3.0.3)\r\n", b"220-Simulated service\r\n220 Ready.\r\n"), 0.002)
    refusal = rng.pick(b"530 Login incorrect.\r\n", b"530 User cannot log in.\r\n")
    for number, logins in enumerate(attempts.rounds):
        link.send([b"USER %s\r\n" % user for user, _ in logins], b"331 Please specify the password.\r\n")
        accepted = attempts.is_accepted(number)
        reply, think = (b"230 Login successful.\r\n", 0.005) if accepted else (refusal, attempts.penalty)
        link.send([b"PASS %s\r\n" % password for _, password in logins], reply, wait=attempts.wait, think=think)
    if attempts.accepted:
        link.send(b"TYPE I\r\n", b"200 Switching to Binary mode.\r\n")


def _telnet(link: Connections, attempts: Attempts) -> None:
    rng = link.ward.rng
    link.send(b"\xff\xfd\x18\xff\xfd\x1f\xff\xfb\x01", b"\xff\xfc\x18\xff\xfc\x1f\xff\xfd\x01", by_server=True)
    link.greet(b"\r\nsim login: ", 0.003)
    for number, logins in enumerate(attempts.rounds):
        users = [user + b"\r\n" for user, _ in logins]
        if attempts.typed:
            keys = [bytes([key]) for user, _ in logins for key in user]
            typists = np.repeat(np.arange(len(link)), [len(user) for user, _ in logins])
            link.send(keys, keys, on=typists, wait=rng.logs(0.08, 0.4, len(keys)))
            users = [b"\r\n"] * len(link)
        link.send(users, users)
        link.greet(b"Password: ")
        link.send([password + b"\r\n" for _, password in logins], b"\r\n", wait=attempts.wait)
        if attempts.is_accepted(number):
            link.greet(b"Welcome\r\n$ ", 0.01)
            link.send(b"uptime\r\n", b"uptime\r\n up 12 days\r\n$ ", wait=attempts.wait)
        else:
            link.greet(b"Login incorrect\r\nsim login: ", attempts.penalty)


class Service(NamedTuple):
    ports: tuple[int, ...]  # to pick from, so the usual one comes several times
    most_rounds: int  # after which the server hangs up
    log_in: Callable[[Connections, Attempts], None]


MQTT = Service((1883, 1883, 1883, 1884, 11883), 1, _mqtt)
SSH = Service((22, 22, 22, 2222, 22022), 6, _ssh)
FTP = Service((21, 21, 21, 2121), 5, _ftp)
TELNET = Service((23, 23, 23, 2323), 5, _telnet)
