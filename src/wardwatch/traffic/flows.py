"""What a flow is: when it begins and ends, which side opened it, and the clock that it runs on."""

import numpy as np

from wardwatch.bits import Record, item, layout, wide
from wardwatch.jit import inlined
from wardwatch.packets import ACK, ARP, ARP_REPLY, FIN, GROUP, RST, SECOND, SYN, TCP, UDP, is_icmp
from wardwatch.traffic.identify import request_type

IDLE_SECONDS = 120
OPEN_TCP_IDLE_SECONDS = 1800
REVIEW_SECONDS = 30
_LATE_SECONDS = 5

FORWARD, BACKWARD = 0, 1

CLOCK = layout(
    second=np.int64,  # by the packets' time
    now=np.int64,  # in seconds, and never going back
)
FLOW = layout(
    key=np.int64,  # 0 in an empty slot
    opener_key=np.int64,
    last=np.int64,
    first_seq=np.uint32,
    opener_port=np.uint16,
    flags=np.uint8,  # every TCP flag seen
    directions=np.uint8,  # a bit for each direction seen
)

_LONG_AGO = 1 << 24
"""Where the clock starts, so that a time of 0 in a new record reads as long past."""

# Lower means more likely to be the serving side.
_PORT_RANK = np.full(1 << 16, 2, np.uint8)
_PORT_RANK[:32768] = 1
_PORT_RANK[:1024] = 0
_PORT_RANK[[1433, 1521, 1812, 1883, 1900, 2049, 2323, 2575, 3306, 3389, 3478, 3702, 4500, 5060, 5353, 5355]] = 0
_PORT_RANK[[5432, 5671, 5672, 5683, 5684, 5900, 8000, 8080, 8443, 8883, 11112, 11211, 47808]] = 0


@inlined
def starts_new_second(clock: Record, time: int) -> bool:
    """A packet that is a little late counts in the current second. One that is far behind resets the clock."""
    return bool(clock.now == 0 or not -_LATE_SECONDS * SECOND <= time - clock.second * SECOND < SECOND)


@inlined
def advance(clock: Record, time: int) -> None:
    second = time // SECOND
    # The cap keeps `now` within 32 bits in any real capture; every timeout is far shorter.
    clock.now = clock.now + min(max(second - clock.second, 1), _LONG_AGO // 4) if clock.now else _LONG_AGO
    clock.second = second


@inlined
def begin(flow: Record, packet: Record) -> None:
    forward = is_from_opener(packet)
    flow.key = packet.flow_key
    flow.opener_key = packet.src_key if forward else packet.dst_key
    flow.opener_port = packet.src_port if forward else packet.dst_port
    flow.first_seq = packet.seq
    flow.flags = flow.directions = 0


@inlined
def is_from_opener(packet: Record) -> bool:
    """For a flow's first packet: whether its sender opened the flow, which may have begun before the capture."""
    if packet.protocol == ARP:
        return bool(packet.type != ARP_REPLY)
    if is_icmp(packet):
        return bool(request_type(packet) == packet.type)
    if packet.protocol == TCP and (packet.flags & SYN or not packet.flags & (ACK | RST)):
        return not packet.flags & ACK
    if packet.marks & GROUP or (packet.protocol == UDP and packet.size == 0):
        return True
    return bool(item(_PORT_RANK, packet.src_port) >= item(_PORT_RANK, packet.dst_port))


@inlined
def follow(flow: Record, packet: Record, now: int) -> int:
    """Add a packet to its flow, and return its direction."""
    direction = FORWARD if packet.src_key == flow.opener_key and packet.src_port == flow.opener_port else BACKWARD
    flow.last = now
    flow.flags |= packet.flags
    flow.directions |= 1 << direction
    return direction


@inlined
def is_idle(flow: Record, now: int) -> bool:
    is_open = wide(flow.flags) & (ACK | FIN | RST) == ACK
    return bool(now - flow.last > (OPEN_TCP_IDLE_SECONDS if is_open else IDLE_SECONDS))


@inlined
def is_replaced_by(flow: Record, packet: Record, now: int) -> bool:
    """Whether a packet with this flow's key begins another flow. A close alone does not: its last ACK belongs here."""
    reopens = packet.flags & (SYN | ACK) == SYN and flow.flags & (FIN | RST) and packet.seq != flow.first_seq
    return bool(reopens) or is_idle(flow, now)
