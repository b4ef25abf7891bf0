"""A packet as one array row. Its bytes exist only when the frame is written."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wardwatch.simulation.wire.addresses import HOST, Array, Hosts

Packets = NDArray[Any]

ICMP, TCP, UDP, ICMP_V6 = 1, 6, 17, 58
NEIGHBOUR = 255  # ARP or NDP, whichever the addresses call for
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
ECHO_REPLY, UNREACHABLE, ECHO, TIME_EXCEEDED = 0, 3, 8, 11
REQUEST, REPLY = 1, 2
NO_OPTIONS, MSS_OPTION, WINDOWS_OPTIONS, LINUX_OPTIONS, TIMESTAMP_OPTION = range(5)
MORE_FRAGMENTS = 0x2000
NEXT_ID = -1

# A payload is `literal` bytes of stored text from `offset`, then filler from `fill` up to `length`.
SPAN = np.dtype([("offset", "i4"), ("literal", "i4"), ("length", "i4"), ("fill", "i4")], align=True)

PACKET = np.dtype(
    [
        ("time", "f8"),  # seconds since the capture began
        ("src", HOST),
        ("dst", HOST),
        ("payload", SPAN),
        ("subject", "i8"),  # the MAC that ARP claims, if not the sender's; the destination that an ICMP error quotes
        ("seq", "u4"),  # also the whole datagram's length in a first fragment, and the quoted one's in an ICMP error
        ("ack", "u4"),  # also the IP id that an ICMP error quotes
        ("ip_id", "i4"),
        ("sport", "u2"),  # also an echo's id, and a router advertisement's hop limit and flags
        ("dport", "u2"),  # also an echo's number, and a router's lifetime
        ("window", "u2"),
        ("fragment", "u2"),
        ("protocol", "u1"),
        ("kind", "u1"),  # TCP flags, ICMP type or ARP operation
        ("code", "u1"),
        ("options", "u1"),
        ("quoted", "u1"),  # the protocol that an ICMP error quotes
        ("copies", "u1"),  # how often the mirror port shows it
        ("answer", "?"),
        ("attack", "?"),
    ],
    align=True,
)


def build(times: Array | float, src: Hosts, dst: Hosts, protocol: int, **fields: Any) -> Packets:
    """Packets from values that broadcast against each other."""
    packets = np.zeros(np.broadcast(times, src, dst, *fields.values()).shape, PACKET)
    given = {"time": times, "src": src, "dst": dst, "protocol": protocol, "copies": 1, "ip_id": NEXT_ID}
    for name, values in (given | fields).items():
        packets[name] = values
    return packets


def answers(packets: Packets, protocol: int, **fields: Any) -> Packets:
    """One packet back for each, a round trip later."""
    back = {"sport": packets["dport"], "dport": packets["sport"], "answer": True}
    return build(packets["time"] + packets["dst"]["delay"], packets["dst"], packets["src"], protocol, **back | fields)


def join(parts: Sequence[Array]) -> Array:
    """Concatenate as plain bytes, because NumPy would compare the fields of every part."""
    return np.concatenate([np.ascontiguousarray(part).view(np.uint8) for part in parts]).view(parts[0].dtype)


def where(rows: Array, mask: Array | bool) -> Array:
    return rows.compress(np.broadcast_to(mask, rows.shape))


def in_time_order(*parts: Packets) -> Packets:
    packets = join(parts)
    return packets.take(packets["time"].argsort(kind="stable"))
