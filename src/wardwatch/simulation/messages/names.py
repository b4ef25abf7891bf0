"""DNS and the protocols that share its layout: LLMNR (RFC 4795), mDNS (RFC 6762) and NetBIOS names (RFC 1002)."""

import struct
from collections.abc import Sequence

from wardwatch.simulation.wire.addresses import packed
from wardwatch.simulation.wire.payloads import prefixed

A, PTR, TXT, AAAA, NB, SRV, OPT, ANY = 1, 12, 16, 28, 32, 33, 41, 255
CNAME, NULL, MX, KEY, DS, RRSIG, DNSKEY, HTTPS = 5, 10, 15, 25, 43, 46, 48, 65
IN, IN_UNIQUE = 1, 0x8001  # the top bit flushes caches in an mDNS record, and asks for a unicast reply in a question
RESPONSE, AUTHORITATIVE, RECURSIVE, RECURSION_AVAILABLE, BROADCAST = 0x8000, 0x400, 0x100, 0x80, 0x10
UPDATE = 5 << 11  # which NetBIOS calls a registration
WORKSTATION, FILE_SERVER = 0x00, 0x20


def encoded(name: bytes) -> bytes:
    return b"".join(prefixed(label, 1) for label in name.split(b".") if label) + b"\0"


def netbios(name: bytes, service: int) -> bytes:
    """The one label that spells a NetBIOS name, half a byte to a letter."""
    padded = name.upper()[:15].ljust(15) + bytes([service])
    return bytes(ord("A") + half for byte in padded for half in divmod(byte, 16))


def question(name: bytes, kind: int, group: int = IN) -> bytes:
    return encoded(name) + struct.pack(">HH", kind, group)


def record(name: bytes, kind: int, ttl: int, data: bytes, group: int = IN) -> bytes:
    return question(name, kind, group) + ttl.to_bytes(4) + prefixed(data)


def address_record(name: bytes, ip: int, ttl: int, group: int = IN) -> bytes:
    return record(name, A if len(packed(ip)) == 4 else AAAA, ttl, packed(ip), group)


def netbios_record(label: bytes, ips: Sequence[int], ttl: int) -> bytes:
    return record(label, NB, ttl, b"".join(bytes(2) + packed(ip) for ip in ips))


def service_records(instance: bytes, service: bytes, host: bytes, port: int) -> list[bytes]:
    """What DNS-SD (RFC 6763) says of one service."""
    name = instance + b"." + service
    return [
        record(service, PTR, 4500, encoded(name)),
        record(name, SRV, 120, struct.pack(">3H", 0, 0, port) + encoded(host), IN_UNIQUE),
        record(name, TXT, 4500, prefixed(b"txtvers=1", 1), IN_UNIQUE),
    ]


def sleep_options(lease: int, mac: int) -> bytes:
    """The EDNS record with which a host that goes to sleep tells a proxy for how long, and which MAC to wake."""
    options = (2).to_bytes(2) + prefixed(lease.to_bytes(4)) + (4).to_bytes(2) + prefixed(b"\0\1" + mac.to_bytes(6))
    return record(b"", OPT, 0, options, group=1440)


def message(
    transaction: int,
    flags: int,
    questions: Sequence[bytes] = (),
    answers: Sequence[bytes] = (),
    authority: Sequence[bytes] = (),
    additional: Sequence[bytes] = (),
) -> bytes:
    sections = questions, answers, authority, additional
    return struct.pack(">6H", transaction, flags, *map(len, sections)) + b"".join(map(b"".join, sections))


def exchange(
    transaction: int, name: bytes, kind: int, records: Sequence[tuple[int, bytes]] | None, ttl: int = 60
) -> tuple[bytes, bytes]:
    """A query to a resolver, and its answer of records' types and data. With None, there is no such name."""
    asked, flags = [question(name, kind)], RESPONSE | RECURSIVE | RECURSION_AVAILABLE | 3 * (records is None)
    answers = [b"\xc0\x0c" + struct.pack(">HHI", one, IN, ttl) + prefixed(data) for one, data in records or ()]
    return message(transaction, RECURSIVE, asked), message(transaction, flags, asked, answers)
