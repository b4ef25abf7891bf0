"""A device's running counts in one role, and the evidence that names its counterpart."""

import numpy as np
from numpy.typing import NDArray

from wardwatch.bits import Record, item, keyed, wide
from wardwatch.jit import LINE, inlined, prefetch, step
from wardwatch.packets import are_neighbours, copy_address, same_address
from wardwatch.traffic import table
from wardwatch.traffic.features import COLUMNS, COUNTS, FADE_SECONDS, LOAD, SCALES, SENDER, TRAILS
from wardwatch.traffic.tracking import peers, scales
from wardwatch.traffic.tracking.state import REVIEW_SECONDS, TRAIL, WINDOW

NEVER = 1 << 30
VARIED_PEER, VARIED_SERVICE, VARIED_FLOW = 1, 2, 4

_NEXT_DEVICES = 3
_BUSY_BYTES = WINDOW.itemsize - (TRAILS - 2) * TRAIL.itemsize  # with the trails of scans and floods
_STEP_BITS = 9
_STEPS = 1 << _STEP_BITS
_FADE: NDArray[np.float32] = np.exp(-np.arange(_STEPS)[:, None] / FADE_SECONDS).astype(np.float32).ravel()
_LONG_FADE: NDArray[np.float32] = np.exp(-np.arange(_STEPS)[:, None] * _STEPS / FADE_SECONDS).astype(np.float32).ravel()
TRAIL_OF = np.array([column.trail for column in COLUMNS[:COUNTS]])
_ZERO, _ONE = np.float32(0), np.float32(1)


@inlined
def fade(age: int, scale: int) -> np.float32:
    """What is left of a count of one after `age` seconds."""
    long = min(age >> _STEP_BITS, _STEPS - 1)
    return np.float32(item(_FADE, (age & _STEPS - 1) * SCALES + scale) * item(_LONG_FADE, long * SCALES + scale))


@inlined
def _faded(age: int, amount: np.float32, plus: np.float32) -> tuple[np.float32, ...]:
    return (
        fade(age, 0) * amount + plus,
        fade(age, 1) * amount + plus,
        fade(age, 2) * amount + plus,
        fade(age, 3) * amount + plus,
    )


@inlined
def window_of(state: Record, host: Record, role: int) -> Record:
    """The window of this host's device, brought up to the current second."""
    window = item(state.windows, item(host.windows, role))
    if window.device == host.device and window.role == role:
        table.spare(state.window_table, item(host.windows, role))
    else:
        _find(state, host, role)
        window = item(state.windows, item(host.windows, role))
    if window.last != state.clock.now:
        _wake(state, host, wide(item(host.windows, role)))
    return window


@step
def _find(state: Record, host: Record, role: int) -> None:
    key = _key(state, host.device, role)
    slot = table.find(state.window_table, key)
    if slot == table.NO_SLOT:
        slot = table.add(state.window_table, key, state.clock.now)
        _clear(item(state.windows, slot), host, role, state.clock.now)
        # In a flood of forged sources, the next devices are about to need windows too.
        table.expect(state.window_table, _key(state, host.device + _NEXT_DEVICES, role))
        expect(item(state.windows, table.spare_slot(state.window_table, _NEXT_DEVICES)))
    host.windows[role] = slot


@inlined
def expect(window: Record) -> None:
    """Hint that a new flow will soon be counted here."""
    for offset in range(0, _BUSY_BYTES, LINE):
        prefetch(window, offset)


@inlined
def _key(state: Record, device: int, role: int) -> int:
    return keyed(state.secret, device, role) | 1


@step
def _wake(state: Record, host: Record, slot: int) -> None:
    now, window = state.clock.now, item(state.windows, slot)
    if host.born == 0:
        table.guard(state.window_table, slot)
    age = now - window.last
    scales.multiply_block(window.counts, 0, _faded(age, _ONE, _ZERO))
    window.last, window.lag = now, min(window.lag + age, NEVER)
    window.evidence, window.is_local = 0, host.own
    if now - window.reviewed >= REVIEW_SECONDS:
        copy_address(window.address, host.address)
    if not window.listed:
        window.listed = True
        state.active[state.active_count] = slot
        state.active_count += 1


@inlined
def _clear(window: Record, host: Record, role: int, now: int) -> None:
    window.since = window.reviewed = now
    window.device, window.role, window.vlan = host.device, role, host.vlan
    window.last = window.content = window.probed_port = window.port_votes = window.web_run = window.explanation = 0
    window.held = window.starved = window.held_for = 0
    window.probed[0].high = window.probed[1].high = -1
    for kind in range(TRAILS):
        item(window.trails, kind).seen = item(window.trails, kind).latest_peer = 0


@inlined
def caught_up(window: Record) -> Record:
    """Only packets and bytes fade each second. The others do when they are next needed."""
    if window.lag:
        _catch_up(window)
    return window


@step
def _catch_up(window: Record) -> None:
    factors = _faded(wide(window.lag), _ONE, _ZERO)
    for first in range(scales.BLOCK, COUNTS, scales.BLOCK):
        scales.multiply_block(window.counts, first, factors)
    window.lag = 0


@inlined
def count(window: Record, column: int, amount: float = 1.0) -> None:
    value = np.float32(amount)
    scales.add((window if column < scales.BLOCK else caught_up(window)).counts, column, (value, value, value, value))


@inlined
def count_both(sender: Record, receiver: Record, column: int, amount: float = 1.0) -> None:
    count(sender, column, amount)
    count(receiver, column, amount)


@step
def count_again(window: Record, column: int, age: int) -> None:
    """Restore to one a thing that was counted `age` seconds ago. A count fed only so is one of distinct things."""
    scales.add(caught_up(window).counts, column, _faded(age, -_ONE, _ONE))


@step
def take_back(window: Record, column: int, age: int, amount: float) -> None:
    """Remove what is left of an amount that was counted `age` seconds ago."""
    scales.add(caught_up(window).counts, column, _faded(age, -np.float32(amount), _ZERO))


@step
def note(state: Record, window: Record, kind: int, packet: Record, is_answer: bool, weight: float) -> None:
    """Record evidence of a kind, and vote on whom it concerns.

    The counterpart is the majority's by Boyer and Moore's vote, held first among subnets and then among hosts, so that
    a sweep is not pinned on a bystander elsewhere. With `is_answer`, the packet goes to the suspect.
    """
    trail = item(window.trails, kind)
    parties = trail.parties
    src, dst = (packet.dst, packet.src) if is_answer else (packet.src, packet.dst)
    src_port, dst_port = (packet.dst_port, packet.src_port) if is_answer else (packet.src_port, packet.dst_port)
    if window.role == SENDER and kind != LOAD and weight > 0:  # every device publishes, and would fill the ring
        peers.add(state, trail, dst, 0, packet.time, weight)
    if window.evidence >> kind & 1:
        peer, leader = (dst, parties.dst) if window.role == SENDER else (src, parties.src)
        parties.weight += weight
        parties.first, parties.last = min(parties.first, packet.time), max(parties.last, packet.time)
        if dst_port != parties.dst_port or packet.protocol != parties.protocol:
            parties.varied |= VARIED_SERVICE | VARIED_FLOW
        elif src_port != parties.src_port:
            parties.varied |= VARIED_FLOW
        # An address's owner and its borrower are two senders.
        is_alike = window.role == SENDER or parties.origin == item(state.origins, is_answer)
        if not _overturns(trail, peer, leader, weight, is_alike):
            return
    else:
        window.evidence |= 1 << kind
        parties.first = parties.last = packet.time
        parties.weight = trail.subnet_votes = trail.host_votes = weight
        parties.varied = 0
    copy_address(parties.src, src)
    copy_address(parties.dst, dst)
    parties.src_mac = packet.dst_mac if is_answer else packet.src_mac
    parties.origin = item(state.origins, is_answer)
    parties.src_port, parties.dst_port, parties.protocol = src_port, dst_port, packet.protocol


@inlined
def _overturns(trail: Record, peer: Record, leader: Record, weight: float, is_alike: bool) -> bool:
    near, same = are_neighbours(peer, leader), same_address(peer, leader) and is_alike
    trail.subnet_votes += weight if near else -weight
    trail.host_votes += weight if same else -weight if near else 0.0
    if not same:
        trail.parties.varied |= VARIED_PEER | VARIED_FLOW
    if trail.subnet_votes >= 0 and trail.host_votes >= 0:
        return False
    trail.subnet_votes = abs(trail.subnet_votes)
    trail.host_votes = abs(trail.host_votes) if near else trail.subnet_votes
    return True


@inlined
def withdraw(window: Record, kind: int, weight: float) -> None:
    """Take back evidence that was noted in this second."""
    item(window.trails, kind).parties.weight -= weight


@step
def forget(window: Record, kind: int) -> None:
    """All its evidence of one kind has turned out to have an innocent cause."""
    for column in range(COUNTS):
        if item(TRAIL_OF, column) == kind:
            window.counts[column] = 0
    item(window.trails, kind).latest_peer = 0
    window.evidence &= ~(1 << kind)
