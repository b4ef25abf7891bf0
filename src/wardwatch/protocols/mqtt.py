"""The messages that an MQTT 3.1, 3.1.1 or 5 client sends."""

from wardwatch.bits import Bytes, Record, be16, be32, u8
from wardwatch.jit import inlined, step
from wardwatch.protocols.session import INCOMPLETE, INVALID, text

_CONNECT, _PUBLISH, _PUBREL, _SUBSCRIBE, _UNSUBSCRIBE, _PINGREQ, _DISCONNECT = 1, 3, 6, 8, 10, 12, 14
_AUTH = 15
_NAME, _OLD_NAME = text(b"MQTT"), text(b"MQIs")
_UNKNOWN = 1 << 40
"""A position that lies in bytes which this segment does not hold."""


@inlined
def opens(data: Bytes) -> bool:
    if len(data) < 10 or u8(data, 0) >> 4 != _CONNECT:
        return False
    at = 3 if u8(data, 1) & 0x80 else 2
    return be32(data, at + 2) in (_NAME, _OLD_NAME) and u8(data, at) == 0


@inlined
def body_length(head: int, have: int) -> int:
    """Of a fixed header's `have` bytes so far: a type, then a length in groups of seven bits."""
    if have < 2 or head & 0x80:
        return INCOMPLETE if have < 5 else INVALID
    length = 0
    for i in range(have - 1):
        length = length << 7 | head >> 8 * i & 0x7F
    return length


@step
def is_valid(session: Record, findings: Record, first: int, body: Bytes, length: int) -> bool:
    """Judge a message by its first byte, its length, and as much of its body as this segment holds."""
    kind, flags = first >> 4, first & 15
    if session.trusted and (kind == _CONNECT) != session.from_start:
        return False
    if kind == _PUBLISH:
        findings.publishes += 1
        return flags & 6 != 6 and _is_valid_publish(session, body, length, flags & 6 != 0)
    if not session.trusted and kind != _CONNECT and length > 4:
        return False  # any two letters of a payload would pass for the header of a long acknowledgement
    # Version 3.1 leaves the flags free; so does a session whose version was not seen.
    if session.version > 3 and flags != (2 if kind in (_PUBREL, _SUBSCRIBE, _UNSUBSCRIBE) else 0):
        return False
    if kind == _CONNECT:
        findings.connects += 1
        return _is_valid_connect(session, body, length)
    has_properties = session.version == 5 or session.version == 0
    if 4 <= kind <= 7:
        return length == 2 or (length > 2 and has_properties)
    if kind in (_SUBSCRIBE, _UNSUBSCRIBE):
        findings.subscribes += kind == _SUBSCRIBE
        return length >= 5 and (session.version == 0 or _are_valid_filters(session, body, length, kind == _SUBSCRIBE))
    if kind in (_PINGREQ, _DISCONNECT):
        return length == 0 or (kind == _DISCONNECT and has_properties)
    return kind == _AUTH and has_properties


@inlined
def _after_string(body: Bytes, at: int, length: int) -> int:
    if at + 2 > len(body):
        return at + 2 if at + 2 > length else _UNKNOWN
    return at + 2 + be16(body, at)


@step
def _after_properties(body: Bytes, at: int, length: int) -> int:
    size = 0
    for i in range(4):
        if at + i >= len(body):
            return at + i + 1 if at + i >= length else _UNKNOWN
        size |= (u8(body, at + i) & 0x7F) << 7 * i
        if not u8(body, at + i) & 0x80:
            return at + i + 1 + size
    return length + 1


@inlined
def _is_valid_publish(session: Record, body: Bytes, length: int, has_id: bool) -> bool:
    end = _after_string(body, 0, length)
    if end >= _UNKNOWN:
        return True
    if end + 2 * has_id > length or (end == 2 and 0 < session.version < 5):
        return False
    forbidden = False
    for at in range(2, min(end, len(body))):
        byte = u8(body, at)
        forbidden |= (byte == 0) | (byte == 0x23) | (byte == 0x2B) | (byte >= 0xF8)  # wildcards, or never UTF-8
    if session.version == 5:
        end = _after_properties(body, end + 2 * has_id, length)
    return not forbidden and (end <= length or end >= _UNKNOWN)


@step
def _is_valid_connect(session: Record, body: Bytes, length: int) -> bool:
    if length < 12:
        return False
    if len(body) < 12:
        return True
    at = 2 + be16(body, 0)
    if (at != 6 or be32(body, 2) != _NAME) and (at != 8 or be32(body, 2) != _OLD_NAME):
        return False
    version, flags = u8(body, at) & 0x7F, u8(body, at + 1)  # a bridge sets the version's top bit
    if not 3 <= version <= 5 or (flags & 1 and version > 3) or flags & 0x18 == 0x18:
        return False
    session.version = version
    at += 4
    if version == 5:
        at = _after_properties(body, at, length)
    at = _after_string(body, at, length)
    if flags & 4:  # a will: properties, topic and message
        if version == 5:
            at = _after_properties(body, at, length)
        at = _after_string(body, _after_string(body, at, length), length)
    credentials = at
    for _ in range((flags >> 7) + (flags >> 6 & 1)):
        at = _after_string(body, at, length)
    # Version 3.1 lets a client promise a name and password and leave them out.
    return at == length or at >= _UNKNOWN or (version == 3 and credentials <= length)


@step
def _are_valid_filters(session: Record, body: Bytes, length: int, has_options: bool) -> bool:
    at = _after_properties(body, 2, length) if session.version == 5 else 2
    while at < length:
        end = _after_string(body, at, length)
        if end == at + 2 or (has_options and end < len(body) and u8(body, end) & 3 == 3):
            return False
        at = end + has_options
    return at == length or at >= _UNKNOWN
