"""The tracker: batches of packets in, batches of rows out."""

import mmap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.jit import inlined, kernel, step
from wardwatch.traffic import flows, table
from wardwatch.traffic.bits import Bytes, Record, Records, item
from wardwatch.traffic.features import WIDTH
from wardwatch.traffic.packets import (
    ARP,
    DUPLICATE,
    ICMPV6,
    NEIGHBOUR_ADVERTISEMENT,
    NEIGHBOUR_SOLICITATION,
    PACKET,
    SECOND,
    Batch,
)
from wardwatch.traffic.tracking import claims, contacts, conversations, devices, rows, sightings, ties
from wardwatch.traffic.tracking.state import MAX_CONTACTS, MAX_FLOWS, MAX_HOSTS, MAX_TIES, MAX_WINDOWS, SIGHTING, STATE

_LOOK_AHEAD = 8
_TABLES = {
    "flow": (MAX_FLOWS, flows.REVIEW_SECONDS),
    "host": (MAX_HOSTS, 6 * 3600),
    "window": (MAX_WINDOWS, 6 * 3600),
    "contact": (MAX_CONTACTS, 3600),
}


class Rows(NamedTuple):
    """Rows in time order. The arrays are reused for the next batch: copy what is to be kept."""

    values: NDArray[np.float32]  # (rows, WIDTH)
    keys: Records  # each row's second, device and role
    leads: Records  # whom each row's evidence concerns, family by family
    now: int  # no later row has an earlier `now`
    second: int = 0  # the same moment, in seconds since 1970
    sightings: Records = np.empty(0, SIGHTING)  # for the inventory, in time order


class Tracker:
    """Follows one stream of packets. `secret` must be the one that the packets' keys were made with."""

    def __init__(self, secret: np.void, is_hurried: bool = True) -> None:
        """Huge pages make a file quicker to read. A sensor that stays running is some 35 MB smaller without them."""
        memory = mmap.mmap(-1, STATE.itemsize, access=mmap.ACCESS_COPY)
        if is_hurried:
            with suppress(AttributeError, OSError):  # a system without them
                memory.madvise(mmap.MADV_HUGEPAGE)
        self._states = np.frombuffer(memory, STATE)
        self._state = self._states[0]
        self._state["secret"] = secret
        for name, (slots, review_seconds) in (_TABLES | {"tie": (MAX_TIES, 3600)}).items():  # a lost tie is told anew
            one = self._state[f"{name}_table"]
            one["capacity"], one["review_seconds"] = 1 << (slots - 1).bit_length(), review_seconds
            one["withheld"] = one["capacity"] - slots

    def rows(self, batches: Iterable[Batch]) -> Iterator[Rows]:
        for batch in batches:
            yield from self._feed(batch, is_end=False)
        yield from self._feed(Batch(np.empty(0, np.uint8), np.empty(0, PACKET)), is_end=True)

    @property
    def evictions(self) -> dict[str, int]:
        """How many entries each full table has had to give up."""
        return {f"{name}s": int(self._state[f"{name}_table"]["evictions"]) for name in _TABLES}

    @property
    def hosts(self) -> Records:
        """The addresses and MACs now remembered."""
        return np.asarray(self._state["hosts"][: self._state["host_table"]["issued"]])

    def _feed(self, batch: Batch, is_end: bool) -> Iterator[Rows]:
        state, at, done = self._state, 0, False
        while not done:
            at, done, count, leads, now = _track(self._states, batch.data, batch.packets, at, batch.until, is_end)
            values = state["values"][: count * WIDTH].reshape(count, WIDTH)
            second, seen = int(state["clock"]["second"]), state["sightings"][: state["sighting_count"]]
            yield Rows(values, state["rows"][:count], state["leads"][:leads], now, second, seen)


@kernel
def _track(
    states: Records, data: Bytes, packets: Records, at: int, until: int, is_end: bool
) -> tuple[int, bool, int, int, int]:
    """Follow packets from `at` on, and then the tick, until they are done or the output is full."""
    state = states[0]
    state.row_count = state.lead_count = state.sighting_count = 0
    while at < len(packets) and sightings.has_room(state):
        packet = item(packets, at)
        if flows.starts_new_second(state.clock, packet.time) and not _turn(state, packet.time):
            break
        if at + _LOOK_AHEAD < len(packets):
            table.expect(state.flow_table, item(packets, at + _LOOK_AHEAD).flow_key)
        if not _is_lookup(packet):
            conversations.read_packet(state, data, packet)
        elif not packet.marks & DUPLICATE:
            claims.read_lookup(state, data, packet)
        at += 1
    done = at == len(packets) and (not is_end or (rows.emit(state) and sightings.sweep(state)))
    if done and state.clock.now and until // SECOND > state.clock.second:
        done = _turn(state, until)
    return at, done, state.row_count, state.lead_count, state.clock.now


@step
def _turn(state: Record, time: int) -> bool:
    """End the current second and begin that of `time`, unless the output is full."""
    if not rows.emit(state):
        return False
    flows.advance(state.clock, time)
    conversations.expire(state)
    devices.forget_idle(state)
    contacts.forget_idle(state)
    ties.forget_idle(state)
    return True


@inlined
def _is_lookup(packet: Record) -> bool:
    if packet.protocol == ICMPV6:
        return bool(NEIGHBOUR_SOLICITATION <= packet.type <= NEIGHBOUR_ADVERTISEMENT and packet.captured >= 16)
    return bool(packet.protocol == ARP)
