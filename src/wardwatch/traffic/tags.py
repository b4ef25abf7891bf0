"""One VLAN for both directions, where a mirror port tags only one of them.

Many switches copy a frame before they add its tag, or before they strip it. The answers then take the VLAN of the side
that spoke first. Two addresses that are seen both with and without a tag in one direction are on two networks.
"""

import numpy as np

from wardwatch.bits import Record, Records, item, layout, mixed, wide
from wardwatch.jit import inlined, kernel
from wardwatch.packets import ARP, GROUP, PACKET

_SLOTS = 1 << 14
_UNHEARD = -1
_UNKNOWN, _UNITED, _APART = range(3)
_TICK_BITS = 30  # of a time in nanoseconds, which leaves about seconds
_HEAD_START = 600
"""A united pair keeps its slot this many ticks longer than another, so that a flood does not take it."""
_LOOK_BACK = 1024  # packets

_PAIR = layout(
    key=np.int32,
    used=np.uint32,
    vlans=(np.int32, 2),  # the latest of each side
    ports=np.int64,  # two bits for each pair of ports that the first speaker has used
    first=np.uint8,
    state=np.uint8,
)


class Tags:
    """Follows no pair while all packets have equally many tags. It starts a little before the first that differs."""

    def __init__(self) -> None:
        self._pairs: Records | None = None
        self._latest = np.empty(0, f"V{PACKET.itemsize}")  # as plain bytes, NumPy copies whole records

    def unite(self, packets: Records) -> None:
        if self._pairs is None and len(packets):
            alike = _count_alike(packets, (self._latest.view(PACKET) if len(self._latest) else packets)["vlan"][0])
            latest = packets[max(alike - _LOOK_BACK, 0) : alike].view(self._latest.dtype)
            self._latest = latest if alike >= _LOOK_BACK else np.concatenate([self._latest, latest])[-_LOOK_BACK:]
            if alike < len(packets):
                self._pairs, packets = np.zeros(_SLOTS, _PAIR), packets[alike:]
                _unite_all(self._pairs, self._latest.view(PACKET))
        if self._pairs is not None:
            _unite_all(self._pairs, packets)


@kernel
def _count_alike(packets: Records, vlan: int) -> int:
    for at in range(len(packets)):
        if _tags(wide(item(packets, at).vlan)) != _tags(wide(vlan)):
            return at
    return len(packets)


@kernel
def _unite_all(pairs: Records, packets: Records) -> None:
    for packet in packets:
        _unite(pairs, packet)


@inlined
def _unite(pairs: Records, packet: Record) -> None:
    if packet.marks & GROUP and packet.protocol != ARP:
        return
    src, dst = mixed(packet.src.high, packet.src.low), mixed(packet.dst.high, packet.dst.low)
    side, vlan = wide(src < dst), wide(packet.vlan)
    pair = _pair_of(pairs, mixed(src + dst, wide(packet.protocol == ARP)), side)
    before = wide(item(pair.vlans, side))
    if before != _UNHEARD and _tags(before) != _tags(vlan):
        pair.state = _APART
    pair.vlans[side] = vlan
    digest = mixed(wide(packet.src_port) + wide(packet.dst_port), wide(packet.protocol))
    ports = 1 << (digest >> 20 & 63) | 1 << (digest >> 40 & 63)
    if pair.state == _UNKNOWN and side != pair.first and pair.ports & ports != ports:  # it answers nothing
        pair.first, pair.ports = side, 0
    if side == pair.first:
        pair.ports |= ports
    elif pair.state != _APART and _tags(vlan) != _tags(wide(item(pair.vlans, pair.first))):
        pair.state, packet.vlan = _UNITED, item(pair.vlans, pair.first)
    pair.used = (packet.time >> _TICK_BITS) + (_HEAD_START if pair.state == _UNITED else 0)


@inlined
def _pair_of(pairs: Records, digest: int, side: int) -> Record:
    """One of two slots. A new pair takes the one that has been idle for longer."""
    slot, key = digest & (_SLOTS - 1), digest >> 32 | 1
    one, other = item(pairs, slot), item(pairs, slot ^ 1)
    if one.key == key:
        return one
    if other.key == key:
        return other
    pair = one if one.used <= other.used else other
    pair.key, pair.first, pair.state, pair.ports = key, side, _UNKNOWN, 0
    pair.vlans[0] = pair.vlans[1] = _UNHEARD
    return pair


@inlined
def _tags(vlan: int) -> int:
    return wide(vlan > 0) + wide(vlan > 0xFFF)
