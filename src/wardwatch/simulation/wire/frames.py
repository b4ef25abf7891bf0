"""Packets to the bytes of a pcap file."""

import struct
from typing import Any, BinaryIO

import numpy as np

from wardwatch.jit import inlined, kernel, step
from wardwatch.simulation.wire.addresses import (
    BROADCAST_MAC,
    EMBEDDED,
    GROUP_MAC_V6,
    GROUP_V6,
    INTERFACE_ID,
    LINK_V6,
    PREFIX_SHIFT,
    PREFIXES,
    Array,
)
from wardwatch.simulation.wire.packets import (
    ACK,
    ECHO,
    ECHO_REPLY,
    ICMP,
    ICMP_V6,
    LINUX_OPTIONS,
    MORE_FRAGMENTS,
    NEIGHBOUR,
    NO_OPTIONS,
    REPLY,
    TCP,
    TIMESTAMP_OPTION,
    UDP,
    Packets,
)
from wardwatch.simulation.wire.payloads import PayloadStore

_BATCH = 2048
_LARGEST_RECORD = 1700
_RECORD_HEADER = 16
_SMALLEST_FRAME = 60
_DONT_FRAGMENT = 0x4000

# In the order of the option names in `packets`. Timestamps are filled in for each packet.
_OPTION_TEXT = (
    "",
    "020405b4",
    "020405b4 01030307 01010402",
    "020405b4 0402080a 00000000 00000000 01030307",
    "0101080a 00000000 00000000",
)
_OPTIONS = np.array([list(bytes.fromhex(text).ljust(20, b"\0")) for text in _OPTION_TEXT], np.uint8)
_OPTION_LENGTH = np.array([len(bytes.fromhex(text)) for text in _OPTION_TEXT])


class CaptureWriter:
    def __init__(self, file: BinaryIO, epoch: int, vlan: int, snap_length: int, one_way_tags: bool = False) -> None:
        self._file, self._epoch, self._snap_length = file, epoch, snap_length
        self._vlans = vlan, 0 if one_way_tags else vlan
        self._buffer = np.empty(2 * _BATCH * _LARGEST_RECORD, np.uint8)
        self.packets = 0
        file.write(struct.pack(">IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, snap_length, 1))

    def write(self, packets: Packets, payloads: PayloadStore) -> None:
        text = np.frombuffer(payloads.text, np.uint8)
        for first in range(0, len(packets), _BATCH):
            batch = packets[first : first + _BATCH]
            used = _records(self._buffer, batch, text, payloads.filler, self._epoch, self._vlans, self._snap_length)
            self._file.write(self._buffer[:used].data)
        self.packets += int(packets["copies"].sum())


def timestamp(epoch: int, time: float) -> float:
    """The time that the file gives a packet."""
    return (epoch * 1_000_000 + int(time * 1e6)) / 1_000_000


@kernel
def _records(
    out: Array, packets: Packets, text: Array, filler: Array, epoch: int, vlans: tuple[int, int], snap_length: int
) -> int:
    at = 0
    for index in range(len(packets)):
        packet = packets[index]
        micros = int(packet.time * 1e6)
        following = int(packets[min(index + 1, len(packets) - 1)].time * 1e6)
        vlan = vlans[0] if packet.src.mac < packet.dst.mac else vlans[1]
        for _ in range(packet.copies):
            length = _frame(out[at + _RECORD_HEADER :], packet, text, filler, vlan)
            _put(out, at, 4, epoch + micros // 1_000_000)
            _put(out, at + 4, 4, micros % 1_000_000)
            _put(out, at + 8, 4, min(length, snap_length))
            _put(out, at + 12, 4, length)
            at += _RECORD_HEADER + min(length, snap_length)
            micros = min(micros + 1 + packet.ip_id % 40, following)
    return at


@step
def _frame(out: Array, packet: Any, text: Array, filler: Array, vlan: int) -> int:
    dst_ip, dst_mac = packet.dst.ip, packet.dst.mac
    v6 = dst_ip >= LINK_V6
    if v6 and packet.protocol == NEIGHBOUR and dst_mac == BROADCAST_MAC:
        dst_ip = GROUP_V6 | (1 if packet.kind == REPLY else 0x1FF000000 | dst_ip & 0xFFFFFF)
        dst_mac = GROUP_MAC_V6 | dst_ip & 0xFFFFFFFF
    _put(out, 0, 6, dst_mac)
    _put(out, 6, 6, packet.src.mac)
    _put(out, 12, 4, 0x8100 << 16 | vlan)
    at = 18 if vlan else 14
    if v6:
        _put(out, at - 2, 2, 0x86DD)
        at += _ipv6(out[at:], packet, dst_ip, text, filler)
    elif packet.protocol == NEIGHBOUR:
        _put(out, at - 2, 2, 0x0806)
        at += _arp(out[at:], packet)
    else:
        _put(out, at - 2, 2, 0x0800)
        at += _ipv4(out[at:], packet, text, filler)
    for index in range(at, _SMALLEST_FRAME):
        out[index] = 0
    return max(at, _SMALLEST_FRAME)


@inlined
def _arp(out: Array, packet: Any) -> int:
    _put(out, 0, 8, 0x0001_0800_0604_0000 | packet.kind)
    _put(out, 8, 6, packet.subject if packet.subject else packet.src.mac)
    _put(out, 14, 4, packet.src.ip)
    _put(out, 18, 6, packet.dst.mac if packet.kind == REPLY else 0)
    _put(out, 24, 4, packet.dst.ip)
    return 28


@inlined
def _ipv4(out: Array, packet: Any, text: Array, filler: Array) -> int:
    body = out[20:]
    length = _transport(body, packet, text, filler, False)
    whole = packet.protocol == TCP and packet.options != NO_OPTIONS and packet.src.stack != EMBEDDED
    fragment = _DONT_FRAGMENT if whole else packet.fragment
    middle = packet.ip_id << 32 | fragment << 16 | packet.src.ttl << 8 | packet.protocol
    _ipv4_header(out, length, middle, packet.src.ip, packet.dst.ip)
    if not packet.fragment:
        pseudo = 0 if packet.protocol == ICMP else _sum(out[12:20]) + packet.protocol + length
        _seal(body[:length], packet.protocol, pseudo)
    return 20 + length


@step
def _ipv4_header(out: Array, length: int, id_to_protocol: int, src: int, dst: int) -> None:
    _put(out, 0, 4, 0x4500 << 16 | 20 + length)
    _put(out, 4, 8, id_to_protocol << 16)
    _put(out, 12, 4, src)
    _put(out, 16, 4, dst)
    _put(out, 10, 2, _checksum(_sum(out[:20])))


@inlined
def _ipv6(out: Array, packet: Any, dst_ip: int, text: Array, filler: Array) -> int:
    body = out[40:]
    discovery = packet.protocol == NEIGHBOUR
    length = _ndp(body, packet) if discovery else _transport(body, packet, text, filler, True)
    protocol = ICMP_V6 if discovery or packet.protocol == ICMP else packet.protocol
    _put(out, 0, 8, 6 << 60 | length << 16 | protocol << 8 | (255 if discovery else packet.src.ttl))
    _put_v6(out, 8, packet.src.ip)
    _put_v6(out, 24, dst_ip)
    _seal(body[:length], protocol, _sum(out[8:40]) + protocol + length)
    return 40 + length


@inlined
def _ndp(out: Array, packet: Any) -> int:
    advertises = packet.kind == REPLY
    override, solicited = 0x20, 0x40 if packet.answer else 0
    _put(out, 0, 4, (136 if advertises else 135) << 24)
    _put(out, 4, 4, (override | solicited) << 24 if advertises else 0)
    _put_v6(out, 8, packet.src.ip if advertises else packet.dst.ip)
    if not packet.src.ip:  # a probe for a duplicate address must not name the sender's MAC
        return 24
    _put(out, 24, 2, 0x0201 if advertises else 0x0101)
    _put(out, 26, 6, packet.subject if packet.subject else packet.src.mac)
    return 32


@step
def _transport(out: Array, packet: Any, text: Array, filler: Array, v6: bool) -> int:
    span = packet.payload
    if packet.fragment & ~MORE_FRAGMENTS:
        at = 0
    elif packet.protocol == TCP:
        at = _tcp_header(out, packet)
    elif packet.protocol == UDP:
        at = _udp_header(out, packet, packet.seq if packet.fragment else span.length)
    elif packet.quoted:
        at = _icmp_error(out, packet)
    else:
        is_echo_v6 = v6 and packet.kind in (ECHO, ECHO_REPLY)
        at = _echo_header(out, packet, (128 if packet.kind == ECHO else 129) if is_echo_v6 else packet.kind)
    _copy(out[at:], text[span.offset : span.offset + span.literal])
    _copy(out[at + span.literal :], filler[span.fill : span.fill + span.length - span.literal])
    return int(at + span.length)


@inlined
def _tcp_header(out: Array, packet: Any) -> int:
    length = 20 + _OPTION_LENGTH[packet.options]
    _put(out, 0, 4, packet.sport << 16 | packet.dport)
    _put(out, 4, 4, packet.seq)
    _put(out, 8, 4, packet.ack)
    _put(out, 12, 4, length << 26 | packet.kind << 16 | packet.window)
    _put(out, 16, 4, 0)
    for index in range(length - 20):
        out[20 + index] = _OPTIONS[packet.options, index]
    if packet.options in (LINUX_OPTIONS, TIMESTAMP_OPTION):
        at = 24 if packet.options == TIMESTAMP_OPTION else 28
        heard = int((packet.time - packet.src.delay) * 1000) + packet.dst.ip * 7919
        _put(out, at, 4, int(packet.time * 1000) + packet.src.ip * 7919)
        _put(out, at + 4, 4, heard if packet.kind & ACK else 0)
    return int(length)


@inlined
def _udp_header(out: Array, packet: Any, length: int) -> int:
    _put(out, 0, 4, packet.sport << 16 | packet.dport)
    _put(out, 4, 4, 8 + length << 16)
    return 8


@inlined
def _echo_header(out: Array, packet: Any, kind: int) -> int:
    _put(out, 0, 4, kind << 24 | packet.code << 16)
    _put(out, 4, 4, packet.sport << 16 | packet.dport)
    return 8


@inlined
def _icmp_error(out: Array, packet: Any) -> int:
    _put(out, 0, 4, packet.kind << 24 | packet.code << 16)
    _put(out, 4, 4, 0)
    ttl = 63 if packet.code else 1
    _ipv4_header(out[8:], 8 + packet.seq, packet.ack << 32 | ttl << 8 | packet.quoted, packet.dst.ip, packet.subject)
    if packet.quoted == ICMP:
        return 28 + _echo_header(out[28:], packet, ECHO)
    return 28 + _udp_header(out[28:], packet, packet.seq)


@step
def _seal(body: Array, protocol: int, pseudo_header: int) -> None:
    checksum = _checksum(pseudo_header + _sum(body))
    if protocol == UDP:
        _put(body, 6, 2, checksum if checksum else 0xFFFF)
    else:
        _put(body, 16 if protocol == TCP else 2, 2, checksum)


@step
def _sum(data: Array) -> int:
    total = data[-1] << 8 if len(data) % 2 else 0
    for index in range(len(data) // 2):
        total += data[2 * index] << 8 | data[2 * index + 1]
    return int(total)


@inlined
def _checksum(total: int) -> int:
    total = (total & 0xFFFF) + (total >> 16)
    return ~(total + (total >> 16)) & 0xFFFF


@inlined
def _put(out: Array, at: int, width: int, value: int) -> None:
    for index in range(width):
        out[at + index] = value >> 8 * (width - 1 - index) & 0xFF


@step
def _put_v6(out: Array, at: int, ip: int) -> None:
    _put(out, at, 8, PREFIXES[ip >> PREFIX_SHIFT])
    _put(out, at + 8, 8, ip & INTERFACE_ID)


@inlined
def _copy(out: Array, source: Array) -> None:
    for index in range(len(source)):
        out[index] = source[index]
