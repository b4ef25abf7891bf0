"""Established TCP connections: how many are held open."""

from wardwatch.bits import Record, item, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import SECOND, TCP, copy_address
from wardwatch.traffic import features as f
from wardwatch.traffic import table
from wardwatch.traffic.flows import BACKWARD, FORWARD
from wardwatch.traffic.tracking import contacts, devices
from wardwatch.traffic.tracking.windows import count_both, note, window_of

# Bits of a conversation's `state`.
OPENED = 1  # a SYN was seen
GREETED = 2  # a SYN-ACK was seen
PROVEN = 4  # the two sides are in step
ESTABLISHED = 8  # and it is counted as held open
STARVED = 16  # and the server, though in view, has sent no data
CROWDED = 32  # and its client holds many more
CLOSED = 64
WORKED = 128  # the service is known to have answered this client
FAMILIAR = 256  # its first packet came from a known host
IN_USE = 512  # it counts towards its service use
NAMED = 1024  # the opener has said what it is; the next bit is for the other side
ASSOCIATING = 4096  # a DICOM association request is under way
REASSEMBLED = 8192  # it is cut into messages for a protocol's parser

_MOST_HELD = 0xFFFF


@inlined
def service(port: int, protocol: int) -> int:
    """Programs try a port by both UDP and TCP, and a web server on both its ports. Either is one attempt."""
    if port == 0:
        return wide(protocol) << 16
    return 443 if port == 80 else wide(port)


@step
def client_of(state: Record, conversation: Record) -> Record:
    return window_of(state, item(state.hosts, item(conversation.hosts, FORWARD)), f.SENDER)


@step
def server_of(state: Record, conversation: Record) -> Record:
    return window_of(state, item(state.hosts, item(conversation.hosts, BACKWARD)), f.RECEIVER)


@inlined
def _crowd_slot(state: Record, conversation: Record, role: int) -> int:
    """A sender's connections to a service are counted, and all of that service's."""
    return contacts.slot_of(
        state,
        conversation.flow.opener_key if role == f.SENDER else 0,
        conversation.peer_key,
        service(conversation.port, TCP),
    )


@step
def _hold(state: Record, conversation: Record, held: int, starved: int) -> None:
    for role in (f.SENDER, f.RECEIVER):
        slot = _crowd_slot(state, conversation, role)
        table.guard(state.contact_table, slot)
        crowd = item(state.contacts, slot)
        if crowd.held < contacts.CROWD:
            crowd.crowded_since = state.clock.now
        crowd.held = min(max(wide(crowd.held) + held, 0), _MOST_HELD)
        crowd.starved = min(max(wide(crowd.starved) + starved, 0), wide(crowd.held))
        crowd.last = crowd.last or state.clock.now
        if held > 0 and (crowd.held if role == f.SENDER else crowd.starved) >= contacts.CROWD:
            conversation.state |= CROWDED


@step
def establish(state: Record, conversation: Record) -> None:
    conversation.state |= ESTABLISHED | (STARVED if conversation.state & GREETED else 0)
    client, server = client_of(state, conversation), server_of(state, conversation)
    count_both(client, server, f.SESSIONS)
    _hold(state, conversation, 1, wide(conversation.state & STARVED != 0))
    devices.know(state, item(conversation.hosts, FORWARD))
    devices.know(state, item(conversation.hosts, BACKWARD))


@step
def note_crowd(state: Record, conversation: Record, packet: Record) -> None:
    if not conversation.state & ESTABLISHED:
        return
    for role in (f.SENDER, f.RECEIVER):
        window = client_of(state, conversation) if role == f.SENDER else server_of(state, conversation)
        slot = _crowd_slot(state, conversation, role)
        if not window.crowd or item(state.contacts, slot).held >= item(state.contacts, window.crowd - 1).held:
            window.crowd = slot + 1
            note(state, window, f.HOLDING, packet, False, 1.0)


@step
def note_silent_crowd(state: Record, conversation: Record) -> None:
    """Connections that are held without a word are evidence too."""
    opener, peer = item(conversation.hosts, FORWARD), item(conversation.hosts, BACKWARD)
    if table.holds(state.host_table, opener, conversation.flow.opener_key) and table.holds(
        state.host_table, peer, conversation.peer_key
    ):
        packet = state.scratch
        copy_address(packet.src, item(state.hosts, opener).address)
        copy_address(packet.dst, item(state.hosts, peer).address)
        packet.time, packet.src_mac = state.clock.second * SECOND, item(state.hosts, opener).mac
        packet.protocol, packet.src_port, packet.dst_port = TCP, conversation.flow.opener_port, conversation.port
        note_crowd(state, conversation, packet)


@inlined
def let_go(state: Record, conversation: Record) -> None:
    if conversation.state & ESTABLISHED:
        _hold(state, conversation, -1, -wide(conversation.state & STARVED != 0))
        conversation.state &= ~(ESTABLISHED | STARVED | CROWDED)


@inlined
def feed(state: Record, conversation: Record) -> None:
    """The server has sent data."""
    if conversation.state & STARVED:
        conversation.state &= ~STARVED
        _hold(state, conversation, 0, -1)


@step
def count_connects(state: Record, conversation: Record, packet: Record, connects: int) -> None:
    server = server_of(state, conversation)
    count_both(client_of(state, conversation), server, f.MQTT_CONNECTS, connects)
    note(state, server, f.LOAD, packet, False, connects)
