"""A client that calls one server again and again, and names that do not exist. Honest hosts and malware share both."""

from base64 import b64encode
from typing import Literal, NamedTuple

import numpy as np

from wardwatch.simulation import naming, tcp
from wardwatch.simulation.datagrams import respond, udp
from wardwatch.simulation.messages import names, tls, web
from wardwatch.simulation.messages.services import DNS
from wardwatch.simulation.rng import Rng
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import Array, Hosts, ips
from wardwatch.simulation.wire.payloads import Padded, Text

SERVER_FAILURE, NO_SUCH_NAME = 2, 3
BROWSERS = (
    b"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari/537.36",
    b"Mozilla/5.0 (X11; Linux x86_64; rv:115.0) Gecko/20100101 Firefox/115.0",
)
_LETTERS = b"abcdefghijklmnopqrstuvwxyz"
_WORDS = b"care health north river clinic daily news shop cloud media travel garden market photo city home bank mail"


class Habit(NamedTuple):
    carrier: Literal["tls", "http", "tcp", "udp", "unanswered"]
    port: int
    name: bytes = b""  # of the server, in a hello or a request
    is_looked_up: bool = False
    is_held: bool = False  # whether all calls share one connection
    is_self_signed: bool = False
    agent: bytes = b"agent/2.1"
    headers: bytes = b""
    body: bytes = b""


def beat(ward: Ward, start: float, jitter: float, periods: tuple[float, float] = (0.1, 3600), most: int = 300) -> Array:
    """The times of calls, of which a few dozen fit into the capture. Each pause is up to `jitter` of a period off."""
    rng, room = ward.rng, ward.room(start)
    period = rng.log(max(periods[0], 100 / most), min(periods[1], room / 40))
    count = min(most, int(room / period) + 1)
    times: Array = start + period * np.append(0, np.cumsum(1 + rng.generator.uniform(-jitter, jitter, count - 1)))
    return times


def odd_port(rng: Rng) -> int:
    return rng.integer(12_000, 32_000)


def token(rng: Rng, size: int) -> bytes:
    return b64encode(rng.generator.bytes(size))


def call(ward: Ward, times: Array, client: Hosts, server: Hosts, habit: Habit) -> None:
    rng = ward.rng
    if habit.is_looked_up:
        query, answer = naming.dns_exchange(rng.integer(0, 1 << 16), habit.name or domain(rng), server["ip"], 3600)
        respond(ward, udp(ward, times[::5], client, ward.resolver, DNS, query), answer)
    times = times + 0.05
    if habit.carrier == "unanswered":
        tcp.fail(ward, times, client, server, habit.port, rng.chance(0.5))
        return
    request, reply = _messages(rng, habit, server, len(times))
    if habit.carrier == "udp":
        port = ward.ports() if habit.is_held else None
        respond(ward, udp(ward, times, client, server, habit.port, request, port), reply)
        return
    link = tcp.Connections(ward, times[0] if habit.is_held else times, client, server, habit.port)
    if habit.carrier == "tls":
        subject = habit.name or domain(rng)
        flight = tls.server_flight(rng, subject, subject if habit.is_self_signed else b"Example CA")
        link.send(tls.client_hello(rng, habit.name), flight)
        link.send(web.FINISHED)
    link.send(request, reply, at=times)
    link.close()


def _messages(rng: Rng, habit: Habit, server: Hosts, count: int) -> tuple[Text, Text]:
    sizes = (rng.count(40, 600) * rng.logs(1, 1.1, count)).astype(int)
    if habit.carrier == "tls":
        return web.records(sizes), web.records(rng.counts(30, 400, count))
    if habit.carrier != "http":
        return Padded(b"\x01\x00", sizes), Padded(b"\x02\x00", rng.count(8, 200))
    method, host = b"POST" if habit.body else b"GET", habit.name or ips(server)[0].encode()
    length = b"Content-Length: %d\r\n" % len(habit.body) if habit.body else b""
    head = b"%s /status HTTP/1.1\r\nHost: %s\r\nUser-Agent: %s\r\n" % (method, host, habit.agent)
    return head + habit.headers + length + b"\r\n" + habit.body, web.response(rng.count(1, 600))


def domain(rng: Rng) -> bytes:
    """One that people might have chosen."""
    return b"".join(rng.sample(np.array(_WORDS.split()), rng.integer(2, 4)).tolist()) + b".example"


def random_labels(rng: Rng, count: int, alphabet: bytes = _LETTERS, lengths: tuple[int, int] = (7, 15)) -> list[bytes]:
    letters = np.frombuffer(alphabet, np.uint8)
    return [rng.choices(letters, size).tobytes() for size in rng.counts(*lengths, count)]


def ask(ward: Ward, times: Array, client: Hosts, resolver: Hosts, asked: list[bytes], codes: Array | int) -> None:
    """Look-ups, each answered with its response code and, if that is 0, an address."""
    queries, answers = [], []
    for name, code in zip(asked, np.broadcast_to(codes, len(asked)).tolist(), strict=True):
        transaction, question = ward.rng.integer(0, 1 << 16), [names.question(name, names.A)]
        records = [] if code else [names.address_record(name, 0xC6336401, 300)]
        flags = names.RESPONSE | names.RECURSIVE | names.RECURSION_AVAILABLE | code
        queries.append(names.message(transaction, names.RECURSIVE, question))
        answers.append(names.message(transaction, flags, question, records))
    respond(ward, udp(ward, times, client, resolver, DNS, queries), answers)
