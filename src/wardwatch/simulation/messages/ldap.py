"""LDAP (RFC 4511). A reply has the `number` of its request."""

from wardwatch.simulation.messages.der import element, integer, octets, sequence

PORT = 389
SUCCESS, IN_PROGRESS, INVALID_CREDENTIALS = 0, 14, 49

_BASE = b"dc=ward,dc=example"
_ENUMERATED = 0x0A


def simple_bind(account: bytes, password: bytes, number: int = 1) -> bytes:
    return _bind(number, b"cn=%s,%s" % (account, _BASE), element(0x80, password))


def sasl_bind(token: bytes, number: int = 1, mechanism: bytes = b"GSS-SPNEGO") -> bytes:
    return _bind(number, b"", element(0xA3, octets(mechanism), octets(token)))


def bind_reply(code: int = SUCCESS, number: int = 1, remark: bytes = b"") -> bytes:
    return _result(number, 0x61, code, remark)


def search(number: int = 2) -> bytes:
    limits = integer(0, _ENUMERATED) * 2 + integer(0) * 2 + element(0x01, b"\x00")
    return sequence(integer(number), element(0x63, octets(_BASE), limits, element(0x87, b"objectClass"), sequence()))


def found(size: int, number: int = 2) -> bytes:
    """One entry with a value of this size, and the end of the search."""
    attribute = sequence(octets(b"description"), element(0x31, octets(b"x" * size)))
    entry = sequence(integer(number), element(0x64, octets(_BASE), sequence(attribute)))
    return entry + _result(number, 0x65, SUCCESS, b"")


def unbind(number: int = 3) -> bytes:
    return sequence(integer(number), element(0x42))


def _bind(number: int, name: bytes, credentials: bytes) -> bytes:
    return sequence(integer(number), element(0x60, integer(3), octets(name), credentials))


def _result(number: int, tag: int, code: int, remark: bytes) -> bytes:
    return sequence(integer(number), element(tag, integer(code, _ENUMERATED), octets(b""), octets(remark)))
