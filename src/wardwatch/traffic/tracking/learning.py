"""Learning what hosts do for others. A role is kept with a device's MAC or, behind a router, with its address."""

from wardwatch import roles as r
from wardwatch.bits import Bytes, Record, Records, item, u8, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import UDP, are_neighbours, is_ipv4
from wardwatch.protocols.session import DICOM, MQTT, SMB
from wardwatch.traffic import features as f
from wardwatch.traffic import table
from wardwatch.traffic.identify import address_key
from wardwatch.traffic.tracking import devices
from wardwatch.traffic.tracking.state import CERTAIN
from wardwatch.traffic.tracking.windows import forget, window_of

DHCP_PORT = 67
_VRRP, _ROUTING = 112, (88, 89, 103)  # EIGRP, OSPF and PIM
_REDUNDANCY_PORTS = (1985, 2029, 3222)  # HSRP, also for IPv6, and GLBP
_EXPLAIN_PROBES = r.ROUTER | r.FAILOVER | r.DHCP_SERVER | r.POLLER
_SUSPECT_SECONDS = 1800
_LEAST_SUBNET_CHANGES = 3
_LINK_LOCAL = 169 << 8 | 254
_LEAST_POLLS, _DEAD_POLL_WEIGHT, _POLL_SECONDS = 24, 3, 900


@step
def keeper(state: Record, host: Record) -> Record:
    """The record that holds the roles of this host's device."""
    is_on_link = host.own and not host.is_link
    slot = devices.known_link(state, host.mac, host.vlan, host.link) if is_on_link else table.NO_SLOT
    return host if slot == table.NO_SLOT else item(state.hosts, slot)


@inlined
def roles_of(state: Record, host: Record) -> int:
    return wide(host.roles | keeper(state, host).roles)


@step
def learn(state: Record, host: Record, role: int) -> None:
    device = keeper(state, host)
    if not device.roles & role:
        device.roles |= role
        slot = table.find(state.host_table, address_key(state.secret, device.address, device.vlan))
        if slot != table.NO_SLOT:
            item(state.hosts, slot).told = 0  # so that the inventory hears of it soon
        if role & _EXPLAIN_PROBES:  # it may have been asking for addresses long before it showed why
            window = window_of(state, device, f.SENDER)
            forget(window, f.PROBES)
            window.explanation = CERTAIN


@inlined
def restore(state: Record, known: Records) -> None:
    for one in known:
        if one.mac:
            slot = devices.find_link(state, one.mac, one.vlan, 0)
        else:
            slot = devices.address_slot(
                state, address_key(state.secret, one.address, one.vlan), one.address, one.vlan, 0
            )
        item(state.hosts, slot).roles |= one.roles


@inlined
def is_virtual(mac: int) -> bool:
    """Whether it is one that routers share: by VRRP, HSRP in its versions, or GLBP."""
    return bool(
        mac >> 8 in (0x00005E0001, 0x00005E0002, 0x00000C07AC)
        or mac >> 12 in (0x00000C9FF, 0x000573A00)
        or mac >> 24 == 0x0007B4
    )


@step
def read_announcement(state: Record, host: Record, packet: Record) -> None:
    """Routers and failover groups tell each other of themselves."""
    if packet.protocol == _VRRP or (packet.protocol == UDP and wide(packet.dst_port) in _REDUNDANCY_PORTS):
        learn(state, host, r.FAILOVER)
    elif wide(packet.protocol) in _ROUTING:
        learn(state, host, r.ROUTER)


@inlined
def read_dhcp(state: Record, host: Record, packet: Record, payload: Bytes) -> None:
    state.leasing = state.clock.now
    if packet.src_port == DHCP_PORT and len(payload) and u8(payload, 0) == 2:
        learn(state, host, r.DHCP_SERVER)


@step
def read_next_hop(state: Record, packet: Record, hint: int) -> None:
    """A host has sent a packet for an address that is not on the link to this MAC. A forger may have drawn it there."""
    slot = devices.known_link(state, packet.dst_mac, packet.vlan, hint)
    link = item(state.hosts, max(slot, 0))
    if slot != table.NO_SLOT and not link.roles & r.ROUTER and state.clock.now - link.pushed > _SUSPECT_SECONDS:
        has_own = link.binding == devices.BOUND and is_ipv4(packet.dst) and not are_neighbours(link.address, packet.dst)
        if link.routes or has_own:
            learn(state, link, r.ROUTER)


@step
def read_asking_address(state: Record, link: Record, packet: Record, is_new: bool) -> None:
    """A gateway to several subnets asks for each one's hosts from an address in it, turn and turn about."""
    source, target, before = packet.src.low & 0xFFFFFFFF, packet.dst.low & 0xFFFFFFFF, wide(link.subnet)
    if source >> 16 != _LINK_LOCAL:
        if before and source >> 8 != before >> 8:
            fits = not is_new and target ^ source < target ^ before
            link.subnet_changes = min(link.subnet_changes + 1, _LEAST_SUBNET_CHANGES) if fits else 0
            if link.subnet_changes == _LEAST_SUBNET_CHANGES:
                learn(state, link, r.ROUTER)
        link.subnet = source


@step
def read_poll(state: Record, host: Record, is_dead: bool) -> None:
    """It has come back to one more host for the second time, as no search does."""
    device, now = keeper(state, host), state.clock.now
    polls = wide(device.polls) if now - device.polled <= _POLL_SECONDS else 0
    device.polls, device.polled = min(polls + (_DEAD_POLL_WEIGHT if is_dead else 1), _LEAST_POLLS), now
    if device.polls == _LEAST_POLLS:
        learn(state, host, r.POLLER)
        if is_dead:
            window_of(state, host, f.SENDER).explanation = CERTAIN


@inlined
def read_service(state: Record, server: Record, protocol: int, port: int, application: int) -> None:
    """It has served a client."""
    role = r.BROKER if application == MQTT else r.PACS if application == DICOM else 0
    role |= r.FILE_SERVER if application == SMB else 0
    role |= r.RESOLVER if port == 53 and protocol == UDP else r.DOMAIN_CONTROLLER if port == 88 else 0
    if role:
        learn(state, server, role)
