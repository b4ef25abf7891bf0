"""Loading into the processor's cache what the next packets will need.

A packet's records form a chain: index, flow, hosts, windows. Each link is asked for some packets after the one before
it, by when that has arrived. Nothing here changes any state.
"""

from wardwatch.bits import Bytes, Record, Records, item, wide
from wardwatch.jit import LINE, inlined, prefetch
from wardwatch.traffic import features as f
from wardwatch.traffic import table
from wardwatch.traffic.tracking import contacts, sessions, windows

_STRIDE = 3
"""Packets from one link of the chain to the next."""


@inlined
def look_ahead(state: Record, data: Bytes, packets: Records, at: int) -> None:
    if at + 5 * _STRIDE >= len(packets):
        return
    _load(item(packets, at + 5 * _STRIDE))
    table.expect(state.flow_table, item(packets, at + 4 * _STRIDE).flow_key)
    _load_flow(state, data, item(packets, at + 3 * _STRIDE))
    _load_hosts(state, item(packets, at + 2 * _STRIDE))
    _load_windows(state, item(packets, at + _STRIDE))


@inlined
def _load_flow(state: Record, data: Bytes, packet: Record) -> None:
    prefetch(data, packet.payload)
    prefetch(data, packet.payload + min(wide(packet.captured), LINE))
    table.expect(state.host_table, packet.src_key)
    table.expect(state.host_table, packet.dst_key)
    slot = table.guess(state.flow_table, packet.flow_key)
    if slot == table.NO_SLOT:
        slot = table.spare_slot(state.flow_table, 3 * _STRIDE)
        for key in _contact_keys(state, packet):
            table.expect(state.contact_table, key)
    _load(item(state.conversations, slot))
    prefetch(item(state.conversations, slot), 2 * LINE)
    prefetch(item(state.flow_table.slots, slot), 0)


@inlined
def _load_hosts(state: Record, packet: Record) -> None:
    for key in (packet.src_key, packet.dst_key):
        slot = _likely(state.host_table, key)
        _load(item(state.hosts, slot))
        prefetch(item(state.host_table.slots, slot), 0)


@inlined
def _load_windows(state: Record, packet: Record) -> None:
    source = item(state.hosts, _likely(state.host_table, packet.src_key))
    target = item(state.hosts, _likely(state.host_table, packet.dst_key))
    sender = item(state.windows, item(source.windows, f.SENDER))
    receiver = item(state.windows, item(target.windows, f.RECEIVER))
    _load(item(state.hosts, source.link))
    prefetch(sender, 0)
    prefetch(receiver, 0)
    if table.guess(state.flow_table, packet.flow_key) == table.NO_SLOT:
        prefetch(source, 3 * LINE)
        prefetch(item(state.hosts, source.link), 3 * LINE)
        windows.expect(sender)
        windows.expect(receiver)
        for key in _contact_keys(state, packet):
            slot = _likely(state.contact_table, key)
            prefetch(item(state.contacts, slot), 0)
            prefetch(item(state.contact_table.slots, slot), 0)


@inlined
def _contact_keys(state: Record, packet: Record) -> tuple[int, int]:
    ends, service = (packet.src_key, packet.dst_key), sessions.service(packet.dst_port, packet.protocol)
    return contacts.key_of(state, ends[0], ends[1], contacts.HOST), contacts.key_of(state, ends[0], ends[1], service)


@inlined
def _likely(within: Record, key: int) -> int:
    return max(table.guess(within, key), 0)


@inlined
def _load(record: Record) -> None:
    prefetch(record, 0)
    prefetch(record, LINE)
