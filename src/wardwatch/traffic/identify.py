"""Giving each packet its keys, and marking a mirror port's duplicates."""

import os

import numpy as np

from wardwatch.bits import SECRET, Record, Records, item, keyed, layout, mixed, wide
from wardwatch.jit import inlined, kernel
from wardwatch.packets import DUPLICATE, ICMP, SECOND, is_icmp, route_hash

_RECENT = 8192
_COPY_DELAY = SECOND // 50
_MOST_COPIES = 3
"""A mirror of both directions of two ports shows a packet four times. Any further copy was really sent."""

IDENTIFIER = layout(
    secret=SECRET,
    duplicates=np.int64,
    recent=(layout(time=np.int64, digest=np.int32, copies=np.int32), _RECENT),
)


def new_identifier() -> Records:
    identifier = np.zeros(1, IDENTIFIER)
    identifier["secret"] = np.frombuffer(os.urandom(SECRET.itemsize), SECRET)
    return identifier


@kernel
def identify(identifiers: Records, packets: Records) -> None:
    identifier = identifiers[0]
    secret = identifier.secret
    for packet in packets:
        packet.src_key = address_key(secret, packet.src, packet.vlan)
        packet.dst_key = address_key(secret, packet.dst, packet.vlan)
        ends = keyed(secret, packet.src_key, wide(packet.src_port)) + keyed(
            secret, packet.dst_key, wide(packet.dst_port)
        )
        packet.flow_key = keyed(secret, ends, wide(packet.protocol) | _exchange(packet) << 16) | 1

        digest = mixed(route_hash(packet) + packet.size, packet.digest)
        seen = item(identifier.recent, digest & (_RECENT - 1))
        if seen.digest == digest >> 32 and abs(packet.time - seen.time) <= _COPY_DELAY:
            if seen.copies < _MOST_COPIES:
                seen.copies += 1
                packet.marks |= DUPLICATE
                identifier.duplicates += 1
        else:
            seen.digest = digest >> 32
            seen.copies = 0
        seen.time = packet.time


@inlined
def address_key(secret: Record, address: Record, vlan: int) -> int:
    return keyed(secret, keyed(secret, address.high, address.low), wide(vlan)) | 1


@inlined
def request_type(packet: Record) -> int:
    """The ICMP type that this packet's type answers, or its own type if it is no answer."""
    kind = wide(packet.type)
    if packet.protocol == ICMP:
        return 8 if kind == 0 else kind - 1 if kind == 14 or kind == 16 or kind == 18 else kind
    return kind - 1 if kind == 129 or kind == 136 else kind


@inlined
def _exchange(packet: Record) -> int:
    """What tells one ICMP flow from another between the same hosts."""
    return request_type(packet) << 8 | wide(packet.code) if is_icmp(packet) else 0
