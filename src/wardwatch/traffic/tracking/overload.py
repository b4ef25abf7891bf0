"""Keeping the tables for real hosts during a flood of forged addresses or MACs.

While very many strangers flood a host, a packet that would only make one more is counted at its victim and forgotten.
"""

import math

from wardwatch.bits import Record, item, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import ACK, DUPLICATE, NEW_MAC, RST, SYN, TCP, UDP, is_icmp
from wardwatch.traffic import features as f
from wardwatch.traffic import flows, table
from wardwatch.traffic.tracking import devices, messages
from wardwatch.traffic.tracking.state import OWN
from wardwatch.traffic.tracking.windows import caught_up, count, note, window_of

_SIEGE_SECONDS = 5
_LEAST_STRANGERS, _LEAST_PACKETS = 1000, 3000  # in about 100 s
_MOST_VOTES, _FIRM_VOTES = 64, 8
MANY_MACS, _TOO_MANY_MACS, MAC_SECONDS = 1000, 10_000, 600
_DHCP_SERVERS = (67, 547)


@inlined
def is_besieged(state: Record, host: Record) -> bool:
    return bool(state.clock.now - host.besieged <= _SIEGE_SECONDS)


@inlined
def is_shedding(state: Record) -> bool:
    return bool(state.clock.now - max(state.besieged, state.mac_flooded) <= _SIEGE_SECONDS)


@step
def note_stranger(state: Record, target: Record, receiver: Record, packet: Record) -> None:
    """An unknown host's packet has gone unanswered."""
    if packet.dst_port == receiver.probed_port:
        receiver.port_votes = min(receiver.port_votes + 1, _MOST_VOTES)
    elif receiver.port_votes:
        receiver.port_votes -= 1
    else:
        receiver.probed_port = packet.dst_port
    counts = caught_up(receiver).counts
    if item(counts, f.UNFAMILIAR + f.HUNDRED) > _LEAST_PACKETS and (
        is_besieged(state, target) or item(counts, f.UNKNOWN_PEERS + f.HUNDRED) > _LEAST_STRANGERS
    ):
        target.besieged = state.besieged = state.clock.now


@step
def sheds(state: Record, packet: Record) -> bool:
    """Whether a packet of no known flow has been dealt with here."""
    source, target = table.find(state.host_table, packet.src_key), table.find(state.host_table, packet.dst_key)
    is_beset = target != table.NO_SLOT and is_besieged(state, item(state.hosts, target))
    is_new_mac = source == table.NO_SLOT and packet.src_mac != 0 and (is_beset or target == table.NO_SLOT)
    if is_new_mac and devices.known_link(state, packet.src_mac, packet.vlan, 0) == table.NO_SLOT:
        if _new_macs(state, packet.vlan).count <= _TOO_MANY_MACS:
            return False  # forged addresses share a MAC, and a real host on the link has its own
        _count_new(state, item(state.hosts, 0), packet)
        if not is_beset:
            return True
    if is_beset and _is_stranger(state, source):
        receiver = window_of(state, item(state.hosts, target), f.RECEIVER)
        if packet.dst_port != receiver.probed_port and receiver.port_votes >= _FIRM_VOTES:
            return False
        table.spare(state.host_table, target)
        if not packet.marks & DUPLICATE:
            _count(state, item(state.hosts, target), receiver, packet)
        return True
    is_from_victim = source != table.NO_SLOT and is_besieged(state, item(state.hosts, source))
    return is_from_victim and _is_stranger(state, target) and is_reply(packet)


@inlined
def _is_stranger(state: Record, slot: int) -> bool:
    return bool(slot == table.NO_SLOT or (item(state.hosts, slot).born != 0 and not item(state.hosts, slot).own))


@inlined
def is_reply(packet: Record) -> bool:
    """Whether it is what a host sends back to a probe."""
    if packet.protocol == TCP:
        return bool(packet.flags & RST or packet.flags & (SYN | ACK) == SYN | ACK)
    is_error = is_icmp(packet) and wide(packet.type) in (1, 3)
    return is_error or not flows.is_from_opener(packet)


@inlined
def _count(state: Record, target: Record, receiver: Record, packet: Record) -> None:
    for column in (f.PACKETS, f.FLOWS, f.PEERS, f.SERVICES, f.UNKNOWN_PEERS, f.UNSOLICITED, f.UNFAMILIAR, f.DOUBTFUL):
        count(receiver, column)
    count(receiver, f.BYTES, packet.length)
    count(receiver, f.UNSOLICITED_BYTES, packet.size)
    if packet.protocol == TCP:
        count(receiver, f.HALF_OPEN if packet.flags & (SYN | ACK) == SYN else f.STRAY_TCP)
    else:
        count(receiver, f.LONE_DATAGRAMS)
        count(receiver, f.ECHOES, is_icmp(packet))
    state.origins[0] = OWN
    note(state, receiver, f.LOAD, packet, False, 2.0)
    note_stranger(state, target, receiver, packet)


@step
def _new_macs(state: Record, vlan: int) -> Record:
    macs = item(state.new_macs, vlan & 0xFFF)
    if macs.now != state.clock.now:
        macs.count *= math.exp((macs.now - state.clock.now) / MAC_SECONDS)
        macs.now = state.clock.now
    return macs


@inlined
def count_mac(state: Record, host: Record, link: Record, packet: Record) -> None:
    """Made-up DHCP clients are an attack of their own."""
    if not link.is_counted and not (packet.protocol == UDP and wide(packet.dst_port) in _DHCP_SERVERS):
        link.is_counted = True
        if not link.is_proved:
            _count_new(state, host, packet)


@step
def _count_new(state: Record, host: Record, packet: Record) -> None:
    macs = _new_macs(state, packet.vlan)
    macs.count += 1
    if macs.count > MANY_MACS:
        state.mac_flooded = state.clock.now
        nothing = state.message_bytes[:0]
        match = messages.recognise(state, NEW_MAC, 0, 0, nothing, True)
        if match != messages.NO_MATCH:
            messages.add(state, match, packet, host, nothing)


@step
def prove(state: Record, link: Record) -> None:
    """The MAC has answered a question or held a conversation, as a forged one does not."""
    if link.is_link and not link.is_proved:
        link.is_proved = True
        macs = _new_macs(state, link.vlan)
        macs.count = max(macs.count - link.is_counted, 0.0)
