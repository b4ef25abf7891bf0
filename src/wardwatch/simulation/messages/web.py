"""HTTP, TLS 1.3 and QUIC. What would be encrypted is noise of the right size."""

import numpy as np

from wardwatch.simulation.rng import Rng
from wardwatch.simulation.wire.addresses import Array
from wardwatch.simulation.wire.payloads import Padded, prefixed, stamped

LARGEST_RECORD = 16384

_CHANGE_CIPHER = b"\x14\x03\x03\x00\x01\x01"
_DATA = b"\x17\x03\x03"


def request(path: bytes = b"/status", method: bytes = b"GET", headers: bytes = b"") -> bytes:
    return b"%s %s HTTP/1.1\r\nHost: ward.example\r\nUser-Agent: sim/1.0\r\n%s\r\n" % (method, path, headers)


def response(length: int, status: bytes = b"200 OK") -> Padded:
    head = b"HTTP/1.1 %s\r\nContent-Type: application/octet-stream\r\nContent-Length: %d\r\n\r\n" % (status, length)
    return Padded(head, len(head) + length)


def client_hello(rng: Rng, count: int) -> Array:
    extensions = {
        0: prefixed(b"\x00" + prefixed(b"portal.ward.example")),
        10: prefixed(b"\x00\x1d\x00\x17"),
        13: prefixed(b"\x04\x03\x08\x04\x04\x01"),
        43: prefixed(b"\x03\x04\x03\x03", 1),
        51: prefixed(b"\x00\x1d" + prefixed(rng.generator.bytes(32))),
        21: bytes(rng.count(1, 350)),
    }
    return _hellos(rng, count, 1, prefixed(b"\x13\x01\x13\x02\xc0\x2f") + b"\x01\x00", extensions, b"")


def server_hello(rng: Rng, count: int) -> Padded:
    """With the certificate and the rest of the server's flight."""
    extensions = {43: b"\x03\x04", 51: b"\x00\x1d" + prefixed(rng.generator.bytes(32))}
    length = rng.count(900, 5000)
    heads = _hellos(rng, count, 2, b"\x13\x01\x00", extensions, _CHANGE_CIPHER + _DATA + length.to_bytes(2))
    return Padded(heads, heads.shape[1] + length)


FINISHED = Padded(_CHANGE_CIPHER + _DATA + b"\x00\x35", len(_CHANGE_CIPHER) + 5 + 0x35)


def records(lengths: Array) -> Padded:
    return Padded(stamped(_DATA + bytes(2), (3, 2, lengths)), lengths + 5)


def quic_initial(connection: bytes) -> Padded:
    head = b"\xc3\x00\x00\x00\x01" + prefixed(connection, 1) * 2 + b"\x00"
    return Padded(head + (0x4000 | 1250 - len(head) - 2).to_bytes(2), 1250)


def quic_data(connection: bytes, lengths: Array | int) -> Padded:
    return Padded(b"\x43" + connection, lengths)


def _hellos(rng: Rng, count: int, kind: int, choices: bytes, extensions: dict[int, bytes], tail: bytes) -> Array:
    listed = b"".join(number.to_bytes(2) + prefixed(body) for number, body in extensions.items())
    body = b"\x03\x03" + rng.generator.bytes(32) + b"\x00" + choices + prefixed(listed)
    record = b"\x16\x03\x03" + prefixed(bytes([kind]) + prefixed(body, 3))
    return stamped(record + tail, (11, 8, rng.integers(0, np.iinfo(np.int64).max, count)))
