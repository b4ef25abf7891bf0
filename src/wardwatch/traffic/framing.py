"""Finding the packet records in the bytes of a pcap or pcapng file. No I/O happens here."""

import numpy as np

from wardwatch.bits import Bytes, Record, Records, be16, be32, item, layout, le16, le32, u8, wide
from wardwatch.jit import inlined, kernel, step
from wardwatch.packets import SECOND

MAX_PACKET_BYTES = 1 << 20
MAX_BLOCK_BYTES = 16 << 20
MAX_INTERFACES = 4096
_LAST_SECOND = 9_000_000_000  # in the year 2255; a later time would overflow as nanoseconds

FRAME = layout(time=np.int64, start=np.int32, captured=np.int32, length=np.uint32, link=np.int32)
_INTERFACE = layout(link=np.int64, snap=np.int64, ticks=np.int64, nanoseconds=np.int64, offset=np.int64)
FILE = layout(
    format=np.int64,
    big_endian=np.bool_,
    header=np.int64,  # bytes before each packet of a pcap file
    fault=np.int64,
    wanted=np.int64,  # the size of the record at which reading stopped
    time=np.int64,  # of the latest packet; a Simple Packet Block has no time of its own
    interfaces=np.int64,
    interface=(_INTERFACE, MAX_INTERFACES),
)

_UNKNOWN, _PCAP, _PCAPNG = range(3)
_SECTION, _DESCRIPTION, _OBSOLETE_PACKET, _SIMPLE_PACKET, _ENHANCED_PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_MICROSECONDS, _NANOSECONDS, _KUZNETZOV = 0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34

FOREIGN, _HUGE_PACKET, _BAD_BLOCK, _BAD_SECTION, _NO_INTERFACE, _MANY_INTERFACES, _BAD_RESOLUTION = range(1, 8)
FAULTS = {
    FOREIGN: "not a pcap or pcapng capture",
    _HUGE_PACKET: f"a packet record claims more than the limit of {MAX_PACKET_BYTES:,} bytes",
    _BAD_BLOCK: f"a pcapng block's length is impossible, or past the limit of {MAX_BLOCK_BYTES:,} bytes",
    _BAD_SECTION: "a pcapng section has an unknown byte order or version",
    _NO_INTERFACE: "a packet names an interface that the file has not described",
    _MANY_INTERFACES: f"a section has more than the limit of {MAX_INTERFACES:,} interfaces",
    _BAD_RESOLUTION: "an interface has an impossible time resolution",
}


@kernel
def find_frames(files: Records, data: Bytes, at: int, frames: Records) -> tuple[int, int]:
    """Fill `frames` from the whole records at `data[at:]`; return their number and where the next record starts."""
    file = files[0]
    count = 0
    if file.format == _UNKNOWN:
        at = _open(file, data)
    while count < len(frames) and file.format != _UNKNOWN and not file.fault:
        frame = item(frames, count)
        frame.captured = -1
        size = _pcap_record(file, data, at, frame) if file.format == _PCAP else _block(file, data, at, frame)
        if size == 0 or file.fault:
            break
        at += size
        count += frame.captured >= 0
    return count, at


@inlined
def _half(file: Record, data: Bytes, at: int) -> int:
    return be16(data, at) if file.big_endian else le16(data, at)


@inlined
def _word(file: Record, data: Bytes, at: int) -> int:
    return be32(data, at) if file.big_endian else le32(data, at)


@step
def _open(file: Record, data: Bytes) -> int:
    if len(data) < 4:
        return 0
    file.big_endian = u8(data, 0) == 0xA1
    magic = _word(file, data, 0)
    if magic == _SECTION:
        file.format = _PCAPNG
    elif magic != _MICROSECONDS and magic != _NANOSECONDS and magic != _KUZNETZOV:
        file.fault = FOREIGN
    elif len(data) >= 24:
        file.format = _PCAP
        file.header = 24 if magic == _KUZNETZOV else 16
        file.interface[0].link = _word(file, data, 20) & 0xFFFF
        file.interface[0].nanoseconds = 1 if magic == _NANOSECONDS else 1000
        return 24
    return 0


@inlined
def _pcap_record(file: Record, data: Bytes, at: int, frame: Record) -> int:
    if at + file.header > len(data):
        return 0
    captured = _word(file, data, at + 8)
    size = wide(file.header + captured)
    if captured > MAX_PACKET_BYTES:
        file.fault = _HUGE_PACKET
    if at + size > len(data):
        file.wanted = size
        return 0
    frame.time = _word(file, data, at) * SECOND + _word(file, data, at + 4) * file.interface[0].nanoseconds
    frame.start = at + file.header
    frame.captured = captured
    frame.length = _word(file, data, at + 12)
    frame.link = file.interface[0].link
    return size


@inlined
def _block(file: Record, data: Bytes, at: int, frame: Record) -> int:
    if at + 12 > len(data):
        return 0
    kind = _word(file, data, at)
    if kind == _SECTION:
        file.big_endian = u8(data, at + 8) == 0x1A
        if _word(file, data, at + 8) != 0x1A2B3C4D:
            file.fault = _BAD_SECTION
            return 0
    size = _word(file, data, at + 4)
    if size < 12 or size > MAX_BLOCK_BYTES or size % 4:
        file.fault = _BAD_BLOCK
        return 0
    if at + size > len(data):
        file.wanted = size
        return 0
    end = at + size - 4
    if _word(file, data, end) != size:
        file.fault = _BAD_BLOCK
    elif kind in (_ENHANCED_PACKET, _OBSOLETE_PACKET) and size >= 32:
        number = _word(file, data, at + 8) if kind == _ENHANCED_PACKET else _half(file, data, at + 8)
        if _place(file, frame, number, at + 28, _word(file, data, at + 20), end):
            ticks = _word(file, data, at + 12) << 32 | _word(file, data, at + 16)
            frame.time = file.time = _nanoseconds(item(file.interface, number), ticks)
            frame.length = _word(file, data, at + 24)
    elif kind == _SIMPLE_PACKET and size >= 16:
        length = _word(file, data, at + 8)
        _place(file, frame, 0, at + 12, min(length, file.interface[0].snap), end)
        frame.time = file.time
        frame.length = length
    elif kind == _DESCRIPTION and size >= 20:
        _describe_interface(file, data, at + 8, end)
    elif kind == _SECTION:
        file.interfaces = 0
        if size < 28 or _half(file, data, at + 12) != 1:
            file.fault = _BAD_SECTION
    elif kind == _ENHANCED_PACKET or _DESCRIPTION <= kind <= _SIMPLE_PACKET:
        file.fault = _BAD_BLOCK
    return size


@inlined
def _place(file: Record, frame: Record, interface: int, start: int, captured: int, end: int) -> bool:
    if interface >= file.interfaces:
        file.fault = _NO_INTERFACE
    elif captured > MAX_PACKET_BYTES:
        file.fault = _HUGE_PACKET
    elif start + captured > end:
        file.fault = _BAD_BLOCK
    else:
        frame.start = start
        frame.captured = captured
        frame.link = item(file.interface, interface).link
    return not file.fault


@inlined
def _nanoseconds(interface: Record, ticks: int) -> int:
    seconds, rest = np.uint64(ticks) // np.uint64(interface.ticks), np.uint64(ticks) % np.uint64(interface.ticks)
    whole = min(max(wide(min(seconds, np.uint64(1 << 62))) + interface.offset, 0), _LAST_SECOND)
    if interface.nanoseconds:
        return wide(whole * SECOND + wide(rest) * interface.nanoseconds)
    return wide(whole * SECOND + wide(wide(rest) * 1e9 / interface.ticks))


@step
def _describe_interface(file: Record, data: Bytes, at: int, end: int) -> None:
    if file.interfaces == MAX_INTERFACES:
        file.fault = _MANY_INTERFACES
        return
    interface = item(file.interface, file.interfaces)
    file.interfaces += 1
    interface.link = _half(file, data, at)
    interface.snap = _word(file, data, at + 4) or MAX_BLOCK_BYTES
    interface.ticks = 1_000_000
    interface.offset = 0
    at += 8
    while at + 4 <= end:
        code, size = _half(file, data, at), _half(file, data, at + 2)
        if code == 0 or at + 4 + size > end:
            break
        if code == 9 and size == 1:  # if_tsresol: a negative power of ten or, with the top bit set, of two
            base, power = (2 if u8(data, at + 4) & 0x80 else 10), u8(data, at + 4) & 0x7F
            if power > (62 if base == 2 else 18):
                file.fault = _BAD_RESOLUTION
                return
            interface.ticks = 1
            for _ in range(power):
                interface.ticks *= base
        elif code == 14 and size == 8:  # if_tsoffset, in seconds
            first, second = _word(file, data, at + 4), _word(file, data, at + 8)
            offset = first << 32 | second if file.big_endian else second << 32 | first
            interface.offset = min(max(offset, -_LAST_SECOND), _LAST_SECOND)
        at += 4 + (size + 3) // 4 * 4
    interface.nanoseconds = SECOND // interface.ticks if SECOND % interface.ticks == 0 else 0
