"""Records that hold a server's packets and none of its client's.

A monitor logs these behind a one-way mirror, or where it drops the client's packets for their checksums. Taken as they
are, they would show a server that sends unasked to port after port.
"""

import numpy as np

from wardwatch.bits import Record, Records, item, layout, mixed, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import ACK, FIN, PSH, RST, SECOND, SYN, TCP, UDP, is_group
from wardwatch.traffic.flows import BACKWARD, FORWARD

_CLIENTS = 1024
ANSWERERS = (layout(since=np.int64, servers=np.int64, count=np.int64), _CLIENTS)
"""By client, a bit for each server that has lately sent it what a reflected flood is made of."""
_CROWD, _CROWD_TIME = 6, 10 * SECOND
_FIRST_CLIENT_PORT, _FIRST_EPHEMERAL_PORT = 1024, 32768
_REFLECTORS = (17, 19, 53, 111, 123, 137, 161, 389, 1900, 3702, 5353, 11211)
_DNS, _SNMP = 53, 161
_AMPLIFIED, _LARGEST_DNS, _LARGEST_OTHER = 160, 1232, 400  # bytes of an answer
_FLOOD_GAP, _LEAST_FLOOD = SECOND // 1000, 100
_QUESTION = 40  # bytes


@step
def complete(answerers: Records, record: Record) -> bool:
    """Add the client's packets that the server's imply. Returns False for a record that says nothing of anyone."""
    if record.protocol != TCP and record.protocol != UDP:
        return True
    if not record.packets[BACKWARD] and _is_from_server(record):
        _turn_round(record)
    if record.packets[FORWARD] or is_group(record.src):
        return True
    if record.protocol == UDP:
        if record.size[BACKWARD] and not _may_be_reflected(answerers, record):
            record.packets[FORWARD], record.size[FORWARD] = record.packets[BACKWARD], _QUESTION
        return True
    flags = wide(record.flags[BACKWARD]) | ACK
    record.flags[BACKWARD] = flags
    if flags & (PSH | FIN):
        record.packets[FORWARD], record.flags[FORWARD] = record.packets[BACKWARD], flags & (SYN | ACK | PSH)
        return True
    return bool(flags & (SYN | RST) == SYN and _is_one_of_many(answerers, record))


@inlined
def _is_from_server(record: Record) -> bool:
    """Of a flow whose log takes the only side that it saw for the client."""
    source, target = wide(record.src_port), wide(record.dst_port)
    if is_group(record.dst) or not (
        0 < source < _FIRST_CLIENT_PORT <= target or 0 < source < _FIRST_EPHEMERAL_PORT <= target
    ):
        return False
    flags, is_well_known = wide(record.flags[FORWARD]), source < _FIRST_CLIENT_PORT or source in _REFLECTORS
    if record.protocol == UDP:
        return bool(is_well_known and record.size[FORWARD])
    return bool(flags & ACK if flags & SYN else is_well_known and flags)


@inlined
def _turn_round(record: Record) -> None:
    record.src.high, record.dst.high = record.dst.high, record.src.high
    record.src.low, record.dst.low = record.dst.low, record.src.low
    record.src_port, record.dst_port = record.dst_port, record.src_port
    record.packets[BACKWARD], record.size[BACKWARD] = record.packets[FORWARD], record.size[FORWARD]
    record.flags[BACKWARD], record.bytes[BACKWARD] = record.flags[FORWARD], record.bytes[FORWARD]
    record.packets[FORWARD] = record.bytes[FORWARD] = record.size[FORWARD] = record.flags[FORWARD] = 0


@inlined
def _may_be_reflected(answerers: Records, record: Record) -> bool:
    """Whether datagrams are like those that a flood bounces off a service. Their number then decides."""
    port, packets, size = wide(record.dst_port), wide(record.packets[BACKWARD]), wide(record.size[BACKWARD])
    if port not in _REFLECTORS:
        return False
    is_fast = packets >= _LEAST_FLOOD and record.duration <= packets * _FLOOD_GAP
    is_huge = port != _SNMP and size > (_LARGEST_DNS if port == _DNS else _LARGEST_OTHER)
    return bool(is_fast or is_huge or (size > _AMPLIFIED and _is_one_of_many(answerers, record)))


@step
def _is_one_of_many(answerers: Records, record: Record) -> bool:
    """Whether several other servers have just answered the same client."""
    seen = item(answerers, mixed(record.src.high, record.src.low) & (_CLIENTS - 1))
    if abs(record.start - seen.since) > _CROWD_TIME:
        seen.since, seen.servers, seen.count = record.start, 0, 0
    server = 1 << (mixed(record.dst.high, record.dst.low) & 63)
    seen.count += not seen.servers & server
    seen.servers |= server
    return bool(seen.count >= _CROWD)
