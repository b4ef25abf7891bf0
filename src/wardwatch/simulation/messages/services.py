"""The small UDP protocols. A function that returns a pair gives requests and the replies that match them."""

import struct

import numpy as np

from wardwatch.simulation.messages import names
from wardwatch.simulation.rng import Rng
from wardwatch.simulation.wire.addresses import Array
from wardwatch.simulation.wire.payloads import Padded, digits, prefixed, stamped

DNS, NTP, NETBIOS, SNMP, SYSLOG, SSDP, STUN, MDNS, LLMNR = 53, 123, 137, 161, 514, 1900, 3478, 5353, 5355

SSDP_SEARCH = (
    b'M-SEARCH * HTTP/1.1\r\nHOST: 239.255.255.250:1900\r\nMAN: "ssdp:discover"\r\nMX: 2\r\nST: ssdp:all\r\n\r\n'
)
SSDP_FOUND = (
    b"HTTP/1.1 200 OK\r\nCACHE-CONTROL: max-age=1800\r\nEXT:\r\nLOCATION: http://ward.example:49152/root.xml\r\n"
    b"SERVER: Sim/1.0 UPnP/1.0 sim/1.0\r\nST: upnp:rootdevice\r\nUSN: uuid:sim-0001::upnp:rootdevice\r\n\r\n"
)
NTP_MONITOR_LIST = Padded(b"\x97\x00\x03\x2a\x00\x06\x00\x48", 440, "zeros")


def dns(rng: Rng, count: int, addresses: int = 1) -> tuple[Array, Array]:
    question = names.question(b"h0000.ward.example", names.A)
    records = b"".join(b"\xc0\x0c" + struct.pack(">HHIHI", 1, 1, 300, 4, 0xC6336401 + n) for n in range(addresses))
    fields = (0, 2, rng.integers(0, 1 << 16, count)), (14, 4, digits(rng.counts(1, 9999, count)))
    return (
        stamped(struct.pack(">6H", 0, 0x0100, 1, 0, 0, 0) + question, *fields),
        stamped(struct.pack(">6H", 0, 0x8180, 1, addresses, 0, 0) + question + records, *fields),
    )


def ntp(epoch_times: Array) -> tuple[Array, Array]:
    stamps = ((epoch_times + 2_208_988_800) * 2**32).astype(np.uint64)
    reply = b"\x24\x02\x06\xec" + bytes(8) + b"\xc6\x33\x64\x7b" + bytes(32)
    return (
        stamped(b"\x23\x00\x06\xec" + bytes(44), (40, 8, stamps)),
        stamped(reply, *((offset, 8, stamps) for offset in (16, 24, 32, 40))),
    )


def snmp(rng: Rng, count: int, values: int = 1) -> tuple[Array, Array]:
    """Steps of a walk through the interface table."""
    ids = rng.integer(1 << 24, 1 << 30) + np.arange(count)

    def tagged(tag: int, body: bytes) -> bytes:
        return bytes([tag]) + (prefixed(body, 1) if len(body) < 128 else b"\x82" + prefixed(body))

    def messages(operation: int, value: bytes, repeats: int) -> Array:
        bindings = tagged(0x30, tagged(0x30, tagged(6, b"\x2b\x06\x01\x02\x01\x02\x02\x01\x0a\x01") + value) * repeats)
        body = tagged(operation, tagged(2, b"####") + tagged(2, b"\x00") * 2 + bindings)
        message = tagged(0x30, tagged(2, b"\x01") + tagged(4, b"public") + body)
        return stamped(message, (message.index(b"\x04####") + 1, 4, ids))

    return messages(0xA1, tagged(5, b""), 1), messages(0xA2, tagged(0x41, b"\x12\x34\x56"), values)


def stun(rng: Rng, count: int) -> tuple[Array, Array]:
    transaction, cookie = (12, 8, rng.integers(0, 1 << 62, count)), b"\x21\x12\xa4\x42" + bytes(12)
    mapped = b"\x00\x20" + prefixed(b"\x00\x01\xa1\x47\xe7\x21\xc0\x43")
    return (
        stamped(b"\x00\x01\x00\x00" + cookie, transaction),
        stamped(b"\x01\x01\x00\x0c" + cookie + mapped, transaction),
    )


def rtp(rng: Rng, count: int, lengths: Array | int) -> Padded:
    numbers = rng.integer(0, 1 << 16) + np.arange(count)
    return Padded(
        stamped(b"\x80\x60" + bytes(6) + rng.generator.bytes(4), (2, 2, numbers), (4, 4, numbers * 160)), lengths
    )


def syslog(rng: Rng, count: int) -> Array:
    line = b"<134>Jan  1 12:00:00 sim service[812]: " + b"status ok " * rng.count(1, 25) + b"event 0000"
    return stamped(line, (len(line) - 4, 4, digits(rng.integers(0, 10_000, count))))
