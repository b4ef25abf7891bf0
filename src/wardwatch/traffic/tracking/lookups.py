"""Following ARP and neighbour discovery: who looks for which address, and whether that is a search."""

from wardwatch import roles as r
from wardwatch.bits import Bytes, Record, be48, item, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import (
    ARP,
    ARP_REPLY,
    ARP_REQUEST,
    NEIGHBOUR_SOLICITATION,
    copy_address,
    is_unspecified,
    same_address,
)
from wardwatch.traffic import features as f
from wardwatch.traffic import table
from wardwatch.traffic.decode import read_ipv6
from wardwatch.traffic.identify import address_key
from wardwatch.traffic.tracking import (
    attempts,
    claims,
    contacts,
    devices,
    learning,
    messages,
    observations,
    overload,
    peers,
)
from wardwatch.traffic.tracking.claims import ANSWER_SECONDS, is_directed
from wardwatch.traffic.tracking.state import BORROWED, CERTAIN, OWN
from wardwatch.traffic.tracking.windows import NEVER, caught_up, count, count_again, forget, window_of

_PROBE_SECONDS = 2
_LEAST_ASKERS, _PROMPTED_SECONDS = 5, 60
_LONGEST_STEP, _STEP_SECONDS, _ROUND_SECONDS = 4, 30, 2000
_HURRIED = 30  # lookups in one second


@step
def read(state: Record, data: Bytes, original: Record) -> None:
    """Follow an ARP packet, or a neighbour solicitation or advertisement recast as one."""
    state.scratch = original
    packet = state.scratch
    mac = packet.src_mac
    if packet.protocol == ARP:
        mac = be48(data, packet.payload)
    else:
        packet.type = ARP_REQUEST if packet.type == NEIGHBOUR_SOLICITATION else ARP_REPLY
        read_ipv6(packet.dst if packet.type == ARP_REQUEST else packet.src, data, packet.payload)
        packet.src_key = address_key(state.secret, packet.src, packet.vlan)
        packet.dst_key = address_key(state.secret, packet.dst, packet.vlan)
    packet.src_mac = packet.src_mac or mac
    slot = devices.address_slot(state, packet.src_key, packet.src, packet.vlan, 0)
    host = link = item(state.hosts, slot)
    _report_probes(state, host, packet, data[:0])
    devices.hear(state, slot)
    if packet.src_mac:
        link = item(state.hosts, devices.link_slot(state, packet.src_mac, packet.vlan, host.link))
        overload.count_mac(state, host, link, packet)
    if not link.born:
        devices.settle(state, slot)

    state.origins[0] = state.origins[1] = OWN
    asked, unclaimed = packet.type == ARP_REPLY and _answers(state, packet), NEVER
    if is_unspecified(packet.src):
        link.seeking = state.clock.now if packet.protocol == ARP else link.seeking
    elif link.is_link:
        if asked:
            devices.know(state, slot)
            overload.prove(state, link)
        unclaimed = claims.read(state, host, link, packet, mac, asked)
        observations.hear(state, slot, host.mac == link.mac and (asked or link.born == 0))
    # A bridge passes on its guests' questions.
    asker = host if mac != packet.src_mac and host.mac == mac else link
    sender = window_of(state, asker, f.SENDER)
    count(sender, f.PACKETS)
    count(sender, f.BYTES, packet.length)
    if packet.type == ARP_REQUEST and not same_address(packet.src, packet.dst):
        if packet.protocol == ARP and mac == packet.src_mac and not is_unspecified(packet.src):
            learning.read_asking_address(state, link, packet, unclaimed == NEVER)
        if host.own and host.mac != mac:
            if claims.are_siblings(state, host.mac, mac):
                return
            state.origins[0] = BORROWED
        _look_up(state, host, asker, packet)


@inlined
def _report_probes(state: Record, host: Record, packet: Record, nothing: Bytes) -> None:
    """Of all lookups, only probes for a duplicate address and the claims that follow them become messages."""
    if is_unspecified(packet.src):
        state.probed[packet.dst.low & 0xFF] = state.clock.now
    elif state.clock.now - item(state.probed, packet.src.low & 0xFF) > _PROBE_SECONDS:
        return
    match = messages.recognise(state, ARP, 0, 0, nothing, True)
    if match != messages.NO_MATCH and (packet.type == ARP_REPLY or is_unspecified(packet.src)):
        messages.add(state, match, packet, host, nothing)


@inlined
def _look_up(state: Record, host: Record, asker: Record, packet: Record) -> None:
    slot, now = table.find(state.host_table, packet.dst_key), state.clock.now
    target, roles = item(state.hosts, max(slot, 0)), wide(host.roles | asker.roles)
    # A router asks for whatever address someone sent a packet to. That packet is the probe, and has been counted.
    is_expected = slot != table.NO_SLOT and (target.heard != 0 or now - target.addressed <= ANSWER_SECONDS)
    # An IPv6 host whose addresses are all said to be taken tries one after another, and is no scanner.
    is_search = not is_directed(packet) and (packet.protocol == ARP or not is_unspecified(packet.src))
    # Where only broadcasts are in view, a gateway shows by how many hosts ask for it.
    forwards = roles & (r.ROUTER | r.NAT | r.FAILOVER) or (host.askers == _LEAST_ASKERS and not host.addressed)
    if forwards and is_search and not is_expected and _goes_on_with_sweep(state, asker, packet):
        asker = host = item(state.hosts, asker.prober)
        copy_address(packet.src, host.address)
        packet.src_key, roles = address_key(state.secret, host.address, host.vlan), wide(host.roles)
    elif forwards or attempts.checks_leases(state, roles) or overload.is_besieged(state, host):
        is_search = False

    sender, marks = window_of(state, asker, f.SENDER), 0
    if is_search and is_expected and not asker.routes:  # no evidence, but a victim if this turns out to be a sweep
        peers.add(state, item(sender.trails, f.PROBES), packet.dst, 0, packet.time, 1.0)
    elif is_search and not is_expected:
        is_in_order = abs(packet.dst.low - item(sender.probed, 0).low) <= _LONGEST_STEP
        marks = contacts.host_marks(sender, packet.dst, False) | contacts.SILENT_SERVICE | contacts.DARK
        if roles & r.POLLER and not is_in_order and item(caught_up(sender).counts, f.SERVICES) < _HURRIED:
            marks = 0
    contact = contacts.contact_of(state, packet.src_key, packet.dst_key, contacts.LOOKUP)
    since = contacts.attempt(state, contact, sender, packet, marks)
    count_again(sender, f.PEERS, since)
    count_again(sender, f.SERVICES, since)
    if is_search and not is_expected and contacts.has_become_poll(contact, since):
        learning.read_poll(state, asker, True)
    elif since == NEVER and slot != table.NO_SLOT and not is_directed(packet):
        _count_asker(state, target, packet)


@inlined
def _goes_on_with_sweep(state: Record, router: Record, packet: Record) -> bool:
    """Whether a host behind the router is going through this subnet: in order, or quickly and to no purpose."""
    now, target = state.clock.now, packet.dst.low & 0xFFFFFFFF
    if packet.protocol != ARP or not router.probed or now - router.probed > _ROUND_SECONDS:
        return False
    prober = item(state.hosts, router.prober)
    if prober.mac != router.mac:
        return False
    if now - router.probed <= _STEP_SECONDS and 0 < target - wide(router.target) <= _LONGEST_STEP:
        router.probed, router.target = now, target
        return True
    # A poller's later rounds have to count for it as its first did.
    if (
        contacts.age_of(state, address_key(state.secret, prober.address, prober.vlan), packet.dst_key, contacts.LOOKUP)
        <= _ROUND_SECONDS
    ):
        return True
    is_busy = prober.new_targets == attempts.LEAST_STEPS and now - router.probed <= _PROBE_SECONDS
    return bool(is_busy and prober.steps < attempts.LEAST_STEPS and target >> 8 == router.target >> 8)


@step
def _count_asker(state: Record, target: Record, packet: Record) -> None:
    """A scanner's victims ask for it too, but only once it has asked for them."""
    is_prompted = contacts.age_of(state, packet.dst_key, packet.src_key, contacts.LOOKUP) <= _PROMPTED_SECONDS
    if target.askers < _LEAST_ASKERS and not is_prompted and not is_unspecified(packet.src):
        target.askers += 1
        if target.askers == _LEAST_ASKERS and target.heard and not target.addressed:
            window = window_of(state, target, f.SENDER)
            forget(window, f.PROBES)
            window.explanation = CERTAIN


@inlined
def _answers(state: Record, packet: Record) -> bool:
    lookup = contacts.slot_of(state, packet.dst_key, packet.src_key, contacts.LOOKUP)
    if contacts.age(state, item(state.contacts, lookup)) > ANSWER_SECONDS:
        return False
    slot = table.find(state.host_table, devices.link_key(state, packet.dst_mac, packet.vlan))
    if slot == table.NO_SLOT:
        slot = table.find(state.host_table, packet.dst_key)
    if slot != table.NO_SLOT and item(state.contacts, lookup).marks:
        contacts.succeed(state, lookup, window_of(state, item(state.hosts, slot), f.SENDER))
    return True
