"""Look-ups and pings with chosen content. Tunnels and their look-alikes send the same messages."""

from collections.abc import Sequence

import numpy as np

from wardwatch.simulation.datagrams import respond, udp
from wardwatch.simulation.messages import names as dns
from wardwatch.simulation.messages.services import DNS
from wardwatch.simulation.rng import Rng
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import Array, Hosts
from wardwatch.simulation.wire.packets import ECHO, ECHO_REPLY, ICMP, Packets, build
from wardwatch.simulation.wire.payloads import prefixed

HEX, LETTERS, DIGITS = b"0123456789abcdef", b"abcdefghijklmnopqrstuvwxyz", b"0123456789"
BASE32, BASE64 = LETTERS + b"234567", LETTERS + LETTERS.upper() + DIGITS + b"-_"

Answer = Sequence[tuple[int, bytes]] | None
"""Each record's type and data, or None for a name that does not exist."""


def spelled(rng: Rng, alphabet: bytes, length: int) -> bytes:
    return rng.choices(np.frombuffer(alphabet, np.uint8), length).tobytes()


def dotted(text: bytes, longest: int = 63) -> bytes:
    return b".".join(text[at : at + longest] for at in range(0, len(text), longest))


def domain(rng: Rng) -> bytes:
    syllables = (spelled(rng, b"bcdlmnprst", 1) + spelled(rng, b"aeiou", 1) for _ in range(rng.integer(3, 7)))
    return b"".join(syllables) + rng.pick(b".example", b".test")


def text_record(text: bytes) -> tuple[int, bytes]:
    return dns.TXT, b"".join(prefixed(text[at : at + 255], 1) for at in range(0, len(text) or 1, 255))


def spread(ward: Ward, start: float, count: int, fastest: float = 30) -> Array:
    """Times at any pace at which they fit into the capture."""
    return ward.rng.times(start, count, ward.rng.log(count / (0.9 * ward.room(start)), fastest))


def look_up(
    ward: Ward, times: Array, client: Hosts, server: Hosts, kind: int, names: Sequence[bytes], answers: Sequence[Answer]
) -> None:
    queries, replies = [], []
    for name, answer in zip(names, answers, strict=True):
        query, reply = dns.exchange(ward.rng.integer(0, 1 << 16), name, kind, answer)
        queries.append(query)
        replies.append(reply)
    respond(ward, udp(ward, times, client, server, DNS, queries), replies)


def echoes(
    ward: Ward,
    times: Array,
    client: Hosts,
    server: Hosts,
    requests: Sequence[bytes],
    *replies: Sequence[bytes],
) -> Packets:
    """Each further sequence has a reply to every request. Returns the packets of the last one."""
    fields = {"sport": ward.ports(), "dport": np.arange(1, len(times) + 1) & 0xFFFF}
    sent = ward.add(build(times, client, server, ICMP, kind=ECHO, payload=ward.store(requests), **fields))
    for number, texts in enumerate(replies, 1):
        later, payload = times + number * server["delay"], ward.store(texts)
        sent = ward.add(build(later, server, client, ICMP, kind=ECHO_REPLY, payload=payload, answer=True, **fields))
    return sent
