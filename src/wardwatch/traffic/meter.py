"""The flow meter: batches of packets in, finished two-way flows out."""

from collections.abc import Iterable, Iterator

import numpy as np

from wardwatch.bits import Record, Records, item, layout, wide
from wardwatch.jit import LINE, inlined, kernel, prefetch, step
from wardwatch.packets import ACK, ADDRESS, FIN, PACKET, PSH, RST, SECOND, SYN, Batch, copy_address, is_icmp
from wardwatch.traffic import flows, table
from wardwatch.traffic.identify import request_type

MAX_OPEN_FLOWS = table.MAX_SLOTS
_FLOWS_AT_ONCE = 16384
_STRIDE = 6
"""Packets, or turns of the queue, from asking for a record to needing it."""

ENDINGS = ("idle", "reopened", "evicted", "end_of_capture")
_IDLE, _REOPENED, _EVICTED, _END_OF_CAPTURE = range(len(ENDINGS))
FLAGS = ("syn", "fin", "rst", "psh", "ack")

_SPREAD = layout(
    mean=np.float64,
    squares=np.float64,  # the sum of squared distances from the mean
    least=np.float64,
    greatest=np.float64,
)
_SIDE = layout(
    packets=np.int64,
    bytes=np.int64,
    **dict.fromkeys(FLAGS, np.int64),
    last=np.int64,
    size=_SPREAD,
    gap=_SPREAD,  # in seconds
)
METERED = layout(
    flow=flows.FLOW,
    first=np.int64,  # nanoseconds since 1970
    src=ADDRESS,  # the side that opened the flow
    dst=ADDRESS,
    vlan=np.int32,
    protocol=np.uint16,
    src_port=np.uint16,
    dst_port=np.uint16,
    type=np.uint8,  # for ICMP, the opener's
    code=np.uint8,
    ending=np.uint8,
    sides=(_SIDE, 2),  # forward, then backward
)
_METERED_BYTES = METERED.itemsize
_STATE = layout(
    open=(METERED, MAX_OPEN_FLOWS),
    finished=(METERED, _FLOWS_AT_ONCE),
    blank=(METERED, 1),
    table=table.TABLE,
    clock=flows.CLOCK,
    count=np.int64,  # of `finished`
)


class Meter:
    """Follows one stream of packets. Each array of flows is reused for the next: copy what is to be kept."""

    def __init__(self, capacity: int = MAX_OPEN_FLOWS) -> None:
        if not 0 < capacity <= MAX_OPEN_FLOWS or capacity.bit_count() != 1:
            raise ValueError(f"the capacity must be a power of two up to {MAX_OPEN_FLOWS:,}, not {capacity:,}")
        self.finished = 0
        """How many flows have been given so far."""
        self._states = np.zeros(1, _STATE)
        self._states["table"]["capacity"] = capacity
        self._states["table"]["review_seconds"] = flows.REVIEW_SECONDS

    @property
    def evictions(self) -> int:
        """How many flows were finished early because the table was full."""
        return int(self._states["table"]["evictions"][0])

    def flows(self, batches: Iterable[Batch]) -> Iterator[Records]:
        for batch in batches:
            yield from self.feed(batch)
        yield from self.finish()

    def feed(self, batch: Batch) -> Iterator[Records]:
        """Count a batch, and give the flows that have finished meanwhile."""
        return self._run(batch.packets, is_end=False)

    def finish(self) -> Iterator[Records]:
        """Give the flows that are still open."""
        return self._run(np.empty(0, PACKET), is_end=True)

    def _run(self, packets: Records, is_end: bool) -> Iterator[Records]:
        at, count = 0, _FLOWS_AT_ONCE
        while count == _FLOWS_AT_ONCE:
            at, count = _meter(self._states, packets, at, is_end)
            self.finished += count
            if count:
                yield self._states["finished"][0, :count]


@kernel
def _meter(states: Records, packets: Records, at: int, is_end: bool) -> tuple[int, int]:
    """Count packets from `at` on, until they are done or the output is full. Each turn finishes at most one flow."""
    state = states[0]
    state.count = 0
    while state.count < _FLOWS_AT_ONCE:
        if table.is_due(state.table, state.clock.now + (flows.REVIEW_SECONDS if is_end else 0)):
            _review(state, is_end)
        elif at == len(packets):
            break
        elif flows.starts_new_second(state.clock, item(packets, at).time):
            flows.advance(state.clock, item(packets, at).time)
        else:
            _look_ahead(state, packets, at)
            _count(state, item(packets, at))
            at += 1
    return at, state.count


@inlined
def _look_ahead(state: Record, packets: Records, at: int) -> None:
    """Load into the processor's cache what later packets will need: themselves, then the index, then their flows."""
    if at + 3 * _STRIDE < len(packets):
        prefetch(item(packets, at + 3 * _STRIDE), 0)
        prefetch(item(packets, at + 3 * _STRIDE), LINE)
        table.expect(state.table, item(packets, at + 2 * _STRIDE).flow_key)
        slot = table.guess(state.table, item(packets, at + _STRIDE).flow_key)
        if slot == table.NO_SLOT:
            slot = table.upcoming(state.table, _STRIDE)
        prefetch(item(state.table.slots, slot), 0)
        _load(item(state.open, slot))


@inlined
def _load(metered: Record) -> None:
    for offset in range(0, _METERED_BYTES + LINE - 1, LINE):
        prefetch(metered, offset)


@inlined
def _review(state: Record, is_end: bool) -> None:
    _load(item(state.open, table.upcoming(state.table, _STRIDE)))
    slot = table.pop(state.table)
    if is_end or flows.is_idle(item(state.open, slot).flow, state.clock.now):
        _finish(state, slot, _END_OF_CAPTURE)
        table.release(state.table, slot)
    else:
        table.requeue(state.table, slot, state.clock.now)


@step
def _finish(state: Record, slot: int, ending: int) -> None:
    """Hand a flow over and clear its record. An idle flow had ended already, whatever has brought it here."""
    metered = item(state.open, slot)
    metered.ending = _IDLE if flows.is_idle(metered.flow, state.clock.now) else ending
    state.finished[state.count] = metered
    state.count += 1
    state.open[slot] = state.blank[0]


@inlined
def _count(state: Record, packet: Record) -> None:
    now = state.clock.now
    slot = table.find(state.table, packet.flow_key)
    if slot == table.NO_SLOT:
        slot = table.add(state.table, packet.flow_key, now)
    else:
        table.holds(state.table, slot, packet.flow_key)
    metered = item(state.open, slot)
    is_same = metered.flow.key == packet.flow_key
    if not is_same or flows.is_replaced_by(metered.flow, packet, now):
        if metered.flow.key:
            _finish(state, slot, _REOPENED if is_same else _EVICTED)
        _begin(metered, packet)
    metered.first = min(metered.first, packet.time)

    side = item(metered.sides, flows.follow(metered.flow, packet, now))
    if side.packets:
        _observe(side.gap, side.packets, max(packet.time - side.last, 0) / SECOND)
    side.last = max(side.last, packet.time)
    side.packets += 1
    side.bytes += wide(packet.length)
    _observe(side.size, side.packets, float(packet.length))
    side.syn += packet.flags & SYN != 0
    side.fin += packet.flags & FIN != 0
    side.rst += packet.flags & RST != 0
    side.psh += packet.flags & PSH != 0
    side.ack += packet.flags & ACK != 0


@inlined
def _begin(metered: Record, packet: Record) -> None:
    flows.begin(metered.flow, packet)
    forward = flows.is_from_opener(packet)
    copy_address(metered.src, packet.src if forward else packet.dst)
    copy_address(metered.dst, packet.dst if forward else packet.src)
    metered.src_port = metered.flow.opener_port
    metered.dst_port = packet.dst_port if forward else packet.src_port
    metered.first, metered.vlan, metered.protocol = packet.time, packet.vlan, packet.protocol
    if is_icmp(packet):
        metered.type, metered.code = request_type(packet), packet.code


@inlined
def _observe(spread: Record, count: int, value: float) -> None:
    """Welford's update with the `count`th value, which loses no precision when values are large and alike."""
    distance = value - spread.mean
    spread.mean += distance / count
    spread.squares += distance * (value - spread.mean)
    spread.least = value if count == 1 else min(spread.least, value)
    spread.greatest = max(spread.greatest, value)
