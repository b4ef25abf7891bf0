"""Logging in to MQTT, SSH, FTP, Telnet and mail. Attacks and honest users go through the same dialogues."""

import itertools
from base64 import b64encode
from collections.abc import Callable
from functools import partial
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


def _connects(link: Connections, attempts: Attempts) -> tuple[int, list[bytes], bytes]:
    """A version of MQTT, each connection's CONNECT, and the broker's answer."""
    rng = link.ward.rng
    version, client = mqtt.draw_version(rng), rng.integer(0, 900_000)
    (logins,) = attempts.rounds
    step = rng.pick(0, 1)
    requests = [mqtt.connect(version, client + step * number, login) for number, login in enumerate(logins)]
    return version, requests, mqtt.connack(version) if attempts.accepted else mqtt.refusal(rng, version)


def _mqtt(link: Connections, attempts: Attempts, is_split: bool = False) -> None:
    rng, (version, requests, answer) = link.ward.rng, _connects(link, attempts)
    cuts = [0, *np.unique(rng.integers(1, min(map(len, requests)), rng.count(1, 8))).tolist()] if is_split else [0]
    for low, high in itertools.pairwise(cuts):
        link.send([request[low:high] for request in requests])
    link.send([request[cuts[-1] :] for request in requests], answer)
    if attempts.accepted:
        link.send(*mqtt.readings(rng, version, len(link), rng.pick(0, 1)))
        link.send(mqtt.DISCONNECT)


def _mqtt_web(link: Connections, attempts: Attempts) -> None:
    _, requests, answer = _connects(link, attempts)
    link.send(mqtt.UPGRADE, mqtt.UPGRADED)
    link.send([mqtt.in_frame(request, link.ward.rng.generator.bytes(4)) for request in requests], mqtt.in_frame(answer))


def _mqtt_scram(link: Connections, attempts: Attempts) -> None:
    rng, (logins,) = link.ward.rng, attempts.rounds
    client, draw = rng.integer(0, 900_000), rng.generator.bytes
    turns = [mqtt.scram(client, user, b64encode(draw(12)), b64encode(draw(32))) for user, _ in logins]
    requests, challenges, proofs = map(list, zip(*turns, strict=True))
    link.send(requests, challenges)
    link.send(proofs, mqtt.connack(5) if attempts.accepted else mqtt.refusal(rng, 5))


def _exchange_keys(link: Connections, suite: ssh.Suite, version: bytes) -> None:
    rng, sealed = link.ward.rng, suite.sealed
    link.send(rng.pick(*ssh.CLIENT_BANNERS), version, think=rng.log(0.001, 0.02))
    link.send(ssh.key_offer(rng, suite), ssh.key_offer(rng, suite))
    reply = ssh.key_reply(rng) + ssh.NEW_KEYS
    # OpenSSH lists its extensions, already encrypted, in the segment that holds NEWKEYS.
    extensions = sealed(rng.count(50, 280)) if rng.chance(0.6) else Padded(b"", 0)
    assert isinstance(extensions.head, bytes)
    link.send(ssh.key_request(rng), Padded(reply + extensions.head, len(reply) + extensions.length), think=0.004)
    link.send(ssh.NEW_KEYS)
    link.send(sealed(ssh.SERVICE), sealed(ssh.SERVICE))


def _ssh(
    link: Connections, attempts: Attempts, banner_chance: float = 0.1, is_interactive: bool = False, works: bool = True
) -> None:
    rng = link.ward.rng
    suite, failure, version = rng.pick(*ssh.SUITES), rng.pick(*ssh.FAILURES), rng.pick(*ssh.SERVER_BANNERS)
    sealed, is_openssh = suite.sealed, b"OpenSSH" in version
    _exchange_keys(link, suite, version)
    banner = [rng.count(20, 2000)] if rng.chance(banner_chance) else []  # it shares a segment with the first verdict
    is_paramiko = rng.chance(0.25) and not is_interactive and (is_openssh or not banner)
    if not is_paramiko:
        link.send(sealed(ssh.LOGIN_WITHOUT_PASSWORD + len(attempts.rounds[0][0][0])), suite.together(*banner, failure))
        banner = []
        for _ in range(rng.pick(0, 0, 0, 1, 4) * attempts.accepted):  # an agent offers keys that the server lacks
            link.send(sealed(rng.pick(*ssh.KEY_OFFERS)), sealed(failure))
    for number, logins in enumerate(attempts.rounds):
        if is_paramiko and number:
            link.send(sealed(ssh.SERVICE), sealed(ssh.SERVICE))
        request = sealed(np.array([ssh.LOGIN_WITH_PASSWORD + len(user + password) for user, password in logins]))
        accepted = attempts.is_accepted(number)
        if is_interactive:
            link.send(request, sealed(ssh.PROMPT))
            if accepted:
                link.send(request, sealed(ssh.NO_PROMPT))
        verdict = suite.together(*banner, ssh.SUCCESS if accepted else failure)
        link.send(request, verdict, wait=attempts.wait, think=0.01 if accepted else attempts.penalty)
        banner = []
    if attempts.accepted and is_openssh:
        link.greet(sealed(rng.pick(*ssh.HOST_KEYS)), 0.005)
    if attempts.accepted and works:
        link.send(sealed(24), sealed(17), think=rng.log(0.002, 0.3))
        link.send(sealed(rng.count(30, 400)), sealed(rng.count(20, 3000)), think=rng.log(0.002, 0.1))
        link.send(b"", suite.together(25, 5, 5))  # exit status, end of file, close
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


def _pop3(link: Connections, attempts: Attempts) -> None:
    link.greet(b"+OK Ready.\r\n", 0.002)
    for number, logins in enumerate(attempts.rounds):
        link.send([b"USER %s\r\n" % user for user, _ in logins], b"+OK\r\n")
        verdict = b"+OK Logged in.\r\n" if attempts.is_accepted(number) else b"-ERR [AUTH] Authentication failed.\r\n"
        link.send([b"PASS %s\r\n" % word for _, word in logins], verdict, wait=attempts.wait, think=attempts.penalty)
    link.send(b"QUIT\r\n", b"+OK Logging out.\r\n")


def _imap(link: Connections, attempts: Attempts) -> None:
    link.greet(b"* OK Ready.\r\n", 0.002)
    for number, logins in enumerate(attempts.rounds):
        verdict = b"a%d %s\r\n" % (number, b"OK Logged in" if attempts.is_accepted(number) else b"NO Failed")
        requests = [b'a%d LOGIN %s "%s"\r\n' % (number, *login) for login in logins]
        link.send(requests, verdict, wait=attempts.wait, think=attempts.penalty)


def _smtp(link: Connections, attempts: Attempts) -> None:
    link.greet(b"220 mail ESMTP\r\n", 0.002)
    link.send(b"EHLO sim\r\n", b"250-mail\r\n250 AUTH PLAIN LOGIN\r\n")
    for number, logins in enumerate(attempts.rounds):
        verdict = b"235 2.7.0 Accepted\r\n" if attempts.is_accepted(number) else b"535 5.7.8 Failed\r\n"
        requests = [b"AUTH PLAIN %s\r\n" % b64encode(b"\0%s\0%s" % login) for login in logins]
        link.send(requests, verdict, wait=attempts.wait, think=attempts.penalty)
    link.send(b"QUIT\r\n", b"221 Bye\r\n")


class Service(NamedTuple):
    ports: tuple[int, ...]  # to pick from, so the usual one comes several times
    most_rounds: int  # after which the server hangs up
    log_in: Callable[[Connections, Attempts], None]


MQTT = Service((1883, 1883, 1883, 1884, 11883), 1, _mqtt)
MQTT_SPLIT = MQTT._replace(log_in=partial(_mqtt, is_split=True))
MQTT_SCRAM = MQTT._replace(log_in=_mqtt_scram)
MQTT_WEB = Service((9001, 8080, 8083, 80), 1, _mqtt_web)
SSH = Service((22, 22, 22, 2222, 22022), 6, _ssh)
SSH_WITH_BANNER = SSH._replace(log_in=partial(_ssh, banner_chance=1))
SSH_INTERACTIVE = SSH._replace(log_in=partial(_ssh, is_interactive=True))
SSH_WITHOUT_COMMAND = SSH._replace(log_in=partial(_ssh, banner_chance=0.3, works=False))
FTP = Service((21, 21, 21, 2121), 5, _ftp)
TELNET = Service((23, 23, 23, 2323), 5, _telnet)
POP3 = Service((110, 110, 1110), 3, _pop3)
IMAP = Service((143, 143, 1143), 3, _imap)
SMTP = Service((25, 587, 2525), 3, _smtp)
