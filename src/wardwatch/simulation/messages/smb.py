"""SMB 2's requests and responses ([MS-SMB2] 2.2). Each method of `Client` gives a request and its response."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from wardwatch.protocols import smb_events as e

READING, WRITING, DELETING = 0x00120089, 0x00120116, 0x00010000
"""Access masks."""
_DIALECT = 0x0302


class Exchange(NamedTuple):
    request: bytes
    response: bytes


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(4) + message


def sealed(exchange: Exchange, noise: Callable[[int], bytes]) -> Exchange:
    """As SMB 3 encrypts it."""
    sizes = (len(message) - 4 for message in exchange)
    return Exchange(*(framed(b"\xfdSMB" + noise(32) + struct.pack("<IHHQ", n, 0, 1, 1) + noise(n)) for n in sizes))


def compound(*exchanges: Exchange) -> Exchange:
    """As one message each way, in which each command is related to the one before."""

    def joined(messages: tuple[bytes, ...]) -> bytes:
        parts = [bytearray(message[4:] + bytes(-len(message[4:]) % 8)) for message in messages]
        whole = bytearray().join(parts)
        for start, part in zip(accumulate(map(len, parts)), parts[:-1], strict=False):
            struct.pack_into("<I", whole, start - len(part) + 20, len(part))
            whole[start + 16] |= 4
        return framed(bytes(whole))

    return Exchange(*map(joined, zip(*exchanges, strict=True)))


def _file(file: int) -> bytes:
    return struct.pack("<qq", file, file)


@dataclass
class Client:
    """Numbers one connection's messages. A file's id is whatever the caller gives to `create`."""

    session: int = 0x4000_0000_0021
    tree: int = 1
    message: int = 0

    def exchange(self, command: int, request: bytes, response: bytes, status: int = e.SUCCESS) -> Exchange:
        if status not in (e.SUCCESS, e.MORE_PROCESSING, e.BUFFER_OVERFLOW):
            response = struct.pack("<HHIB", 9, 0, 0, 0)
        ids = struct.pack("<IQIIQ16x", 0, self.message, 0xFEFF, self.tree, self.session)
        self.message += 1
        return Exchange(
            framed(b"\xfeSMB" + struct.pack("<HHIHHI", 64, 1, 0, command, 1, 0) + ids + request),
            framed(b"\xfeSMB" + struct.pack("<HHIHHI", 64, 1, status, command, 1, 1) + ids + response),
        )

    def negotiate(self) -> Exchange:
        request = struct.pack("<HHHHI16sQH", 36, 1, 1, 0, 0x44, b"simulated client", 0, _DIALECT)
        limits = [1 << 20] * 3
        response = struct.pack("<4H16s4I2QHHI", 65, 1, _DIALECT, 0, b"simulated server", 0x44, *limits, 0, 0, 128, 0, 0)
        return self.exchange(e.NEGOTIATE, request, response)

    def session_setup(self, blob: bytes, answer: bytes = b"", status: int = 0, is_guest: bool = False) -> Exchange:
        request = struct.pack("<HBBIIHHQ", 25, 0, 1, 0, 0, 88, len(blob), 0) + blob
        return self.exchange(
            e.SESSION_SETUP, request, struct.pack("<4H", 9, is_guest, 72, len(answer)) + answer, status
        )

    def tree_connect(self, path: str, tree: int = 1, status: int = e.SUCCESS) -> Exchange:
        r"""To a path such as `\\server\share`. Later commands go to this tree."""
        name, self.tree = path.encode("utf-16-le"), tree
        response = struct.pack("<HBBIII", 16, e.PIPE if path.upper().endswith("IPC$") else e.DISK, 0, 0, 0, 0x1F01FF)
        return self.exchange(e.TREE_CONNECT, struct.pack("<4H", 9, 0, 72, len(name)) + name, response, status)

    def create(
        self,
        path: str,
        file: int,
        access: int = READING,
        disposition: int = e.OPEN,
        *,
        options: int = 0,
        size: int = 0,
        action: int | None = None,
        status: int = e.SUCCESS,
    ) -> Exchange:
        """By default a file that may be made is new, and any other is there."""
        name = path.encode("utf-16-le")
        request = struct.pack(
            "<HBBI16x5IHHII", 57, 0, 0, 2, access, 0x80, 7, disposition, options, 120, len(name), 0, 0
        )
        if action is None:
            action = {e.OPEN: e.OPENED, e.OVERWRITE: e.OVERWRITTEN}.get(disposition, e.MADE)
        attributes = 0x10 if options & e.DIRECTORY else 0x20
        response = struct.pack("<HBBI32xQQII16sII", 89, 0, 0, action, size, size, attributes, 0, _file(file), 0, 0)
        return self.exchange(e.CREATE, request + (name or b"\0"), response, status)

    def read(self, file: int, data: bytes, offset: int = 0) -> Exchange:
        request = struct.pack("<HBBIQ16s17x", 49, 80, 0, len(data), offset, _file(file))
        return self.exchange(e.READ, request, struct.pack("<HBBIII", 17, 80, 0, len(data), 0, 0) + data)

    def write(self, file: int, data: bytes, offset: int = 0, status: int = e.SUCCESS) -> Exchange:
        request = struct.pack("<HHIQ16s16x", 49, 112, len(data), offset, _file(file)) + data
        return self.exchange(e.WRITE, request, struct.pack("<HHI8x", 17, 0, len(data)), status)

    def ioctl(self, file: int, data: bytes, answer: bytes, code: int = e.PIPE_TRANSCEIVE) -> Exchange:
        request = struct.pack("<HHI16s8I", 57, 0, code, _file(file), 120, len(data), 0, 120, 0, 4280, 1, 0) + data
        response = struct.pack("<HHI16s6I", 49, 0, code, _file(file), 112, 0, 112, len(answer), 0, 0) + answer
        return self.exchange(e.IOCTL, request, response)

    def set_info(self, file: int, kind: int, value: bytes, status: int = e.SUCCESS) -> Exchange:
        request = struct.pack("<HBBIHHI16s", 33, 1, kind, len(value), 96, 0, 0, _file(file)) + value
        return self.exchange(e.SET_INFO, request, struct.pack("<H", 2), status)

    def rename(self, file: int, path: str, status: int = e.SUCCESS) -> Exchange:
        name = path.encode("utf-16-le")
        return self.set_info(file, 10, struct.pack("<B15xI", 1, len(name)) + name, status)

    def delete(self, file: int, status: int = e.SUCCESS) -> Exchange:
        return self.set_info(file, 13, b"\1", status)

    def close(self, file: int) -> Exchange:
        return self.exchange(e.CLOSE, struct.pack("<HHI16s", 24, 0, 0, _file(file)), struct.pack("<H58x", 60))
