"""Cutting a recognised TCP connection into messages, across any segment boundaries.

A message's start is handed over as soon as it is there, and the rest is passed over. Only a start that spans segments
needs a buffer. Those are used in turn, so one that waits for very long is lost.
"""

from wardwatch.bits import Bytes, Record, item, u8, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import TCP
from wardwatch.traffic.tracking import messages
from wardwatch.traffic.tracking.sessions import LOST, OPENED, REASSEMBLED
from wardwatch.traffic.tracking.state import BUFFERS


@inlined
def read(
    state: Record, conversation: Record, packet: Record, data: Bytes, size: int, missed: int, direction: int
) -> None:
    """Follow a segment of `size` new bytes, of which `data` was captured, after `missed` that the capture lacks."""
    if not conversation.state & REASSEMBLED:
        is_first = not (conversation.totals[0] or conversation.totals[1]) and conversation.state & OPENED != 0
        match = messages.recognise(state, TCP, wide(conversation.port), wide(conversation.port), data, is_first)
        if match == messages.NO_MATCH:
            return
        conversation.state |= REASSEMBLED | LOST | LOST << 1
        conversation.match, conversation.left = match, item(state.matches, match).most
        for side in conversation.sides:
            side.skip = side.have = 0
    _read(state, conversation, packet, data, size, missed, direction)


@step
def _read(
    state: Record, conversation: Record, packet: Record, data: Bytes, size: int, missed: int, direction: int
) -> None:
    match, side = item(state.matches, conversation.match), item(conversation.sides, direction)
    if not match.length_bytes and match.terminator < 0:
        _hand_over(state, conversation, packet, direction, data, size)
        return
    if missed or not _has_buffer(state, conversation, direction):
        miss(state, conversation, packet, direction, missed)
    at = min(wide(side.skip), len(data))
    side.skip -= at
    while at < len(data) and conversation.state & REASSEMBLED:
        if match.length_bytes:
            at += _cut_by_length(state, conversation, packet, direction, data[at:])
        else:
            at += _cut_at_terminator(state, conversation, packet, direction, data[at:])
    if size > len(data):
        miss(state, conversation, packet, direction, size - len(data))


@inlined
def _owner(conversation: Record, direction: int) -> int:
    return messages.flow_id(conversation) + direction


@inlined
def _has_buffer(state: Record, conversation: Record, direction: int) -> bool:
    """Or needs none."""
    side = item(conversation.sides, direction)
    return bool(not side.have or _buffer(state, side).owner == _owner(conversation, direction))


@step
def _keep(state: Record, conversation: Record, direction: int, data: Bytes, wanted: int) -> int:
    """Add to a side's buffer, until that holds the `wanted` bytes. Returns how many were taken."""
    side = item(conversation.sides, direction)
    if not side.have:
        state.buffer_serial += 1
        side.buffer = state.buffer_serial % BUFFERS
        _buffer(state, side).owner = _owner(conversation, direction)
    taken, rest = max(min(len(data), wanted - side.have), 0), _buffer(state, side).start[side.have :]
    for at in range(taken):
        rest[at] = item(data, at)
    side.have += taken
    return taken


@inlined
def _buffer(state: Record, side: Record) -> Record:
    return item(state.buffers, side.buffer)


@inlined
def _header_size(match: Record) -> int:
    return max(wide(match.length_at + match.length_bytes), wide(match.offset + match.opening_size))


@step
def _length(state: Record, conversation: Record, direction: int, start: Bytes) -> int:
    """Of the message that has this whole header, or 0 if it is none."""
    match, length = item(state.matches, conversation.match), 0
    is_known = not conversation.state & LOST << direction
    for other in state.matches[: 0 if is_known else state.match_count]:
        is_known |= other.protocol == match.protocol and other.transport == TCP and messages.opens(other, start)
    for turn in range(match.length_bytes):
        length = length << 8 | u8(
            start, match.length_at + (match.length_bytes - 1 - turn if match.is_little_endian else turn)
        )
    length += match.uncounted
    return min(length, (1 << 31) - 1) if is_known and length >= match.length_at + match.length_bytes else 0


@inlined
def _cut_by_length(state: Record, conversation: Record, packet: Record, direction: int, data: Bytes) -> int:
    """Returns how many bytes were used."""
    match, side, used = item(state.matches, conversation.match), item(conversation.sides, direction), 0
    header = (
        _header_size(match) if conversation.state & LOST << direction else wide(match.length_at + match.length_bytes)
    )
    if side.have or len(data) < header:
        used = _keep(state, conversation, direction, data, header)
        if side.have < header:
            return used
    if side.have:
        length = _length(state, conversation, direction, _buffer(state, side).start[: side.have])
    else:
        length = _length(state, conversation, direction, data)
    if length < max(wide(side.have), 1):
        conversation.state |= LOST << direction
        side.have = 0
        return len(data)
    conversation.state &= ~(LOST << direction)
    wanted = min(length, wide(match.longest))
    if side.have or len(data) < wanted:
        used += _keep(state, conversation, direction, data[used:], wanted)
        if side.have < wanted:
            return used
        _hand_over(state, conversation, packet, direction, _buffer(state, side).start[: side.have], length)
        length, side.have = length - side.have + used, 0
    else:
        _hand_over(state, conversation, packet, direction, data[:wanted], length)
    side.skip = max(length - len(data), 0)
    return length


@inlined
def _cut_at_terminator(state: Record, conversation: Record, packet: Record, direction: int, data: Bytes) -> int:
    match, side, end = item(state.matches, conversation.match), item(conversation.sides, direction), 0
    while end < len(data) and u8(data, end) != match.terminator:
        end += 1
    _keep(state, conversation, direction, data[: end + 1], wide(match.longest))
    if end < len(data):
        _hand_over(state, conversation, packet, direction, _buffer(state, side).start[: side.have], wide(side.have))
        side.have = 0
    return end + 1


@step
def miss(state: Record, conversation: Record, packet: Record, direction: int, size: int) -> None:
    """Where a gap hides the end of a message, the next segment may start one, as most do."""
    match, side = item(state.matches, conversation.match), item(conversation.sides, direction)
    if not _has_buffer(state, conversation, direction):
        size = max(size, 1)
    elif match.length_bytes and side.have >= _header_size(match):
        length = _length(state, conversation, direction, _buffer(state, side).start[: side.have])
        if length > side.have:
            _hand_over(state, conversation, packet, direction, _buffer(state, side).start[: side.have], length)
            side.skip = length - side.have
    side.have = 0
    if size > side.skip:
        conversation.state |= LOST << direction
    side.skip = max(side.skip - size, 0)


@step
def _hand_over(state: Record, conversation: Record, packet: Record, direction: int, start: Bytes, length: int) -> None:
    messages.add_of_flow(state, wide(conversation.match), conversation, packet, direction, start, length)
    if conversation.left == 1:
        conversation.state &= ~REASSEMBLED
    conversation.left -= conversation.left > 0
