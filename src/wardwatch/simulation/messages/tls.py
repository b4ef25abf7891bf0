"""The open part of a TLS 1.2 handshake (RFC 5246), with a certificate (RFC 5280) whose key and signature are noise."""

from wardwatch.simulation.rng import Rng
from wardwatch.simulation.wire.payloads import prefixed

_VERSION, _SUITE = b"\x03\x03", b"\xc0\x2f"
_SEQUENCE, _SET = 0x30, 0x31
_PKCS1 = bytes.fromhex("2a864886f70d0101")


def client_hello(rng: Rng, name: bytes = b"") -> bytes:
    extensions = b"\x00\x0a" + prefixed(prefixed(b"\x00\x1d\x00\x17"))
    if name:
        extensions += b"\x00\x00" + prefixed(prefixed(b"\x00" + prefixed(name)))
    choices = b"\x00" + prefixed(_SUITE) + b"\x01\x00"
    return _record((1, _VERSION + rng.generator.bytes(32) + choices + prefixed(extensions)))


def server_flight(rng: Rng, subject: bytes, issuer: bytes) -> bytes:
    """The hello, the certificate and the end of the flight, in one record."""
    hello = _VERSION + rng.generator.bytes(32) + b"\x00" + _SUITE + b"\x00"
    return _record((2, hello), (11, prefixed(prefixed(_certificate(rng, subject, issuer), 3), 3)), (14, b""))


def _record(*messages: tuple[int, bytes]) -> bytes:
    return b"\x16" + _VERSION + prefixed(b"".join(bytes([kind]) + prefixed(body, 3) for kind, body in messages))


def _certificate(rng: Rng, subject: bytes, issuer: bytes) -> bytes:
    encryption, signing = (_der(_SEQUENCE, _der(6, _PKCS1, kind), _der(5)) for kind in (b"\x01", b"\x0b"))
    key = _der(_SEQUENCE, _der(2, b"\x7f", rng.generator.bytes(255)), _der(2, b"\x01\x00\x01"))
    signed = _der(
        _SEQUENCE,
        _der(0xA0, _der(2, b"\x02")),
        _der(2, b"\x01", rng.generator.bytes(8)),
        signing,
        _name(issuer),
        _der(_SEQUENCE, _der(0x17, b"240101000000Z"), _der(0x17, b"340101000000Z")),
        _name(subject),
        _der(_SEQUENCE, encryption, _der(3, b"\x00", key)),
    )
    return _der(_SEQUENCE, signed, signing, _der(3, b"\x00", rng.generator.bytes(256)))


def _name(common: bytes) -> bytes:
    return _der(_SEQUENCE, _der(_SET, _der(_SEQUENCE, _der(6, b"\x55\x04\x03"), _der(12, common))) if common else b"")


def _der(tag: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return bytes([tag]) + (
        prefixed(body, 1)
        if len(body) < 128
        else b"\x81" + prefixed(body, 1)
        if len(body) < 256
        else b"\x82" + prefixed(body)
    )
