"""Who claims which address, by ARP or neighbour discovery."""

from wardwatch.bits import Bytes, Record, be48, item
from wardwatch.jit import inlined, step
from wardwatch.packets import (
    ARP,
    ARP_REPLY,
    ARP_REQUEST,
    GROUP,
    NEIGHBOUR_SOLICITATION,
    are_neighbours,
    copy_address,
    is_group,
    is_ipv4,
    is_unspecified,
    same_address,
)
from wardwatch.traffic import features as f
from wardwatch.traffic import table
from wardwatch.traffic.decode import read_ipv6
from wardwatch.traffic.identify import address_key
from wardwatch.traffic.tracking import contacts, devices, messages, observations, peers
from wardwatch.traffic.tracking.devices import ASSERTED, BOUND, LIKELY, UNBOUND
from wardwatch.traffic.tracking.windows import count, count_again, note, window_of

_ANSWER_SECONDS = 5
_PROBE_SECONDS = 2
_MOST_TRIES = 6  # after which any stack gives up on a neighbour
_MOST_ANNOUNCEMENTS = 8  # of a new address or a failover
GONE_SECONDS = 300
_TAKEOVER_SECONDS = 60
_ABANDONED_SECONDS = 1800


@step
def read_lookup(state: Record, data: Bytes, original: Record) -> None:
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

    asked = packet.type == ARP_REPLY and _answers(state, packet)
    if is_unspecified(packet.src):
        link.seeking = state.clock.now if packet.protocol == ARP else link.seeking
    elif link.is_link:
        if asked:
            devices.know(state, slot)
        _claim(state, host, link, packet, mac, asked)
        observations.hear(state, slot, host.mac == link.mac and (asked or link.born == 0))
    sender = window_of(state, link, f.SENDER)
    count(sender, f.PACKETS)
    count(sender, f.BYTES, packet.length)
    if packet.type == ARP_REQUEST and not same_address(packet.src, packet.dst):
        _look_up(state, sender, packet, link.routes)


@inlined
def _report_probes(state: Record, host: Record, packet: Record, nothing: Bytes) -> None:
    """Of all lookups, only probes for a duplicate address and the claims that follow them become messages."""
    if is_unspecified(packet.src):
        state.probed[packet.dst.low & 0xFF] = state.clock.now
    elif state.clock.now - item(state.probed, packet.src.low & 0xFF) > _PROBE_SECONDS:
        return
    match = messages.recognise(state, ARP, 0, 0, nothing)
    if match != messages.NO_MATCH and (packet.type == ARP_REPLY or is_unspecified(packet.src)):
        messages.add(state, match, packet, host, nothing)


@inlined
def _look_up(state: Record, sender: Record, packet: Record, routes: bool) -> None:
    marks = 0
    slot = table.find(state.host_table, packet.dst_key)
    # A router asks for whatever address someone sent a packet to. That packet is the probe, and has been counted.
    is_expected = slot != table.NO_SLOT and (
        item(state.hosts, slot).heard != 0 or state.clock.now - item(state.hosts, slot).addressed <= _ANSWER_SECONDS
    )
    # An IPv6 host whose addresses are all said to be taken tries one after another, and is no scanner.
    is_search = not is_directed(packet) and (packet.protocol == ARP or not is_unspecified(packet.src))
    if is_search and is_expected and not routes:  # no evidence, but a victim if this turns out to be a sweep
        peers.add(state, item(sender.trails, f.PROBES), packet.dst, 0, packet.time, 1.0)
    elif is_search and not is_expected:
        marks = (
            contacts.host_marks(sender, packet.dst, False) | contacts.SILENT_SERVICE | (0 if routes else contacts.DARK)
        )
    contact = contacts.contact_of(state, packet.src_key, packet.dst_key, contacts.LOOKUP)
    since = contacts.attempt(state, contact, sender, packet, marks)
    count_again(sender, f.PEERS, since)
    count_again(sender, f.SERVICES, since)


@inlined
def is_directed(packet: Record) -> bool:
    """Sent to one MAC, which the sender therefore knew."""
    return bool(packet.dst_mac != 0 and not packet.marks & GROUP)


@inlined
def _answers(state: Record, packet: Record) -> bool:
    lookup = contacts.slot_of(state, packet.dst_key, packet.src_key, contacts.LOOKUP)
    if contacts.age(state, item(state.contacts, lookup)) > _ANSWER_SECONDS:
        return False
    slot = table.find(state.host_table, devices.link_key(state, packet.dst_mac, packet.vlan))
    if slot == table.NO_SLOT:
        slot = table.find(state.host_table, packet.dst_key)
    if slot != table.NO_SLOT and item(state.contacts, lookup).marks:
        contacts.succeed(state, lookup, window_of(state, item(state.hosts, slot), f.SENDER))
    return True


@step
def _claim(state: Record, host: Record, link: Record, packet: Record, mac: int, asked: bool) -> None:
    """The packet says that `host` is at `mac`. What is counted goes to `link`, which sent it."""
    to_all = packet.marks & GROUP != 0
    announces = same_address(packet.src, packet.dst) or is_group(packet.dst) or is_unspecified(packet.dst)
    binding = BOUND if asked or (packet.type == ARP_REQUEST and to_all and not announces) else ASSERTED
    pushes = binding == ASSERTED and packet.type == ARP_REPLY and not to_all
    holder = link if mac == link.mac else item(state.hosts, devices.link_slot(state, mac, packet.vlan, host.link))
    if asked and link.routes and host.mac != 0 and host.mac != mac:
        return  # proxy ARP, for a host that others answer for too
    usurps = host.mac != 0 and host.mac != mac and not hands_over(state, host, holder, binding, pushes)
    if not usurps:
        devices.bind(state, host, holder, binding)
        if pushes and link.routes and is_ipv4(packet.src) and not are_neighbours(packet.src, packet.dst):
            return  # proxy ARP for another subnet, on a mirror that does not show the question

    sender = window_of(state, link, f.SENDER)
    if is_ipv4(packet.src):
        count_again(sender, f.ADDRESSES, contacts.renew(state, link.mac, packet.src_key, contacts.CLAIM))
    is_own = host.own and host.mac == link.mac
    if is_own or not (usurps or binding == ASSERTED):
        return
    if to_all:
        streak = contacts.persist(state, link.mac, packet.src_key, contacts.ANNOUNCEMENT)
        has_another = is_ipv4(packet.src) and link.binding != UNBOUND and not same_address(link.address, packet.src)
        count(sender, f.ANNOUNCEMENTS, streak >= _MOST_ANNOUNCEMENTS and (usurps or has_another or link.draws))
    # A router that has announced a failover to everyone goes on to use the address, and to draw traffic.
    announcement = contacts.contact_of(state, link.mac, packet.src_key, contacts.ANNOUNCEMENT)
    is_covert = not to_all and (pushes or contacts.age(state, announcement) > GONE_SECONDS)
    if binding == ASSERTED and not to_all:
        _count_told(state, sender, link, packet, pushes, is_covert)
    slot = _owner_slot(state, host) if usurps else table.NO_SLOT
    if slot != table.NO_SLOT:
        owner = item(state.hosts, slot)
        count(sender, f.USURPED, is_covert)
        count(sender, f.FOUGHT, host.used > host.challenged or owner.used > host.challenged + 1)
        count(sender, f.OUTLIVED, is_covert and owner.heard > host.challenged + 1)
    if pushes or usurps:
        link.pushed = state.clock.now
    victim = packet.src if announces else packet.dst
    note_forger(state, sender, link, packet, victim, packet.src, 4.0 if usurps or pushes else 1.0)


@inlined
def _count_told(state: Record, sender: Record, link: Record, packet: Record, pushes: bool, is_covert: bool) -> None:
    """The claim went to one host that had not asked: as a reply, which `pushes`, or inside a request."""
    now = state.clock.now
    streak = contacts.persist(state, link.mac ^ packet.src_key, packet.dst_key, contacts.UNASKED)
    count(sender, f.RECLAIMS, streak >= (1 if pushes else _MOST_TRIES))
    if pushes:
        count(sender, f.PUSHED)
        link.pushes_several |= not (is_unspecified(link.claimed) or same_address(link.claimed, packet.src))
        copy_address(link.claimed, packet.src)
        count_again(sender, f.PUSHED_ADDRESSES, contacts.renew(state, link.mac, packet.src_key, contacts.PUSH))
    if is_covert and not link.routes:
        told = item(state.hosts, devices.address_slot(state, packet.dst_key, packet.dst, packet.vlan, 0))
        told.pusher, told.pushed = link.mac, now
        copy_address(told.claimed, packet.src)


@step
def note_forger(
    state: Record, sender: Record, link: Record, packet: Record, victim: Record, claimed: Record, weight: float
) -> None:
    """The forger goes by its MAC and its own address, never by the address in the packet."""
    trail = item(sender.trails, f.CLAIMS)
    parties = trail.parties
    if not sender.evidence >> f.CLAIMS & 1:
        note(state, sender, f.CLAIMS, packet, False, 0.0)
    peers.add(state, trail, victim, 0, packet.time, weight)
    parties.weight += weight
    parties.last = max(parties.last, packet.time)
    if weight > trail.host_votes:
        trail.host_votes = weight
        parties.src_mac = link.mac
        copy_address(parties.dst, victim)
        copy_address(sender.claimed, claimed)
        copy_address(parties.src, link.address)
        if link.binding == UNBOUND or same_address(link.address, claimed) or same_address(link.address, victim):
            parties.src.high = parties.src.low = 0


@inlined
def _owner_slot(state: Record, host: Record) -> int:
    return table.find(state.host_table, devices.link_key(state, host.mac, host.vlan))


@inlined
def _has_better_title(state: Record, host: Record, holder: Record, challenger: Record, pushes: bool) -> bool:
    """Against a MAC that has only asserted the address, and so may be a forger that was seen first."""
    if host.own or challenger.binding != UNBOUND:
        return False
    has_pushed = state.clock.now - holder.pushed <= GONE_SECONDS
    is_suspect = has_pushed and (not pushes or (holder.pushes_several and not challenger.pushes_several))
    return bool(holder.binding != UNBOUND or (challenger.routes and not holder.routes) or is_suspect)


@step
def hands_over(state: Record, host: Record, link: Record, binding: int, pushes: bool) -> bool:
    """Whether an address passes to another MAC, as it does when a device is replaced or a router fails over."""
    now, slot = state.clock.now, _owner_slot(state, host)
    if slot == table.NO_SLOT:
        return True
    owner = item(state.hosts, slot)
    is_firmer = host.binding == ASSERTED and (binding == BOUND or _has_better_title(state, host, owner, link, pushes))
    if is_firmer or (binding > LIKELY and link.mac == host.former):
        # The owner is back, or has at last been seen: the one that held the address meanwhile is the challenger.
        host.former, host.challenger, host.challenged = 0, host.mac, now - 1
        return True
    if host.challenger != link.mac:
        host.challenger, host.challenged = link.mac, now
    unused = now - host.used
    if (
        now - owner.heard > GONE_SECONDS
        or unused > _ABANDONED_SECONDS
        or (now - host.challenged >= _TAKEOVER_SECONDS and owner.heard <= host.challenged + 1)
        or (now - link.seeking <= devices.LEASE_SECONDS and unused > _ANSWER_SECONDS)
    ):
        host.former, host.challenger = host.mac, 0
        return True
    return False
