"""802.11 frames, bare or behind a radiotap, PPI, Prism or AVS header. One that was garbled in the air is skipped."""

import zlib

import numpy as np

from wardwatch.bits import Bytes, Record, be16, be32, be48, item, layout, le16, le32, u8, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import ARP
from wardwatch.traffic.layers import CUT_OFF, ENCRYPTED, ETHERNET, GARBLED, IP4, IP6, LLC, NOT_DATA, UNKNOWN_LINK

RADIO = layout(trust=np.int64)
"""How many more frames may fail their checksum before the link is no longer believed to carry any."""
_TRUST = 64

_RADIOTAP, _PPI, _BARE = 127, 192, 105
_HAS_CHECKSUM, _FAILED = 0x10, 0x40  # radiotap's flags
_SHORTEST_ON_WIRE = 46
_ONES = 0xFFFFFFFF
_CRC = np.array([zlib.crc32(bytes([byte]), _ONES) ^ _ONES for byte in range(256)], np.uint32)


@step
def read(radio: Record, cursor: Record, frame: Bytes, link: int, is_whole: bool) -> int:
    """Step over the headers, as the functions of `layers` do."""
    if len(frame) < 8:
        return -CUT_OFF
    if link == _PPI and le32(frame, 4) != _BARE:
        return -UNKNOWN_LINK
    at = 0
    if link in (_RADIOTAP, _PPI):
        at = le16(frame, 2)
    elif link != _BARE:
        at = be32(frame, 4) if u8(frame, 0) == 0x80 else 144
    if at + 2 > len(frame):
        return -CUT_OFF
    told = _radiotap_flags(frame, at) if link == _RADIOTAP else _ppi_flags(frame, at) if link == _PPI else 0
    if told & _FAILED:
        return -GARBLED
    layer, header = _data_header(cursor, frame, at)
    if layer < 0 or not is_whole or cursor.at + 4 > len(frame):
        return layer
    if not told & _HAS_CHECKSUM and (layer != LLC or _ends_with_datagram(frame, cursor.at)):
        return layer
    if _is_intact(frame, at, header, 0) or (header % 4 and _is_intact(frame, at, header, 2)):
        radio.trust = _TRUST
    elif le32(frame, len(frame) - 4) and (told & _HAS_CHECKSUM or radio.trust):  # a sender's own copy may have zeros
        radio.trust = max(radio.trust - 1, 0)
        return -GARBLED
    return layer


@inlined
def _data_header(cursor: Record, frame: Bytes, at: int) -> tuple[int, int]:
    """The next layer, and the header's size without padding."""
    kind, flags = u8(frame, at), u8(frame, at + 1)
    if kind & 0x4F != 0x08:
        return -NOT_DATA, 0
    if flags & 0x40:
        return -ENCRYPTED, 0
    to_wire, from_wire = flags & 1, flags & 2
    size = 30 if to_wire and from_wire else 24
    if at + size + 8 > len(frame):
        return -CUT_OFF, 0
    cursor.dst_mac = be48(frame, at + (16 if to_wire else 4))
    cursor.src_mac = be48(frame, at + (10 if not from_wire else 24 if to_wire else 16))
    aggregate = False
    if kind & 0x80:  # QoS, and with the order flag an HT control field
        aggregate = u8(frame, at + size) & 0x80 != 0
        size += 6 if flags & 0x80 else 2
    cursor.at = at + size
    if size % 4 and at + size + 2 <= len(frame) and not aggregate and u8(frame, at + size) != 0xAA:
        cursor.at += 2  # some drivers pad the header to a multiple of four bytes
    return ETHERNET if aggregate else LLC, size  # an aggregate's first subframe has the shape of an 802.3 frame


@inlined
def _radiotap_flags(frame: Bytes, end: int) -> int:
    """They follow the bitmaps and an aligned time."""
    at = 8
    while at + 4 <= end and u8(frame, at - 1) & 0x80:
        at += 4
    if u8(frame, 4) & 1:
        at = (at + 7) // 8 * 8 + 8
    return u8(frame, at) if u8(frame, 4) & 2 and at < end else 0


@inlined
def _ppi_flags(frame: Bytes, end: int) -> int:
    """Those of the field 802.11-Common, as radiotap's."""
    at = 8
    while at + 14 <= end:
        if le16(frame, at) == 2:
            flags = le16(frame, at + 12)
            return (_HAS_CHECKSUM if flags & 1 else 0) | (_FAILED if flags & 12 else 0)
        at += 4 + le16(frame, at + 2)
        at += -at % 4 if u8(frame, 1) & 1 else 0
    return 0


@inlined
def _ends_with_datagram(frame: Bytes, at: int) -> bool:
    """Whether a frame leaves no room for a checksum, or does not show it. Ethernet's padding may have come along."""
    left = len(frame) - at - 8
    if left < 8:
        return True
    kind = be16(frame, at + 6)
    size = be16(frame, at + 10) if kind == IP4 else be16(frame, at + 12) + 40 if kind == IP6 else 28
    return kind not in (IP4, IP6, ARP) or left in (size, max(size, _SHORTEST_ON_WIRE))


@step
def _is_intact(frame: Bytes, start: int, header: int, padding: int) -> bool:
    """Whether the last four bytes are the CRC-32 of the header and of what follows its padding."""
    crc = _ONES
    for at in range(start, len(frame) - 4):
        if not start + header <= at < start + header + padding:
            crc = wide(item(_CRC, (crc ^ u8(frame, at)) & 0xFF)) ^ crc >> 8
    return crc ^ _ONES == le32(frame, len(frame) - 4)
