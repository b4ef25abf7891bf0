"""DCE-RPC's PDUs (C706 chapter 12). A sealed stub is any bytes, so no message holds a real command."""

import struct
from uuid import UUID

from wardwatch.protocols import rpc

MAPPER_PORT = 135
NETLOGON = UUID("12345678-1234-abcd-ef00-01234567cffb")
SPOOLER = UUID("12345678-1234-abcd-ef00-0123456789ab")
SHARES = UUID("4b324fc8-1670-01d3-1278-5a47bf6ee188")
DENIED = 5

_NDR = UUID("8a885d04-1ceb-11c9-9fe8-08002b104860").bytes_le + struct.pack("<I", 2)
_VERSIONS = {rpc.SERVICES: 2, rpc.DIRECTORY: 4, SHARES: 3, rpc.JOBS: 1, rpc.TASKS: 1, NETLOGON: 1, SPOOLER: 1}
_KERBEROS, _LONGEST = 16, 5840
_WRAP = bytes.fromhex("050406ff0010001c") + bytes(68)  # RFC 4121


def pdu(kind: int, call: int, body: bytes, token: bytes = b"") -> bytes:
    if token:
        body += bytes(-len(body) % 4) + struct.pack("<BBBxI", _KERBEROS, rpc.SEALED, -len(body) % 4, 0) + token
    flags = rpc.FIRST | rpc.LAST
    return struct.pack("<BxBBIHHI", rpc.VERSION, kind, flags, 0x10, 16 + len(body), len(token), call) + body


def bind(*interfaces: UUID, first: int = 0, ticket: bytes = b"", kind: int = rpc.BIND) -> bytes:
    """The interfaces get the context numbers from `first` on."""
    contexts = (
        struct.pack("<HH16sI", number, 1, one.bytes_le, _VERSIONS.get(one, 0)) + _NDR
        for number, one in enumerate(interfaces, first)
    )
    return pdu(kind, 1, struct.pack("<HHII", _LONGEST, _LONGEST, 0, len(interfaces)) + b"".join(contexts), ticket)


def bound(count: int = 1, kind: int = rpc.BIND) -> bytes:
    return pdu(kind + 1, 1, struct.pack("<HHIH2xI", _LONGEST, _LONGEST, 1, 0, count) + (bytes(4) + _NDR) * count)


def request(call: int, opnum: int, stub: bytes, context: int = 0, is_sealed: bool = True) -> bytes:
    return pdu(rpc.REQUEST, call, struct.pack("<IHH", len(stub), context, opnum) + stub, _WRAP * is_sealed)


def response(call: int, stub: bytes, context: int = 0, is_sealed: bool = True) -> bytes:
    return pdu(rpc.RESPONSE, call, struct.pack("<IH2x", len(stub), context) + stub, _WRAP * is_sealed)


def fault(call: int, context: int = 0) -> bytes:
    return pdu(rpc.FAULT, call, struct.pack("<IH2xI4x", 0, context, DENIED))


def activation(of_class: UUID) -> bytes:
    """The stub of [MS-DCOM]'s RemoteActivation, for one interface over TCP."""
    wanted = struct.pack("<III16sH2xIH2x", 1, 0x20000, 1, bytes(16), 1, 1, 7)
    return struct.pack("<HH28x16s8xII", 5, 7, of_class.bytes_le, 2, 0) + wanted
