"""Turning flow records into a few packets each, which tell the tracker what the record tells and no more.

A record says how a flow began and ended, and how much it carried. So a conversation becomes its opening, a sign of life
now and then, and its close. Only packets that went unanswered, and pings, are repeated at their true mean rate.
A line of dns.log becomes its question and its answer.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from wardwatch.bits import Bytes, Record, Records, item, layout, wide
from wardwatch.jit import inlined, kernel, step
from wardwatch.packets import (
    ACK,
    FIN,
    GROUP,
    PACKET,
    PSH,
    RST,
    SECOND,
    SYN,
    TCP,
    UDP,
    Batch,
    copy_address,
    is_group,
    is_icmp,
    is_ipv4,
)
from wardwatch.traffic.flows import BACKWARD, FORWARD, OPEN_TCP_IDLE_SECONDS
from wardwatch.traffic.logs import answers
from wardwatch.traffic.logs.records import LOOKUP, MESSAGE_BYTES, RECORD, narrowed

MOST_REPEATS = 4096
"""In one burst. A flow with more has a burst every 30 s, as long as the log's spare bursts last."""
_SPARE_BURSTS, _RECORDS_A_BURST = 1024, 64
_MOST_RETRIES, _RETRY_GAP = 16, SECOND // 10
"""No TCP stack repeats one SYN more often than this and faster too."""
MAX_OPEN = 1 << 18
_MOST_SIGNS, _SIGN_GAP = 256, 30 * SECOND
_LONGEST_SILENCE = OPEN_TCP_IDLE_SECONDS * SECOND // 2
"""A connection has a sign of life this often, or the tracker would forget it before its close."""
_ONE_SIDED = 50
"""A flow with this many datagrams for each answer is not a conversation."""
_LONGEST_LOGIN, _LOGIN_TIME = 8192, 120 * SECOND
_HEADERS = 54
_OPAQUE = bytes([23, 3, 3, 0])
"""Every segment's content. It reads as TLS, so that the tracker does not judge messages that a log never held."""
_OPAQUE_BYTES = len(_OPAQUE)
_BATCH_PACKETS = 8192

_OPEN = layout(
    record=RECORD,
    gap=np.int64,  # between repeats
    period=np.int64,  # from one burst of them to the next
    repeats=np.int32,
    done=np.int32,  # of the repeats
    sent=(np.uint32, 2),  # each side's next sequence number
    side=np.uint8,  # that repeats
    flags=np.uint8,  # of a repeat
    are_attempts=np.bool_,  # whether each repeat opens a connection of its own
    closer=np.uint8,
    closing=np.uint8,  # the flags of the last packet, or 0 if there is none
)
_DUE = layout(time=np.int64, slot=np.int64)
_STATE = layout(
    open=(_OPEN, MAX_OPEN),
    due=(_DUE, MAX_OPEN),  # a heap of the open flows, followed by the free slots
    count=np.int64,
    issued=np.int64,
    now=np.int64,
    flows=np.int64,
    bursts=np.int64,  # beyond each flow's first
    answerers=answers.ANSWERERS,
    packets=np.int64,
    filled=np.int64,
    out=(PACKET, _BATCH_PACKETS),
)


def stand_ins(parts: Iterable[Records]) -> Iterator[Batch]:
    """The packets, in time order, of records that come in order of their start."""
    states = np.zeros(1, _STATE)
    for records in parts:
        most = _BATCH_PACKETS // 2 if records.dtype == LOOKUP else len(records) + 1
        for first in range(0, len(records) or 1, most):
            yield from _batches(states, records[first : first + most], is_end=False)
    yield from _batches(states, np.empty(0, RECORD), is_end=True)


def _batches(states: Records, records: Records, is_end: bool) -> Iterator[Batch]:
    at, done, data, records = 0, False, _payloads(records), narrowed(records)
    while not done:
        at, done = _expand(states, records, at, is_end)
        packets = states["out"][0, : states["filled"][0]].view(np.uint8).copy().view(PACKET)
        yield Batch(data, packets, 0 if len(packets) else int(states["now"][0]))


def _payloads(records: Records) -> Bytes:
    """What segments hold, and then each look-up's question and answer."""
    opaque = np.array(list(_OPAQUE), np.uint8)
    if records.dtype != LOOKUP:
        return opaque
    messages = np.stack([records["message"]] * 2, axis=1)
    messages[:, FORWARD, 2:8] &= np.array([0x7F, 0xF0, 0xFF, 0xFF, 0, 0], np.uint8)  # no response, code or answers
    return np.concatenate([opaque, messages.ravel()])


@kernel
def _expand(states: Records, records: Records, at: int, is_end: bool) -> tuple[int, bool]:
    state = states[0]
    state.filled = 0
    while state.filled + 8 <= _BATCH_PACKETS:
        is_due = is_end or (at < len(records) and item(state.due, 0).time <= item(records, at).start)
        # When too many flows are open, the one that is due next goes early.
        if state.count and (is_due or state.count == MAX_OPEN):
            _go_on(state, is_due)
        elif at < len(records):
            first = state.filled
            _begin(state, item(records, at))
            for side in range(state.filled - first if item(records, at).has_message else 0):
                packet = item(state.out, first + side)
                packet.payload = _OPAQUE_BYTES + (2 * at + side) * MESSAGE_BYTES
                packet.captured = min(packet.size, MESSAGE_BYTES)
            at += 1
        else:
            return at, True
    return at, False


@step
def _begin(state: Record, record: Record) -> None:
    state.now = record.start
    if not record.packets[FORWARD] and not record.packets[BACKWARD]:
        return
    if state.count == state.issued:
        item(state.due, state.count).slot = state.issued
        state.issued += 1
    slot = item(state.due, state.count).slot
    flow = item(state.open, slot)
    flow.record = record
    record = flow.record
    if not answers.complete(state.answerers, record):
        return
    state.flows += 1
    flow.sent[FORWARD] = flow.sent[BACKWARD] = state.flows * 7919
    flow.done = flow.flags = flow.closing = flow.period = 0
    flow.side = FORWARD if record.packets[FORWARD] else BACKWARD
    is_unsolicited = _open_connection(state, flow) if record.protocol == TCP else _open_exchange(state, flow)
    others = max(wide(item(record.packets, flow.side)) - 1, 0)
    repeats = others if is_unsolicited else min(others, record.duration // _SIGN_GAP, _MOST_SIGNS)
    if flow.flags == ACK and not is_unsolicited:
        repeats = max(repeats, min(record.duration // _LONGEST_SILENCE, MOST_REPEATS))
    flow.gap, flow.repeats = record.duration // max(repeats, 1), min(repeats, MOST_REPEATS)
    flow.are_attempts = flow.flags == SYN and repeats > _MOST_RETRIES and flow.gap < _RETRY_GAP
    if repeats >= 2 * MOST_REPEATS:
        _add_bursts(state, flow, repeats)
    if flow.repeats or flow.closing:
        time, at = _next_time(flow), state.count
        state.count += 1
        while at and item(state.due, (at - 1) // 2).time > time:
            state.due[at] = item(state.due, (at - 1) // 2)
            at = (at - 1) // 2
        item(state.due, at).time, item(state.due, at).slot = time, slot


@inlined
def _add_bursts(state: Record, flow: Record, repeats: int) -> None:
    """Spread further bursts up to the flow's end, so that a flood lasts as long as it did."""
    wanted = min(repeats // MOST_REPEATS - 1, flow.record.duration // _SIGN_GAP + 1)
    granted = min(wanted, _SPARE_BURSTS // 4, _SPARE_BURSTS + state.flows // _RECORDS_A_BURST - state.bursts)
    state.bursts += granted
    flow.period = (flow.record.duration - MOST_REPEATS * flow.gap) // wanted
    flow.repeats += granted * MOST_REPEATS


@step
def _open_exchange(state: Record, flow: Record) -> bool:
    """Returns whether all its packets are to be repeated."""
    record = flow.record
    for side in (FORWARD, BACKWARD):
        if item(record.packets, side):
            _send_all(state, flow, side, 0, wide(item(record.size, side)))
    asked, answered = wide(record.packets[FORWARD]), wide(record.packets[BACKWARD])
    if answered > asked * _ONE_SIDED:
        flow.side = BACKWARD
    return bool(is_icmp(record) or max(asked, answered) > min(asked, answered) * _ONE_SIDED)


@step
def _open_connection(state: Record, flow: Record) -> bool:
    """Returns whether it never became a conversation, so that all its packets are to be repeated."""
    record = flow.record
    ours, theirs = wide(record.flags[FORWARD]), wide(record.flags[BACKWARD])
    first = wide(item(record.flags, flow.side))
    if not _talks(record, wide(flow.side)):
        flow.flags = first & ~RST if first & SYN and item(record.packets, flow.side) > 1 else first
        _send(state, flow, wide(flow.side), wide(flow.flags), 0)
        if flow.side == FORWARD and record.packets[BACKWARD]:
            _send(state, flow, BACKWARD, ACK | (SYN if theirs & SYN else theirs & RST), 0)
            if theirs & SYN and ours & RST:
                _send(state, flow, FORWARD, RST, 0)
        return not theirs & PSH
    if ours & SYN:
        _send(state, flow, FORWARD, SYN, 0)
    if theirs & SYN:
        _send(state, flow, BACKWARD, SYN | ACK, 0)
    for side in (FORWARD, BACKWARD):
        if item(record.packets, side) and item(record.flags, side) & PSH:
            _send_all(state, flow, side, ACK, max(wide(item(record.size, side)), _OPAQUE_BYTES))
            if _is_successful_login(record):
                item(state.out, state.filled - 1).captured = 0
        elif item(record.packets, side):
            _send(state, flow, side, ACK, 0)
    flow.flags, flow.closer = ACK, FORWARD if ours & (FIN | RST) else BACKWARD
    if (ours | theirs) & (FIN | RST):
        flow.closing = ACK | (FIN if item(record.flags, flow.closer) & FIN else RST)
    return False


@inlined
def _talks(record: Record, side: int) -> bool:
    """Whether a side went on from a handshake, or was in the middle of a conversation."""
    flags, is_alone = wide(item(record.flags, side)), not item(record.packets, 1 - side)
    if not flags & ACK or (is_alone and item(record.packets, side) == 1):
        return False
    if flags & SYN:  # a server that only repeats its SYN-ACK shows the same flags as one that goes on
        return bool(side == FORWARD or flags & (PSH | FIN))
    is_turned_away = item(record.flags, 1 - side) & (RST | PSH | FIN | SYN) == RST
    return bool(flags & PSH or not (is_turned_away or flags & (RST | FIN) == RST))


@inlined
def _is_successful_login(record: Record) -> bool:
    """The tracker takes a short session with a login service for a guess, unless it is shown no content."""
    carried = wide(record.packets[0]) * wide(record.size[0]) + wide(record.packets[1]) * wide(record.size[1])
    is_login = wide(record.dst_port) in (21, 22, 23, 2323)
    return bool(is_login and carried > _LONGEST_LOGIN and record.duration <= _LOGIN_TIME + SECOND)


@inlined
def _next_time(flow: Record) -> int:
    if flow.done == flow.repeats:
        return wide(flow.record.start + flow.record.duration)
    return wide(flow.record.start + flow.done // MOST_REPEATS * flow.period + (flow.done % MOST_REPEATS + 1) * flow.gap)


@step
def _go_on(state: Record, is_due: bool) -> None:
    """Send the next packet of the flow at the top of the heap."""
    slot = item(state.due, 0).slot
    flow = item(state.open, slot)
    if is_due:
        state.now = item(state.due, 0).time
    if flow.done < flow.repeats:
        flow.done += 1
        is_tcp = flow.record.protocol == TCP
        if flow.flags == ACK and flow.gap >= _SIGN_GAP:  # one direction alone must show progress to be believed
            flow.sent[1 - flow.side] += 1
        if flow.are_attempts:  # the tracker tells connections apart by their ports
            flow.record.src_port = 1024 + (wide(flow.record.src_port) + 7919) % 64499
        _send(state, flow, wide(flow.side), wide(flow.flags), 0 if is_tcp else wide(item(flow.record.size, flow.side)))
    else:
        _send(state, flow, wide(flow.closer), wide(flow.closing), 0)
        flow.closing = 0
    time = _next_time(flow)
    if flow.done == flow.repeats and not flow.closing:
        state.count -= 1
        last = item(state.due, state.count)
        time, slot, last.slot = last.time, last.slot, slot
    at = 0
    while 2 * at + 1 < state.count:
        child = 2 * at + 1
        if child + 1 < state.count and item(state.due, child + 1).time < item(state.due, child).time:
            child += 1
        if item(state.due, child).time >= time:
            break
        state.due[at] = item(state.due, child)
        at = child
    item(state.due, at).time, item(state.due, at).slot = time, slot


@inlined
def _send_all(state: Record, flow: Record, side: int, flags: int, size: int) -> None:
    """A packet of a side's usual size. Its length stands for all that the side sent."""
    _send(state, flow, side, flags, size)
    total = wide(item(flow.record.bytes, side)) or size
    item(state.out, state.filled - 1).length = min(total + _HEADERS, 0xFFFFFFFF)


@step
def _send(state: Record, flow: Record, side: int, flags: int, size: int) -> None:
    record, packet = flow.record, item(state.out, state.filled)
    state.filled += 1
    state.packets += 1
    packet.time, packet.digest = state.now, state.packets  # so that none is taken for a mirror port's copy
    copy_address(packet.src, record.dst if side else record.src)
    copy_address(packet.dst, record.src if side else record.dst)
    packet.vlan, packet.protocol, packet.flags = record.vlan, record.protocol, flags
    packet.size, packet.length = size, size + _HEADERS
    packet.captured = _OPAQUE_BYTES if size and record.protocol == TCP else 0
    packet.src_port = record.dst_port if side else record.src_port
    packet.dst_port = record.src_port if side else record.dst_port
    packet.type = packet.code = packet.payload = 0
    if is_icmp(record):
        packet.type, packet.src_port, packet.dst_port = record.src_port, 0, 0
        if side:
            packet.type = 0 if record.src_port == 8 else record.src_port + 1
    packet.seq, packet.ack = item(flow.sent, side) - (flags & SYN != 0), item(flow.sent, 1 - side)
    flow.sent[side] += size
    # A log does not give the subnets, so a broadcast is told by its usual last byte.
    is_broadcast = record.protocol == UDP and is_ipv4(packet.dst) and packet.dst.low & 255 == 255
    packet.marks = GROUP if is_group(packet.dst) or (is_broadcast and not record.packets[BACKWARD]) else 0
