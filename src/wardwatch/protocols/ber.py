"""ASN.1's basic encoding (X.690), as far as Kerberos and LDAP use it. A value that is cut short is given in part."""

from collections.abc import Iterator
from itertools import islice

_MOST_ELEMENTS = 32


def elements(data: bytes) -> list[tuple[int, bytes]]:
    """Each one's tag and value."""
    return list(islice(_elements(data), _MOST_ELEMENTS))


def inside(data: bytes) -> bytes:
    """The value of the first element."""
    return next(_elements(data), (0, b""))[1]


def fields(data: bytes) -> dict[int, bytes]:
    """The values in a sequence whose fields have explicit tags, by their numbers."""
    return {tag & 31: value for tag, value in elements(inside(data))}


def integer(data: bytes) -> int:
    return int.from_bytes(inside(data))


def _elements(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + 2 <= len(data):
        tag, size, at = data[at], data[at + 1], at + 2
        if size > 127:
            size, at = int.from_bytes(data[at : at + size - 128]), at + size - 128
        yield tag, data[at : at + size]
        at += size
