"""Linux's packet ring, TPACKET_V3. The layouts and numbers are those of <linux/if_packet.h>."""

import mmap
import socket
import struct

import numpy as np

from wardwatch.bits import Bytes, Records, item, le16, le32
from wardwatch.jit import inlined, kernel
from wardwatch.packets import SECOND
from wardwatch.traffic.framing import FRAME

SOL_PACKET = 263
_RX_RING, _STATISTICS, _VERSION, _V3 = 5, 6, 10, 2
# A block must hold a 64 KiB frame that offloads have joined. On a quiet link each block leaves nearly empty when its
# time is up, so the number of blocks times that time is the longest stall that loses nothing.
_BLOCK_BYTES = 128 << 10
_BLOCK_MILLISECONDS = 50

_BLOCK = np.dtype(
    {
        "names": ["status", "packets", "first", "filled"],
        "formats": [np.uint32] * 4,
        "offsets": [8, 12, 16, 20],
        "itemsize": _BLOCK_BYTES,
    }
)
_NEXT, _SECONDS, _NANOSECONDS, _CAPTURED, _LENGTH, _STATUS, _MAC, _TAG, _TAG_TYPE = 0, 4, 8, 12, 16, 20, 24, 32, 36
_WITH_USER, _TAG_VALID, _TAG_TYPE_VALID = 1, 1 << 4, 1 << 6
ETHERNET_LINK = 1


class Ring:
    """The blocks that the kernel fills for a packet socket and hands over in turn."""

    def __init__(self, listener: socket.socket, megabytes: int) -> None:
        count = (megabytes << 20) // _BLOCK_BYTES
        listener.setsockopt(SOL_PACKET, _VERSION, _V3)
        request = struct.pack("7I", _BLOCK_BYTES, count, _BLOCK_BYTES, count, _BLOCK_MILLISECONDS, 0, 0)
        listener.setsockopt(SOL_PACKET, _RX_RING, request)
        self._listener = listener
        self._memory = mmap.mmap(listener.fileno(), count * _BLOCK_BYTES)
        self._blocks = np.frombuffer(self._memory, _BLOCK)
        self.taken = 0
        """Blocks so far."""

    @property
    def is_empty(self) -> bool:
        return not self._blocks["packets"][self.taken % len(self._blocks)]

    @property
    def waiting(self) -> int:
        """Blocks with packets, including one that the kernel has not yet handed over."""
        return int(np.count_nonzero(self._blocks["packets"]))

    def new_drops(self) -> int:
        """Packets that found the ring full since the last call."""
        return int(struct.unpack("3I", self._listener.getsockopt(SOL_PACKET, _STATISTICS, 12))[1])

    def take(self, enough_bytes: int, link: int) -> tuple[Bytes, Records]:
        """Copy out the blocks that are ready and give them back; return their bytes and frames."""
        data, blocks, filled = bytearray(), [], 0
        while filled < enough_bytes:
            number = self.taken % len(self._blocks)
            block, start = self._blocks[number], number * _BLOCK_BYTES
            if not block["status"] & _WITH_USER:
                break
            blocks.append((filled + int(block["first"]), int(block["packets"])))
            data += self._memory[start : start + int(block["filled"])]
            filled = len(data)
            block["packets"] = 0  # the kernel would leave the old count until it opens the block again
            block["status"] = 0
            self.taken += 1
        starts = np.array(blocks, np.int64).reshape(-1, 2)
        copied, frames = np.frombuffer(data, np.uint8), np.empty(starts[:, 1].sum(), FRAME)
        _find_frames(copied, starts, link, frames)
        return copied, frames

    def close(self) -> None:
        del self._blocks
        self._memory.close()


@kernel
def _find_frames(data: Bytes, blocks: Records, link: int, frames: Records) -> None:
    """Each row of `blocks` holds where a block's first header lies, and its number of packets."""
    count = 0
    for number in range(len(blocks)):
        at = blocks[number, 0]
        for _ in range(blocks[number, 1]):
            frame = item(frames, count)
            frame.time = le32(data, at + _SECONDS) * SECOND + le32(data, at + _NANOSECONDS)
            frame.start = at + le16(data, at + _MAC)
            frame.captured = le32(data, at + _CAPTURED)
            frame.length = le32(data, at + _LENGTH)
            frame.link = link
            status = le32(data, at + _STATUS)
            if status & _TAG_VALID and link == ETHERNET_LINK and frame.captured >= 12:
                kind = le16(data, at + _TAG_TYPE) if status & _TAG_TYPE_VALID else 0x8100
                frame.start -= 4
                frame.captured += 4
                frame.length += 4
                _insert_tag(data, frame.start, kind << 16 | le16(data, at + _TAG))
            at += le32(data, at + _NEXT)
            count += 1


@inlined
def _insert_tag(data: Bytes, start: int, tag: int) -> None:
    """Move the two MACs back to `start`, over the kernel's padding and link address, and put the tag after them."""
    for i in range(12):
        data[start + i] = data[start + i + 4]
    for i in range(4):
        data[start + 12 + i] = tag >> (24 - 8 * i) & 0xFF
