"""Whether a UDP, ICMP or other datagram is part of a working conversation."""

from wardwatch.bits import Bytes, Record, be16, be32, be64, item, mixed, u8, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import GROUP, LATER_FRAGMENT, UDP, is_icmp
from wardwatch.traffic import features as f
from wardwatch.traffic.flows import BACKWARD
from wardwatch.traffic.identify import request_type
from wardwatch.traffic.tracking import attempts, contacts, overload
from wardwatch.traffic.tracking.sessions import FAMILIAR, SOLICITED
from wardwatch.traffic.tracking.windows import count, count_both, window_of

_LONGEST_MONOLOGUE = 1000
_STREAM_RATE = 200
"""Monitors stream to a station that never answers. Up to this many datagrams a second, each such flow is in order."""


@step
def read(
    state: Record,
    conversation: Record,
    packet: Record,
    payload: Bytes,
    sender: Record,
    receiver: Record,
    direction: int,
    seen: int,
) -> int:
    """Returns an unsolicited packet's count, and else 0. `seen` has a bit for each direction seen before."""
    is_answer, stream = seen >> (1 - direction) & 1 != 0, conversation.stream
    is_echo = is_icmp(packet) and request_type(packet) in (8, 128)
    if attempts.is_error(packet):
        if contacts.age(state, contacts.contact_of(state, packet.dst_key, packet.src_key, contacts.HOST)) < 3600:
            count(window_of(state, item(state.hosts, item(conversation.hosts, 1 - direction)), f.SENDER), f.REJECTIONS)
            return 0
    elif is_echo and not ((is_answer or conversation.state & SOLICITED != 0) and direction == BACKWARD):
        count_both(sender, receiver, f.ECHOES, not packet.marks & LATER_FRAGMENT)
    elif is_answer:
        if conversation.owed_count and conversation.owed_direction != direction:
            attempts.settle(state, conversation, packet.protocol)
        stream.run = stream.run + 1 if stream.direction == direction and not is_echo else 0
        stream.direction = direction
        if stream.run < _LONGEST_MONOLOGUE:
            return 0

    digest = mixed(wide(packet.size), _sample(payload))
    if packet.protocol == UDP:
        stream.burst = stream.burst + 1 if stream.second == state.clock.now else 1
        goes_on = conversation.opened < state.clock.now if packet.marks & LATER_FRAGMENT else seen != 0
        target = item(state.hosts, item(conversation.hosts, 1 - direction))
        is_varied = digest != stream.digest and not (
            overload.is_shedding(state) and overload.is_besieged(state, target)
        )
        is_steady = goes_on and stream.burst <= _STREAM_RATE and (conversation.state & FAMILIAR or is_varied)
        if packet.marks & GROUP and stream.second != state.clock.now:  # answers may go to the sender or to the group
            contacts.renew(state, packet.src_key, packet.src_port, contacts.QUESTION)
            contacts.renew(state, packet.dst_key, packet.dst_port, contacts.QUESTION)
        stream.second, stream.digest = state.clock.now, digest
        if _is_media(stream, packet, payload) or is_steady:
            return 0
    if conversation.state & SOLICITED and not seen:
        return 0
    count_both(sender, receiver, f.REPEATS, digest == receiver.content or packet.marks & LATER_FRAGMENT != 0)
    receiver.content = digest
    return f.LONE_DATAGRAMS


@inlined
def _sample(payload: Bytes) -> int:
    """Enough of a payload to tell it from the last one."""
    last = len(payload) - 8
    if last < 0:
        return 0 if len(payload) < 2 else be16(payload, 0) << 16 | be16(payload, len(payload) - 2)
    return mixed(be64(payload, 0) + be64(payload, min(8, last)), be64(payload, last // 2) * 3 + be64(payload, last))


@inlined
def _is_media(stream: Record, packet: Record, payload: Bytes) -> bool:
    """RTP flows one way at any rate. It is told by its version, one source number and a rising sequence number."""
    if not packet.marks & LATER_FRAGMENT:
        stream.is_media = False
        if len(payload) >= 12 and u8(payload, 0) >> 6 == 2:
            sequence, source = be16(payload, 2), be32(payload, 8)
            stream.is_media = stream.source == source and 0 < (sequence - stream.sequence) & 0xFFFF < 64
            stream.source, stream.sequence = source, sequence
    return bool(stream.is_media)
