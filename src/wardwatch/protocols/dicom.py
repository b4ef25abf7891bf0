"""The protocol data units of DICOM's upper layer (PS3.8, section 9.3), as the calling side sends them."""

from wardwatch.bits import Bytes, Record, be16, be32, u8
from wardwatch.jit import inlined, step
from wardwatch.protocols.session import INCOMPLETE, INVALID

_ASSOCIATE, _DATA, _RELEASE, _ABORT = 1, 4, 5, 7
_FIXED_FIELDS = 68


@inlined
def opens(data: Bytes) -> bool:
    """An association request, whose first item names the application context."""
    return len(data) >= 76 and be32(data, 0) >> 8 == 0x010000 and be16(data, 6) == 1 and be16(data, 74) == 0x1000


@inlined
def body_length(head: int, have: int) -> int:
    if have < 6:
        return INCOMPLETE
    return head & 0xFFFFFFFF if _ASSOCIATE <= head >> 40 <= _ABORT else INVALID


@step
def is_valid(session: Record, kind: int, body: Bytes, length: int) -> bool:
    if session.trusted and (kind == _ASSOCIATE) != session.from_start and kind != _ABORT:
        return False
    if kind == _ASSOCIATE:
        if not _FIXED_FIELDS < length < 1 << 24 or (len(body) >= 2 and not u8(body, 1) & 1):
            return False
        at = _FIXED_FIELDS
        while at + 4 <= len(body):
            at += 4 + be16(body, at + 2)
    elif kind == _DATA:
        at = 0
        while at + 5 <= len(body):
            if be32(body, at) < 2 or not u8(body, at + 4) & 1:  # a presentation context's number is odd
                return False
            at += 4 + be32(body, at)
        if length < 6:
            return False
    else:
        return kind >= _RELEASE and length == 4
    return at == length or (at < length and len(body) < length)
