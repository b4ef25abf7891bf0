"""Connection attempts and unsolicited packets. Each is counted at once, and taken back if a conversation follows."""

from wardwatch.bits import Record, item, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import GROUP, HEADLESS, ICMP, RST, SYN, TCP, is_icmp
from wardwatch.traffic import features as f
from wardwatch.traffic.flows import FORWARD
from wardwatch.traffic.tracking import contacts, peers, sessions
from wardwatch.traffic.tracking.devices import BOUND
from wardwatch.traffic.tracking.sessions import FAMILIAR, WORKED
from wardwatch.traffic.tracking.windows import NEVER, count_again, count_both, note, take_back, window_of

_LARGEST_PROBE, _LARGEST_PORT_PROBE = 320, 32
_SWEEP_PAUSE = 60
_LEAST_FLOODER = 16  # unsolicited packets in a second
_TRACEROUTE_PORT = 33434


@step
def count_first(
    state: Record, conversation: Record, packet: Record, sender: Record, receiver: Record, direction: int
) -> None:
    count_both(sender, receiver, f.FLOWS)
    note(state, receiver, f.LOAD, packet, False, 1.0)
    is_probe = direction == FORWARD and _could_be_probe(packet)
    is_web = conversation.port == 80 or conversation.port == 443

    source = item(state.hosts, item(conversation.hosts, direction))
    host = contacts.contact_of(state, packet.src_key, packet.dst_key, contacts.HOST)
    marks = contacts.host_marks(sender, packet.dst, is_web) if is_probe and not host.worked else 0
    since = contacts.attempt(state, host, sender, packet, marks)
    count_again(sender, f.PEERS, since)
    count_again(receiver, f.PEERS, since)
    if host.worked or source.binding == BOUND or source.born == 0:
        conversation.state |= FAMILIAR
    else:
        count_again(receiver, f.UNKNOWN_PEERS, since)
    # A sweep may ask each host a real question. Filled datagrams to port after port are a flood, not a port scan.
    largest = _LARGEST_PROBE if since > _SWEEP_PAUSE or packet.protocol == TCP else _LARGEST_PORT_PROBE
    if direction != FORWARD or packet.size > largest:
        return

    service = contacts.contact_of(
        state, packet.src_key, packet.dst_key, sessions.service(conversation.port, packet.protocol)
    )
    has_company = marks & contacts.NEIGHBOUR != 0 or since < NEVER
    marks = contacts.SILENT_SERVICE if is_probe else 0
    # A firewalled device tries web servers in vain all day, and a peer-to-peer program tries any port of any host.
    if is_probe and not service.worked and not is_web and (packet.size == 0 or is_icmp(packet)):
        marks |= contacts.EMPTY if has_company or conversation.port == sender.probed_port else 0
        sender.probed_port = conversation.port
    since = contacts.attempt(state, service, sender, packet, marks)
    count_again(sender, f.SERVICES, since)
    count_again(receiver, f.SERVICES, since)
    conversation.state |= WORKED if service.worked else 0


@inlined
def _could_be_probe(packet: Record) -> bool:
    if packet.marks & (GROUP | HEADLESS):
        return False
    if packet.protocol == TCP:
        return bool(packet.flags & SYN or not (packet.size or packet.flags & RST))
    is_traceroute = _TRACEROUTE_PORT <= packet.dst_port <= _TRACEROUTE_PORT + 100
    return bool(packet.size <= _LARGEST_PROBE and not is_error(packet) and not is_traceroute)


@inlined
def is_error(packet: Record) -> bool:
    if packet.protocol == ICMP:
        return bool(packet.type in (3, 4, 5, 11, 12))
    return bool(is_icmp(packet) and packet.type < 128)


@step
def count_unsolicited(
    state: Record, conversation: Record, packet: Record, sender: Record, receiver: Record, direction: int, column: int
) -> None:
    conversation.owed_at, conversation.owed_count, conversation.owed_direction = state.clock.now, column, direction
    conversation.owed_bytes = min(wide(packet.size), 0xFFFF)
    count_both(sender, receiver, column)
    count_both(sender, receiver, f.UNSOLICITED)
    count_both(sender, receiver, f.UNSOLICITED_BYTES, conversation.owed_bytes)
    count_both(sender, receiver, f.UNFAMILIAR, not conversation.state & FAMILIAR)
    note(state, receiver, f.LOAD, packet, False, 1.0)
    # A victim's ordinary clients and most forged sources send too little to be listed. Others are, at each doubling.
    sent = wide(item(sender.counts, f.UNSOLICITED))
    if sent >= _LEAST_FLOODER and sent & sent - 1 == 0:
        peers.add(state, item(receiver.trails, f.LOAD), packet.src, packet.src_mac, packet.time, sent / 2)


@step
def settle(state: Record, conversation: Record, protocol: int) -> None:
    """The latest unsolicited packet has turned out to be part of a conversation."""
    age = state.clock.now - conversation.owed_at
    for role in (f.SENDER, f.RECEIVER):
        window = window_of(
            state, item(state.hosts, item(conversation.hosts, role ^ wide(conversation.owed_direction))), role
        )
        take_back(window, wide(conversation.owed_count), age, 1.0)
        take_back(window, f.UNSOLICITED, age, 1.0)
        take_back(window, f.UNSOLICITED_BYTES, age, float(conversation.owed_bytes))
        take_back(window, f.UNFAMILIAR, age, 0.0 if conversation.state & FAMILIAR else 1.0)
    conversation.owed_count = 0
    mark_worked(state, conversation, protocol)


@step
def mark_worked(state: Record, conversation: Record, protocol: int) -> None:
    if not conversation.state & WORKED:
        conversation.state |= WORKED
        client = sessions.client_of(state, conversation)
        for about in (contacts.HOST, sessions.service(conversation.port, protocol)):
            contacts.succeed(
                state, contacts.slot_of(state, conversation.flow.opener_key, conversation.peer_key, about), client
            )
