"""The open part of a TLS handshake (RFC 5246 and 8446): both hellos, and the server's certificate (RFC 5280).

TLS 1.3 encrypts the certificate. A message that goes on in a later record is read as far as the first one goes.
"""

from typing import NamedTuple

import numpy as np

from wardwatch.bits import Bytes, Record, Records, be16, be32, item, layout, u8
from wardwatch.jit import inlined, kernel, step
from wardwatch.packets import TCP
from wardwatch.protocols.messages import LONGEST_MESSAGE, Match, Messages, Protocol

CLIENT_HELLO, SERVER_HELLO, CERTIFICATE = 1, 2, 11
UNSEEN, NAMELESS, NAMED = range(3)
"""Whether a client's hello or a certificate names the server. One that was cut short may not show it."""

_HANDSHAKE, _RECORD_HEADER, _RANDOM = 22, 5, 32
_SERVER_NAME, _SUPPORTED_VERSIONS = 0, 43
_SEQUENCE, _EXPLICIT_VERSION = 0x30, 0xA0
_COMMON_NAME, _ALTERNATIVE_NAMES = 0x03550403, 0x03551D11  # object identifiers, each after its length
_SSL2_HELLO = 0x80000103  # old clients offer TLS in SSL 2's format (RFC 5246, E.2)
_CUT = 1 << 30

EVENT = layout(
    message=np.int32,  # its position among the messages
    kind=np.uint8,
    name=np.uint8,
    version=np.uint16,  # of a hello: the highest that the client offers, or the one that the server chose
    is_self_signed=np.bool_,  # whether a certificate's issuer is its subject
)


class Events(NamedTuple):
    events: Records
    messages: Records


def parse(messages: Messages) -> Events:
    events = np.zeros(2 * len(messages.records), EVENT)
    count = _parse(messages.records, messages.data, events) if len(events) else 0
    return Events(events[:count], messages.records)


@kernel
def _parse(messages: Records, data: Bytes, events: Records) -> int:
    count = 0
    for number, message in enumerate(messages):
        record, at = data[message.start : message.end], _RECORD_HEADER
        if len(record) >= 5 and be32(record, 0) & 0xFF00FFFF == _SSL2_HELLO:  # it has no room for a name
            event = item(events, count)
            event.message, event.kind, event.name, event.version = number, CLIENT_HELLO, NAMELESS, be16(record, 3)
            count += 1
        for _ in range(2):  # a server's hello and its certificate may share a record
            if at + 4 > len(record) or u8(record, 0) != _HANDSHAKE:
                break
            kind, size, event = u8(record, at), be32(record, at) & 0xFFFFFF, item(events, count)
            body = record[at + 4 : at + 4 + size]
            if _read_certificate(body, size, event) if kind == CERTIFICATE else _read_hello(body, size, kind, event):
                event.message, event.kind = number, kind
                count += 1
            at += 4 + size
    return count


@step
def _read_hello(data: Bytes, size: int, kind: int, event: Record) -> bool:
    """Returns whether it is one. An encrypted message may begin with any byte."""
    if kind not in (CLIENT_HELLO, SERVER_HELLO) or size >> 16 or len(data) < 2 or be16(data, 0) >> 2 != 0x300 >> 2:
        return False
    event.version, at = be16(data, 0), _after_vector(data, 2 + _RANDOM, 1)
    at = _after_vector(data, _after_vector(data, at, 2), 1) if kind == CLIENT_HELLO else at + 3
    at += 2 * (at < size)
    while at + 4 <= len(data):
        extension, body = be16(data, at), data[at + 4 : at + 4 + be16(data, at + 2)]
        if extension == _SUPPORTED_VERSIONS:
            for place in range(int(kind == CLIENT_HELLO), len(body) - 1, 2):
                if u8(body, place) == 3:
                    event.version = max(event.version, be16(body, place))
        elif extension == _SERVER_NAME and kind == CLIENT_HELLO and not _is_address(body[5:]):
            event.name = NAMED
        at = _after_vector(data, at + 2, 2)
    if kind == CLIENT_HELLO and event.name == UNSEEN and at == size == len(data):
        event.name = NAMELESS
    return True


@inlined
def _after_vector(data: Bytes, at: int, width: int) -> int:
    if at + width > len(data):
        return _CUT
    return at + width + (u8(data, at) if width == 1 else be16(data, at))


@inlined
def _is_address(name: Bytes) -> bool:
    """No top-level domain ends in a digit, and only an address has a colon."""
    has_colon = has_dot = False
    for at in range(len(name)):
        has_colon |= u8(name, at) == ord(":")
        has_dot |= u8(name, at) == ord(".")
    return has_colon or (has_dot and ord("0") <= u8(name, len(name) - 1) <= ord("9"))


@step
def _read_certificate(data: Bytes, size: int, event: Record) -> bool:
    """The first of a chain, which is its sender's own. Returns whether it could be read as far as its subject."""
    if len(data) < 8 or be32(data, 0) >> 8 != size - 3 or u8(data, 6) != _SEQUENCE:
        return False
    at, end = _element(data, _element(data, 6)[0])
    if at < len(data) and u8(data, at) == _EXPLICIT_VERSION:
        at = _element(data, at)[1]
    issuer = _element(data, _element(data, at)[1])[1]  # after the serial number and the algorithm
    validity = _element(data, issuer)[1]
    subject = _element(data, validity)[1]
    key = _element(data, subject)[1]
    if key > len(data):
        return False
    is_same = validity - issuer == key - subject
    for offset in range(key - subject if is_same else 0):
        is_same &= u8(data, issuer + offset) == u8(data, subject + offset)
    event.is_self_signed = is_same
    if _holds(data[subject:key], _COMMON_NAME) or _holds(data[_element(data, key)[1] : end], _ALTERNATIVE_NAMES):
        event.name = NAMED
    elif end <= len(data):
        event.name = NAMELESS
    return True


@step
def _element(data: Bytes, at: int) -> tuple[int, int]:
    """Where the contents of a DER element start, and where they end."""
    if at + 2 > len(data):
        return _CUT, _CUT
    first = u8(data, at + 1)
    if first < 0x80:
        return at + 2, at + 2 + first
    width = first - 0x80
    if not 1 <= width <= 2 or at + 2 + width > len(data):
        return _CUT, _CUT
    return at + 2 + width, _after_vector(data, at + 2, width)


@step
def _holds(data: Bytes, identifier: int) -> bool:
    at = 0
    while at + 4 <= len(data) and be32(data, at) != identifier:
        at += 1
    return at + 4 <= len(data)


_RECORDS = Match(TCP, opening=b"\x16\x03\x00", mask=b"\xff\xff\xfc", length_at=3, length_bytes=2, most=3)
_OLD_HELLO = Match(TCP, opening=b"\x80\x00\x01\x03\x00\x00", mask=b"\xff\x00\xff\xff\xfc\xff", terminator=b"")

PROTOCOL = Protocol(
    "TLS",
    (_RECORDS._replace(longest=LONGEST_MESSAGE), _OLD_HELLO._replace(is_first=True, most=1)),
    parse,
    per_second=100_000,
)
