"""Cutting a recognised TCP connection into messages, across any segment boundaries."""

from wardwatch.bits import Bytes, Record, item, u8, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import TCP
from wardwatch.protocols.messages import LONGEST_MESSAGE
from wardwatch.traffic import table
from wardwatch.traffic.tracking import messages
from wardwatch.traffic.tracking.sessions import REASSEMBLED


@inlined
def read(
    state: Record, conversation: Record, packet: Record, data: Bytes, size: int, missed: int, direction: int
) -> None:
    """Follow a segment of `size` new bytes, of which `data` was captured, after `missed` that the capture lacks."""
    match = messages.NO_MATCH
    if not conversation.state & REASSEMBLED:
        match = messages.recognise(state, TCP, wide(conversation.port), wide(conversation.port), data)
    if match != messages.NO_MATCH or conversation.state & REASSEMBLED:
        _read(state, conversation, packet, data, size, missed, direction, match)


@step
def _read(
    state: Record, conversation: Record, packet: Record, data: Bytes, size: int, missed: int, direction: int, match: int
) -> None:
    slot = table.find(state.reassembly_table, packet.flow_key)
    if match != messages.NO_MATCH:
        conversation.state |= REASSEMBLED
        slot = table.add(state.reassembly_table, packet.flow_key, state.clock.now) if slot == table.NO_SLOT else slot
        item(state.reassemblies, slot).match = match
        for side in item(state.reassemblies, slot).sides:
            side.have = side.length = 0
            side.is_damaged = False
    elif slot == table.NO_SLOT:  # it was evicted, and may be recognised anew
        conversation.state &= ~REASSEMBLED
        return
    table.spare(state.reassembly_table, slot)
    reassembly = item(state.reassemblies, slot)
    match, side = wide(reassembly.match), item(reassembly.sides, direction)
    host, framing = item(state.hosts, item(conversation.hosts, direction)), item(state.matches, match)
    _miss(side, missed)
    for at in range(len(data)):
        if side.have < LONGEST_MESSAGE:
            side.start[side.have] = u8(data, at)
        side.have += 1
        if side.have == framing.length_bytes:
            side.length = _length(side)
        if side.have == side.length if framing.length_bytes else u8(data, at) == framing.terminator:
            if not side.is_damaged:
                messages.add(state, match, packet, host, side.start[: min(wide(side.have), LONGEST_MESSAGE)])
            side.have = side.length = 0
            side.is_damaged = False
    _miss(side, size - len(data))


@inlined
def _length(side: Record) -> int:
    length = 0
    for at in range(side.have):
        length = length << 8 | u8(side.start, at)
    return wide(side.have) + length


@inlined
def _miss(side: Record, size: int) -> None:
    """Where a gap hides the end of a message, the next segment is taken to start one, as most do."""
    if size > 0:
        side.is_damaged = side.have + size < side.length
        side.have, side.length = (side.have + size, side.length) if side.is_damaged else (0, 0)
