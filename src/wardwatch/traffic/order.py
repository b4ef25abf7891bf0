"""Putting packets in time order: mending stray timestamps, and merging captures."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wardwatch.bits import Records, item
from wardwatch.errors import InputError
from wardwatch.jit import kernel
from wardwatch.packets import PACKET, SECOND, Batch
from wardwatch.traffic.source import tick

MAX_OVERLAPPING = 500
_JUMP = 60 * SECOND
_NO_TIME = -1


def steadied(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Give a packet whose time lies far outside both its neighbours' the time of the one before it.

    One wrong timestamp would otherwise expire every flow and empty every window.
    """
    before = _NO_TIME
    waiting = None
    for batch in batches:
        times = batch.packets["time"]
        if waiting:
            before = _mend(waiting.packets, before, times[0] if len(times) else batch.until)
            yield waiting
            waiting = None
        if not len(times):
            yield batch
            continue
        before = _mend(batch.packets[:-1], before, times[-1])
        if before != _NO_TIME and abs(times[-1] - before) <= _JUMP:
            before = int(times[-1])
            yield batch
        else:  # only the next packet or tick can tell a jump from a stray
            waiting = batch._replace(packets=batch.packets[-1:])
            if len(times) > 1:
                yield Batch(batch.data, batch.packets[:-1])
    if waiting:
        yield waiting


@kernel
def _mend(packets: Records, before: int, after: int) -> int:
    for i in range(len(packets)):
        packet = item(packets, i)
        following = item(packets, i + 1).time if i + 1 < len(packets) else after
        if before == _NO_TIME:
            if packet.time > following + _JUMP:
                packet.time = following
        elif not min(before, following) - _JUMP <= packet.time <= max(before, following) + _JUMP:
            packet.time = before
        before = packet.time
    return before


@dataclass
class _Lane:
    """One capture's unmerged packets. They sort by the latest time so far, which keeps the capture's own order."""

    number: int
    batches: Iterator[Batch]
    batch: Batch
    keys: NDArray[np.int64]
    reach: int = 0  # none of its later batches sorts before this time

    def advance(self, after: int) -> bool:
        batch = next(self.batches, None)
        if batch:
            self.batch, self.keys = batch, np.maximum.accumulate(np.maximum(batch.packets["time"], after))
            self.reach = int(self.keys.max(initial=max(after, batch.until)))
        return batch is not None

    def take(self, until: int, inclusive: bool) -> tuple[Batch, NDArray[np.int64]]:
        count = np.searchsorted(self.keys, until, "right" if inclusive else "left")
        taken = Batch(self.batch.data, self.batch.packets[:count]), self.keys[:count]
        self.batch, self.keys = self.batch._replace(packets=self.batch.packets[count:]), self.keys[count:]
        return taken


def merged(captures: Iterable[tuple[int, Iterator[Batch]]]) -> Iterator[Batch]:
    """Merge captures, each given with its first time. One is opened only when the others have reached that time."""
    waiting = deque(enumerate(sorted(captures, key=lambda capture: capture[0])))
    lanes: list[_Lane] = []
    while lanes or waiting:
        first = min(lanes, key=lambda lane: (lane.reach, lane.number), default=None)
        if first is None or (waiting and waiting[0][1][0] < first.reach):
            number, (_, batches) = waiting.popleft()
            lane = _Lane(number, batches, tick(0), np.empty(0, np.int64))
            if lane.advance(0):
                lanes.append(lane)
            if len(lanes) > MAX_OVERLAPPING:
                raise InputError(f"more than the limit of {MAX_OVERLAPPING} captures overlap in time; merge some first")
            continue
        until = first.reach
        # Equal times go in the captures' order, wherever their batches end.
        parts = [lane.take(until, inclusive=lane.number <= first.number) for lane in lanes]
        if parts := [part for part in parts if len(part[1])]:
            yield _interleaved(parts)
        if first.batch.until:
            yield tick(first.batch.until)
        if not first.advance(until):
            lanes = [lane for lane in lanes if lane is not first]


def _interleaved(parts: list[tuple[Batch, NDArray[np.int64]]]) -> Batch:
    if len(parts) == 1:
        return parts[0][0]
    spans, filled = [], 0
    for (data, packets, _), _ in parts:
        start, end = packets["payload"][0], packets["payload"][-1] + packets["captured"][-1]
        spans.append(data[start:end])
        packets["payload"] += filled - start
        filled += end - start
    # As plain bytes NumPy moves whole records, not one field at a time.
    records = np.concatenate([batch.packets.view(f"V{PACKET.itemsize}") for batch, _ in parts])
    order = np.argsort(np.concatenate([keys for _, keys in parts]), kind="stable")
    return Batch(np.concatenate(spans), records[order].view(PACKET))
