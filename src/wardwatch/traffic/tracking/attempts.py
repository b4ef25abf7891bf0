"""Connection attempts and unsolicited packets. Each is counted at once, and taken back if a conversation follows."""

from wardwatch.bits import Record, item, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import GROUP, HEADLESS, ICMP, RST, SYN, TCP, UDP, copy_address, is_icmp
from wardwatch.roles import DHCP_SERVER
from wardwatch.traffic import features as f
from wardwatch.traffic import table
from wardwatch.traffic.flows import FORWARD
from wardwatch.traffic.tracking import contacts, learning, overload, peers, sessions
from wardwatch.traffic.tracking.devices import BOUND, LIKELY, known_link
from wardwatch.traffic.tracking.sessions import DOUBTED, FAMILIAR, SOLICITED, WORKED
from wardwatch.traffic.tracking.windows import NEVER, count, count_again, count_both, note, take_back, window_of

_LARGEST_PROBE, _LARGEST_PORT_PROBE = 320, 32
_SWEEP_PAUSE, _LATEST_RETRY = 60, 25
_LEAST_FLOODER = 16  # unsolicited packets in a second
_TRACEROUTE_PORT = 33434
_DHCP_SERVERS = (67, 547)
_ANSWER_SECONDS, _MOST_ANSWERS = 5, 1000
_LONGEST_STEP, LEAST_STEPS = 32, 4


@step
def count_first(
    state: Record, conversation: Record, packet: Record, sender: Record, receiver: Record, direction: int
) -> None:
    if _was_asked_for(state, packet):
        conversation.state |= FAMILIAR | SOLICITED
        return
    count_both(sender, receiver, f.FLOWS)
    note(state, receiver, f.LOAD, packet, False, 1.0)
    source = item(state.hosts, item(conversation.hosts, direction))
    is_probe = direction == FORWARD and _could_be_probe(packet)
    if is_probe and is_icmp(packet) and checks_leases(state, learning.roles_of(state, source)):
        is_probe = False
    is_web = conversation.port == 80 or conversation.port == 443

    host = contacts.contact_of(state, packet.src_key, packet.dst_key, contacts.HOST)
    host.starved = min(wide(host.starved) + (not overload.is_reply(packet)), _MOST_ANSWERS)
    marks = contacts.host_marks(sender, packet.dst, is_web) if is_probe and not host.worked else 0
    since = contacts.attempt(state, host, sender, packet, marks)
    if is_probe and since > _ANSWER_SECONDS:
        _follow_order(state, source, item(conversation.hosts, direction), packet, since == NEVER)
    count_again(sender, f.PEERS, since)
    count_again(receiver, f.PEERS, since)
    if host.worked or source.binding == BOUND or source.born == 0:
        conversation.state |= FAMILIAR
    else:
        count_again(receiver, f.UNKNOWN_PEERS, since)
    # A sweep may ask each host a real question. Filled datagrams to port after port are a flood, not a port scan.
    largest = _LARGEST_PROBE if since > _SWEEP_PAUSE or packet.protocol == TCP else _LARGEST_PORT_PROBE
    if direction != FORWARD or packet.size > largest:
        if is_probe and since >= contacts.SOONEST_RETURN:
            _repeat(state, conversation, packet, sender, sessions.service(conversation.port, packet.protocol))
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
    # Other programs come back to a few servers. A poller does so to one neighbour after another.
    if is_probe and contacts.has_become_poll(service, since) and source.steps:
        learning.read_poll(state, source, not service.worked)


@step
def count_return(state: Record, conversation: Record, packet: Record, sender: Record, pause: int) -> None:
    """A poller may keep its port or its ping's id, so that all its rounds to a dead host are one flow.

    A scanner's retries may be one flow too, but they come soon and at no steady pace.
    """
    before, conversation.stream.pause = wide(conversation.stream.pause), min(pause, 255)
    if pause > _LATEST_RETRY or abs(pause - before) <= 1:
        for about in (contacts.HOST, sessions.service(conversation.port, packet.protocol)):
            _repeat(state, conversation, packet, sender, about)


@step
def _repeat(state: Record, conversation: Record, packet: Record, sender: Record, about: int) -> None:
    """Make a contact again, if it was tried in vain before."""
    slot = table.find(state.contact_table, contacts.key_of(state, packet.src_key, packet.dst_key, about))
    contact = item(state.contacts, max(slot, 0))
    if slot != table.NO_SLOT and contact.marks:
        since = contacts.attempt(state, contact, sender, packet, 0)
        source = item(state.hosts, item(conversation.hosts, FORWARD))
        if about != contacts.HOST and contacts.has_become_poll(contact, since) and source.steps:
            learning.read_poll(state, source, True)


@inlined
def checks_leases(state: Record, roles: int) -> bool:
    """A DHCP server makes sure that an address is free before it offers it."""
    return bool(roles & DHCP_SERVER and state.clock.now - state.leasing <= _ANSWER_SECONDS)


@inlined
def _follow_order(state: Record, source: Record, slot: int, packet: Record, is_new: bool) -> None:
    """A sweep from behind a router shows only at live hosts. For the rest, the router's questions stand in for it."""
    target = packet.dst.low & 0xFFFFFFFF
    step, source.target = target - wide(source.target), target
    is_near = abs(step) < 256 and step != 0
    source.steps = min(source.steps + 1, LEAST_STEPS) if 0 < step <= _LONGEST_STEP else wide(is_near)
    source.new_targets = min(source.new_targets + is_new, LEAST_STEPS) if is_near else 0
    is_sweeping = source.steps == LEAST_STEPS or (is_new and source.new_targets == LEAST_STEPS)
    if is_sweeping and source.binding <= LIKELY and not source.own and source.mac == packet.src_mac != 0:
        link = known_link(state, packet.src_mac, packet.vlan, source.link)
        if link != table.NO_SLOT:
            router = item(state.hosts, link)
            router.prober, router.probed, router.target = slot, state.clock.now, target


@inlined
def _was_asked_for(state: Record, packet: Record) -> bool:
    """Whether a flow's first packet answers a question to a group, or one that the mirror port lost."""
    if packet.protocol == UDP:
        slot = table.find(
            state.contact_table, contacts.key_of(state, packet.dst_key, packet.dst_port, contacts.QUESTION)
        )
        question = item(state.contacts, max(slot, 0))
        if slot != table.NO_SLOT and contacts.age(state, question) <= _ANSWER_SECONDS:
            if state.clock.now - question.crowded_since > _ANSWER_SECONDS or not question.held:
                question.crowded_since, question.held = state.clock.now, 0
            question.held = min(question.held + 1, _MOST_ANSWERS)
            if question.held < _MOST_ANSWERS:
                return True
    if not overload.is_reply(packet):
        return False
    slot = table.find(state.contact_table, contacts.key_of(state, packet.dst_key, packet.src_key, contacts.HOST))
    asked = item(state.contacts, max(slot, 0))
    if slot == table.NO_SLOT or not asked.starved or contacts.age(state, asked) > _ANSWER_SECONDS:
        return False
    asked.starved -= 1  # each attempt that was seen stands for one that was lost
    return True


@inlined
def _could_be_probe(packet: Record) -> bool:
    if packet.marks & (GROUP | HEADLESS):
        return False
    if packet.protocol == TCP:
        return bool(packet.flags & SYN or not (packet.size or packet.flags & RST))
    if packet.protocol == UDP and wide(packet.src_port) in _DHCP_SERVERS and packet.size > _LARGEST_PORT_PROBE:
        return False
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
    if not conversation.state & FAMILIAR:
        count_both(sender, receiver, f.UNFAMILIAR)
        overload.note_stranger(state, item(state.hosts, item(conversation.hosts, 1 - direction)), receiver, packet)
        before = item(receiver.probed, 0)
        if (
            conversation.opened == state.clock.now
            and _are_far_apart(packet.src, before)
            and _are_far_apart(packet.src, packet.dst)
        ):
            doubt(conversation, receiver)
        copy_address(before, packet.src)
    note(state, receiver, f.LOAD, packet, False, 1.0)
    # A victim's ordinary clients and most forged sources send too little to be listed. Others are, at each doubling.
    sent = wide(item(sender.counts, f.UNSOLICITED))
    if sent >= _LEAST_FLOODER and sent & sent - 1 == 0 and not state.origins[0]:
        peers.add(state, item(receiver.trails, f.LOAD), packet.src, packet.src_mac, packet.time, sent / 2)


@inlined
def _are_far_apart(a: Record, b: Record) -> bool:
    return bool(a.high >> 32 != b.high >> 32 if a.high else a.low >> 24 != b.low >> 24)


@inlined
def doubt(conversation: Record, receiver: Record) -> None:
    """Its source looks forged, until a conversation follows."""
    if not conversation.state & DOUBTED:
        conversation.state |= DOUBTED
        count(receiver, f.DOUBTFUL)


@step
def settle(state: Record, conversation: Record, protocol: int) -> None:
    """The latest unsolicited packet has turned out to be part of a conversation."""
    age = state.clock.now - conversation.owed_at
    for role in (f.SENDER, f.RECEIVER):
        side = role ^ wide(conversation.owed_direction)
        slot = sessions.charged(conversation, side) if role == f.SENDER else item(conversation.hosts, side)
        window = window_of(state, item(state.hosts, slot), role)
        take_back(window, wide(conversation.owed_count), age, 1.0)
        take_back(window, f.UNSOLICITED, age, 1.0)
        take_back(window, f.UNSOLICITED_BYTES, age, float(conversation.owed_bytes))
        take_back(window, f.UNFAMILIAR, age, 0.0 if conversation.state & FAMILIAR else 1.0)
        if role == f.RECEIVER and conversation.state & DOUBTED:
            take_back(window, f.DOUBTFUL, age, 1.0)
    conversation.owed_count = 0
    conversation.state &= ~DOUBTED
    if protocol == UDP:
        sessions.serve(state, conversation)
    mark_worked(state, conversation, protocol)


@step
def mark_worked(state: Record, conversation: Record, protocol: int) -> None:
    if not conversation.state & WORKED:
        conversation.state |= WORKED
        client = sessions.client_of(state, conversation)
        overload.prove(state, learning.keeper(state, item(state.hosts, item(conversation.hosts, FORWARD))))
        for about in (contacts.HOST, sessions.service(conversation.port, protocol)):
            contacts.succeed(
                state, contacts.slot_of(state, conversation.flow.opener_key, conversation.peer_key, about), client
            )
