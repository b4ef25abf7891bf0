"""The MACs that IP packets come from and go to: owners, routers, and forgers that carry what they have drawn."""

from wardwatch.bits import Record, item, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import DUPLICATE, GROUP, are_neighbours, is_group, is_ipv4, is_unspecified
from wardwatch.traffic import features as f
from wardwatch.traffic import table
from wardwatch.traffic.tracking import devices
from wardwatch.traffic.tracking.claims import GONE_SECONDS, hands_over, is_directed, note_forger
from wardwatch.traffic.tracking.devices import LIKELY, UNBOUND
from wardwatch.traffic.tracking.windows import count, window_of


@inlined
def read_source(state: Record, host: Record, target: Record, packet: Record) -> Record:
    """Follow the MAC that an IP packet came from. Returns the host to charge with the packet."""
    if packet.src_mac == 0:
        return host
    slot = devices.link_slot(state, packet.src_mac, packet.vlan, host.link)
    link = item(state.hosts, slot)
    if host.mac == packet.src_mac and (host.own or link.seeking == 0):
        host.link, host.used = slot, state.clock.now
        link.used = link.used if host.binding != UNBOUND else state.clock.now
    elif is_unspecified(packet.src):
        link.seeking = state.clock.now if is_ipv4(packet.src) else link.seeking
        return link
    else:
        _changed_source(state, host, target, link, packet)
    is_routed = is_directed(packet) and target.binding <= LIKELY and not are_neighbours(packet.src, packet.dst)
    if host.mac == packet.src_mac:
        host.next_hop = packet.dst_mac
        if is_routed and host.gateway != packet.dst_mac:
            _changed_gateway(state, host, packet, target.link)
    return host


@step
def _changed_gateway(state: Record, host: Record, packet: Record, hint: int) -> None:
    slot = wide(hint)
    if not devices.is_link_of(item(state.hosts, slot), packet.dst_mac, packet.vlan):
        slot = table.find(state.host_table, devices.link_key(state, packet.dst_mac, packet.vlan))
    if host.gateway and slot != table.NO_SLOT:
        link = item(state.hosts, slot)
        link.draws = True
        if host.pusher == link.mac and state.clock.now - host.pushed <= GONE_SECONDS:
            _count_carried(state, link, packet, f.DIVERTED, packet.src, host.claimed)
    host.gateway = packet.dst_mac


@step
def _changed_source(state: Record, host: Record, target: Record, link: Record, packet: Record) -> None:
    now = state.clock.now
    is_direct = packet.ttl in (64, 128, 255) or (packet.marks & GROUP != 0 and packet.ttl <= 4)
    has_pushed = now - link.pushed <= GONE_SECONDS
    if now - link.seeking > devices.LEASE_SECONDS:
        link.seeking = 0
    if host.mac != 0 and host.mac != link.mac:
        if host.next_hop == link.mac:  # the host sent to this MAC, which has passed the packet on
            if not link.routes and target.mac == packet.dst_mac and are_neighbours(packet.src, packet.dst):
                _count_carried(state, link, packet, f.RELAYED, packet.dst, packet.src)
            return
        if packet.marks & DUPLICATE or (
            host.binding != UNBOUND
            and not (is_direct and not has_pushed and hands_over(state, host, link, LIKELY, False))
        ):
            return
    elif host.mac == 0 and not is_direct:
        link.routes = True
    devices.bind(state, host, link, LIKELY if is_direct and not has_pushed and not is_group(packet.src) else UNBOUND)


@step
def _count_carried(state: Record, link: Record, packet: Record, column: int, victim: Record, claimed: Record) -> None:
    sender = window_of(state, link, f.SENDER)
    count(sender, column)
    note_forger(state, sender, link, packet, victim, claimed, 2.0)
