"""The first messages of SMB 2 and RDP. Both go on encrypted."""

import struct

from wardwatch.simulation.wire.payloads import Padded

SMB_PORT, RDP_PORT = 445, 3389
_DIALECT = 0x0302


def _smb(is_reply: bool, body: bytes) -> bytes:
    header = b"\xfeSMB" + struct.pack("<HHIHHI", 64, 0, 0, 0, 1, is_reply) + bytes(44)
    return (len(header) + len(body)).to_bytes(4) + header + body


SMB_NEGOTIATE = _smb(False, struct.pack("<HHHHI16sQH", 36, 1, 1, 0, 0x40, b"simulated client", 0, _DIALECT))
SMB_NEGOTIATED = _smb(
    True, struct.pack("<HHHH16s4I2QHHI", 65, 1, _DIALECT, 0, b"simulated server", 0x40, *[1 << 20] * 3, 0, 0, 128, 0, 0)
)
RDP_REQUEST = bytes.fromhex("03000013 0ee00000000000 0100080003000000")
RDP_CONFIRM = bytes.fromhex("03000013 0ed00000123400 0200080002000000")


def smb_sealed(length: int) -> Padded:
    head = (52 + length).to_bytes(4) + b"\xfdSMB" + bytes(32) + struct.pack("<IHHQ", length, 0, 1, 1)
    return Padded(head, len(head) + length)
