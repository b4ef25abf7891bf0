"""Link layers, tags and tunnel headers: all that lies in front of an IP or ARP header.

Each function reads one header at `cursor.at`, moves the cursor past it and returns the next layer: an EtherType, one
of the pseudo-types below, or the negated reason why decoding stops.
"""

import numpy as np

from wardwatch.bits import Bytes, Record, be16, be32, be48, layout, le16, le32, u8
from wardwatch.jit import inlined, step

CURSOR = layout(at=np.int64, src_mac=np.int64, dst_mac=np.int64, vlan=np.int64)

DONE, UNKNOWN_LINK, NOT_IP, CUT_OFF, BAD_HEADER, ENCRYPTED, NOT_DATA, TOO_DEEP = range(8)
REASONS = {
    UNKNOWN_LINK: "unsupported_link_type",
    NOT_IP: "not_ip_or_arp",
    CUT_OFF: "cut_off_header",
    BAD_HEADER: "invalid_header",
    ENCRYPTED: "encrypted_wifi",
    NOT_DATA: "wifi_without_data",
    TOO_DEEP: "nested_too_deep",
}

IP4, IP6, ETHERNET, MPLS = 0x0800, 0x86DD, 0x6558, 0x8847
ANY_IP, GRE, VXLAN, GENEVE, _LLC, _PPP, _ERSPAN_I = range(0x10000, 0x10007)
_PPPOE, _ERSPAN_II, _ERSPAN_III = 0x8864, 0x88BE, 0x22EB
BROADCAST = 0xFFFFFFFFFFFF


@inlined
def link_layer(cursor: Record, frame: Bytes, link: int) -> int:
    """Start on a frame of one of tcpdump's link types."""
    cursor.at = cursor.src_mac = cursor.dst_mac = cursor.vlan = 0
    return ethernet(cursor, frame) if link == 1 else _other_link(cursor, frame, link)


@inlined
def ethernet(cursor: Record, frame: Bytes) -> int:
    at = cursor.at
    if at + 14 > len(frame):
        return -CUT_OFF
    cursor.dst_mac = be48(frame, at)
    cursor.src_mac = be48(frame, at + 6)
    cursor.at = at + 14
    return _type_or_length(be16(frame, at + 12))


@inlined
def _type_or_length(value: int) -> int:
    return value if value > 1500 else _LLC


@step
def _other_link(cursor: Record, frame: Bytes, link: int) -> int:
    if link in (101, 12, 14, 228, 229):
        return ANY_IP
    if link in (0, 108):  # loopback: an address family, in the byte order of the machine that captured it
        if len(frame) < 4:
            return -CUT_OFF
        cursor.at = 4
        return ANY_IP if (u8(frame, 0) | u8(frame, 3)) in (2, 10, 23, 24, 28, 30) else -NOT_IP
    if link in (113, 276):
        return _cooked(cursor, frame, link == 276)
    if link in (105, 127, 192, 119, 163):
        return _radio(cursor, frame, link)
    return -UNKNOWN_LINK


@inlined
def _cooked(cursor: Record, frame: Bytes, second_version: bool) -> int:
    """Linux's SLL and SLL2 show the sender's MAC, and of the receiver only whether it is a group."""
    cursor.at = 20 if second_version else 16
    if cursor.at > len(frame):
        return -CUT_OFF
    if second_version:
        layer, hardware, direction, size, address = be16(frame, 0), be16(frame, 8), u8(frame, 10), u8(frame, 11), 12
    else:
        layer, hardware, direction, size, address = be16(frame, 14), be16(frame, 2), be16(frame, 0), be16(frame, 4), 6
    if size == 6:
        cursor.src_mac = be48(frame, address)
    if direction == 1 or direction == 2:
        cursor.dst_mac = BROADCAST
    if hardware == 824:  # netlink
        return -NOT_IP
    return _LLC if layer == 4 else layer if layer > 1500 else -NOT_IP


@inlined
def _radio(cursor: Record, frame: Bytes, link: int) -> int:
    """802.11, bare or behind a radiotap, PPI, Prism or AVS header."""
    if len(frame) < 8:
        return -CUT_OFF
    if link == 192 and le32(frame, 4) != 105:
        return -UNKNOWN_LINK
    at = 0
    if link == 127 or link == 192:
        at = le16(frame, 2)
    elif link != 105:
        at = be32(frame, 4) if u8(frame, 0) == 0x80 else 144
    if at + 2 > len(frame):
        return -CUT_OFF
    if link == 127 and _failed_check(frame, at):
        return -BAD_HEADER
    kind, flags = u8(frame, at), u8(frame, at + 1)
    if kind & 0x4F != 0x08:
        return -NOT_DATA
    if flags & 0x40:
        return -ENCRYPTED
    to_wire, from_wire = flags & 1, flags & 2
    size = 30 if to_wire and from_wire else 24
    if at + size + 8 > len(frame):
        return -CUT_OFF
    cursor.dst_mac = be48(frame, at + (16 if to_wire else 4))
    cursor.src_mac = be48(frame, at + (10 if not from_wire else 24 if to_wire else 16))
    aggregate = False
    if kind & 0x80:  # QoS, and with the order flag an HT control field
        aggregate = u8(frame, at + size) & 0x80 != 0
        size += 6 if flags & 0x80 else 2
    if size % 4 and at + size + 2 <= len(frame) and not aggregate and u8(frame, at + size) != 0xAA:
        size += 2  # some drivers pad the header to a multiple of four bytes
    cursor.at = at + size
    return ETHERNET if aggregate else _LLC  # an aggregate's first subframe has the shape of an 802.3 frame


@inlined
def _failed_check(frame: Bytes, end: int) -> bool:
    """Whether radiotap says that the frame was garbled in the air. Its flags follow its bitmaps and an aligned time."""
    at = 8
    while at + 4 <= end and u8(frame, at - 1) & 0x80:
        at += 4
    if u8(frame, 4) & 1:
        at = (at + 7) // 8 * 8 + 8
    return u8(frame, 4) & 2 != 0 and at < end and u8(frame, at) & 0x40 != 0


@step
def shim(cursor: Record, frame: Bytes, layer: int) -> int:
    """Step over one header that is neither IP nor ARP."""
    at = cursor.at
    left = len(frame) - at
    if layer in (0x8100, 0x88A8, 0x9100):
        if left < 4:
            return -CUT_OFF
        cursor.vlan = (cursor.vlan & 0xFFF) << 12 | be16(frame, at) & 0xFFF
        cursor.at += 4
        return _type_or_length(be16(frame, at + 2))
    if layer in (ETHERNET, _ERSPAN_I):
        return ethernet(cursor, frame)
    if layer == ANY_IP:
        if left < 1:
            return -CUT_OFF
        version = u8(frame, at) >> 4
        return IP4 if version == 4 else IP6 if version == 6 else -BAD_HEADER
    if layer == _LLC:
        if left < 8:
            return -CUT_OFF if left < 1 or u8(frame, at) == 0xAA else -NOT_IP
        if be32(frame, at) != 0xAAAA0300 or be16(frame, at + 4) not in (0, 0xF8):
            return -NOT_IP
        cursor.at += 8
        return be16(frame, at + 6)
    if layer == MPLS or layer == MPLS + 1:
        return _label(cursor, frame)
    if layer == _PPPOE:
        cursor.at += 6
        return _PPP
    if layer == _PPP or layer == 0x880B:
        return _ppp(cursor, frame)
    if layer == GRE:
        return _gre(cursor, frame)
    if layer in (_ERSPAN_II, _ERSPAN_III, VXLAN, GENEVE):
        return _tunnel(cursor, frame, layer)
    return -NOT_IP


@inlined
def _label(cursor: Record, frame: Bytes) -> int:
    at = cursor.at
    if at + 5 > len(frame):
        return -CUT_OFF
    cursor.at += 4
    if not u8(frame, at + 2) & 1:
        return MPLS
    first = u8(frame, at + 4) >> 4
    if first == 4 or first == 6:
        return ANY_IP
    if first == 0:  # a pseudowire's control word
        cursor.at += 4
    return ETHERNET


@inlined
def _ppp(cursor: Record, frame: Bytes) -> int:
    if cursor.at + 4 > len(frame):
        return -CUT_OFF
    if be16(frame, cursor.at) == 0xFF03:
        cursor.at += 2
    compressed = u8(frame, cursor.at) & 1
    protocol = u8(frame, cursor.at) if compressed else be16(frame, cursor.at)
    cursor.at += 2 - compressed
    return IP4 if protocol == 0x21 else IP6 if protocol == 0x57 else MPLS if protocol == 0x281 else -NOT_IP


@inlined
def _gre(cursor: Record, frame: Bytes) -> int:
    if cursor.at + 4 > len(frame):
        return -CUT_OFF
    flags, layer = be16(frame, cursor.at), be16(frame, cursor.at + 2)
    if flags & 0x4000:  # source routing, withdrawn by RFC 2784
        return -BAD_HEADER
    checksum, key, sequence, acknowledgement = flags >> 15, flags >> 13 & 1, flags >> 12 & 1, flags >> 7 & flags & 1
    cursor.at += 4 * (1 + checksum + key + sequence + acknowledgement)
    return _ERSPAN_I if layer == _ERSPAN_II and not sequence else layer


@inlined
def _tunnel(cursor: Record, frame: Bytes, layer: int) -> int:
    at = cursor.at
    if at + 12 > len(frame):
        return -CUT_OFF
    cursor.at += 8
    if layer == VXLAN:
        return ETHERNET if u8(frame, at) & 0x08 else -BAD_HEADER
    if layer == GENEVE:
        cursor.at += 4 * (u8(frame, at) & 0x3F)
        return be16(frame, at + 2) if u8(frame, at) >> 6 == 0 else -BAD_HEADER
    if layer == _ERSPAN_III:
        cursor.at += 12 if u8(frame, at + 11) & 1 else 4
        if u8(frame, at + 10) >> 2 & 0x1F == 2:
            return ANY_IP
    return ETHERNET
