"""The tracker: batches of packets in, batches of rows out."""

import mmap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.bits import Bytes, Record, Records, item
from wardwatch.jit import inlined, kernel, step
from wardwatch.packets import (
    ARP,
    DUPLICATE,
    ICMPV6,
    NEIGHBOUR_ADVERTISEMENT,
    NEIGHBOUR_SOLICITATION,
    PACKET,
    SECOND,
    Batch,
)
from wardwatch.traffic import flows
from wardwatch.traffic.features import WIDTH
from wardwatch.traffic.tracking import (
    claims,
    contacts,
    conversations,
    devices,
    observations,
    prefetching,
    rows,
    service_uses,
)
from wardwatch.traffic.tracking.state import (
    MAX_CONTACTS,
    MAX_FLOWS,
    MAX_HOSTS,
    MAX_USES,
    MAX_WINDOWS,
    OBSERVATION,
    STATE,
)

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
    candidates: Records  # whom each row's evidence concerns, kind by kind
    now: int  # no later row has an earlier `now`
    second: int = 0  # the same moment, in seconds since 1970
    observations: Records = np.empty(0, OBSERVATION)  # for the inventory, in time order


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
        for name, (slots, review_seconds) in (
            _TABLES | {"use": (MAX_USES, 3600)}
        ).items():  # a lost service use is told anew
            one = self._state[f"{name}_table"]
            one["capacity"], one["review_seconds"] = 1 << (slots - 1).bit_length(), review_seconds
            one["withheld"] = one["capacity"] - slots

    def skip_below(self, ceilings: NDArray[np.float32]) -> None:
        """From now on give only hourly samples, and the rows that exceed their (TRAILS, roles, WIDTH) `ceilings`."""
        self._state["ceilings"], self._state["is_filtering"] = ceilings.ravel(), True

    def rows(self, batches: Iterable[Batch], gather: int = 0) -> Iterator[Rows]:
        """Rows come when there is no room for more, and after each batch or else after each `gather` packets."""
        for batch in batches:
            yield from self._feed(batch, gather, is_end=False)
            if not gather:
                yield self._drained()
        yield from self._feed(Batch(np.empty(0, np.uint8), np.empty(0, PACKET)), gather, is_end=True)
        yield self._drained()

    @property
    def evictions(self) -> dict[str, int]:
        """How many entries each full table has had to give up."""
        return {f"{name}s": int(self._state[f"{name}_table"]["evictions"]) for name in _TABLES}

    @property
    def hosts(self) -> Records:
        """The addresses and MACs now remembered."""
        return np.asarray(self._state["hosts"][: self._state["host_table"]["issued"]])

    def _feed(self, batch: Batch, gather: int, is_end: bool) -> Iterator[Rows]:
        at, done = 0, False
        while not done:
            at, done = _track(self._states, batch.data, batch.packets, at, batch.until, gather, is_end)
            if not done:
                yield self._drained()

    def _drained(self) -> Rows:
        state = self._state
        keys, candidates, seen = (
            state[f"{name}s"][: state[f"{name}_count"]] for name in ("row", "candidate", "observation")
        )
        state["row_count"] = state["candidate_count"] = state["observation_count"] = state["gathered"] = 0
        second, now = state["clock"].item()
        return Rows(state["values"][: len(keys) * WIDTH].reshape(-1, WIDTH), keys, candidates, now, second, seen)


@kernel
def _track(
    states: Records, data: Bytes, packets: Records, at: int, until: int, gather: int, is_end: bool
) -> tuple[int, bool]:
    """Follow packets from `at` on, and then the tick, until they are done or the output is full."""
    state = states[0]
    first, end = at, min(len(packets), at + gather - state.gathered) if gather else len(packets)
    while at < end and observations.has_room(state):
        packet = item(packets, at)
        if flows.starts_new_second(state.clock, packet.time) and not _turn(state, packet.time):
            break
        prefetching.look_ahead(state, data, packets, at)
        if not _is_lookup(packet):
            conversations.read_packet(state, data, packet)
        elif not packet.marks & DUPLICATE:
            claims.read_lookup(state, data, packet)
        at += 1
    state.gathered += at - first
    done = at == len(packets) and (not is_end or (rows.emit(state) and observations.sweep(state)))
    if done and state.clock.now and until // SECOND > state.clock.second:
        done = _turn(state, until)
    return at, done


@step
def _turn(state: Record, time: int) -> bool:
    """End the current second and begin that of `time`, unless the output is full."""
    if not rows.emit(state):
        return False
    flows.advance(state.clock, time)
    conversations.expire(state)
    devices.forget_idle(state)
    contacts.forget_idle(state)
    service_uses.forget_idle(state)
    return True


@inlined
def _is_lookup(packet: Record) -> bool:
    if packet.protocol == ICMPV6:
        return bool(NEIGHBOUR_SOLICITATION <= packet.type <= NEIGHBOUR_ADVERTISEMENT and packet.captured >= 16)
    return bool(packet.protocol == ARP)
