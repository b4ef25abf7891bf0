"""Counting what a TCP connection's content shows: messages, broken ones, and logins."""

from wardwatch.bits import Bytes, Record, ahead, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import ACK
from wardwatch.protocols import content
from wardwatch.protocols.flows import ACCEPTED, REFUSED
from wardwatch.protocols.session import MQTT, OTHER, SSH
from wardwatch.traffic import features as f
from wardwatch.traffic.flows import BACKWARD, FORWARD
from wardwatch.traffic.tracking import contacts, flow_events
from wardwatch.traffic.tracking.sessions import client_of, count_connects, server_of
from wardwatch.traffic.tracking.windows import count, count_again, count_both, note, take_back

_SHORT_SECONDS = 120


@step
def close(state: Record, conversation: Record, packet: Record, direction: int) -> None:
    """The end of a connection that was established."""
    session = conversation.session
    if content.has_login(session):
        unseen = ahead(packet.ack, conversation.next_seq[BACKWARD])
        if direction == FORWARD and packet.flags & ACK and conversation.flow.directions >> BACKWARD & 1 and unseen > 1:
            read_gap(conversation, unseen, BACKWARD)
        content.clear(state.findings)
        content.close(session, state.findings)
        if not session.attempted or session.accepted:
            return
        if session.protocol == SSH and session.secret and _offer(state, conversation).worked:
            return  # an answer of this size has proved to be a success
        _count_logins(state, conversation, packet, direction)
        if state.clock.now - conversation.opened <= _SHORT_SECONDS:
            count_both(client_of(state, conversation), server_of(state, conversation), f.SHORT_SESSIONS)
            note(state, client_of(state, conversation), f.LOGINS, packet, direction == BACKWARD, 1.0)


@inlined
def read_gap(conversation: Record, missed: int, direction: int) -> None:
    """A packet without data has shown that `missed` bytes before it were not captured."""
    content.miss(conversation.session, missed, direction == FORWARD)


@inlined
def read(
    state: Record, conversation: Record, packet: Record, data: Bytes, size: int, missed: int, direction: int
) -> None:
    if conversation.session.protocol != OTHER:
        if missed:
            read_gap(conversation, missed, direction)
        content.clear(state.findings)
        content.read(conversation.session, state.findings, data, size, wide(conversation.port), direction == FORWARD)
        _count_findings(state, conversation, packet, size, direction)


@step
def _count_findings(state: Record, conversation: Record, packet: Record, size: int, direction: int) -> None:
    findings = state.findings
    to_broker = conversation.session.protocol == MQTT and direction == FORWARD
    if findings.messages or findings.broken or to_broker:
        client, server = client_of(state, conversation), server_of(state, conversation)
        count_both(client, server, f.MESSAGES, findings.messages)
        if to_broker:
            count_both(client, server, f.MQTT_BYTES, size)
            count_both(client, server, f.MQTT_PUBLISHES, findings.publishes)
            if findings.connects:
                count_connects(state, conversation, packet, findings.connects)
            elif findings.publishes or conversation.session.skip:
                note(state, client, f.LOAD, packet, False, max(findings.publishes, 1))
        if findings.broken:  # one segment of garbage can pass for any number of messages
            count_both(client, server, f.BROKEN)
            note(state, client, f.FAULTS, packet, False, 1.0)
    if findings.refusals or findings.accepted:
        _count_logins(state, conversation, packet, direction)


@inlined
def _pair(conversation: Record) -> int:
    return wide(conversation.flow.opener_key - 3 * conversation.peer_key)


@step
def _offer(state: Record, conversation: Record) -> Record:
    return contacts.contact_of(state, _pair(conversation), conversation.session.secret, contacts.OFFER)


@step
def _count_logins(state: Record, conversation: Record, packet: Record, direction: int) -> None:
    """Credentials count once they are refused, or when their connection ends with no verdict."""
    findings, secret = state.findings, conversation.session.secret
    client, server = client_of(state, conversation), server_of(state, conversation)
    if secret and (findings.accepted or conversation.session.protocol != SSH):
        offer = _offer(state, conversation)
        if not findings.accepted and not offer.worked:
            count_again(client, f.CREDENTIALS, contacts.age(state, offer))
            offer.last = state.clock.now
            note(state, client, f.LOGINS, packet, direction == BACKWARD, 1.0)
        if findings.accepted and not offer.worked:
            take_back(client, f.CREDENTIALS, contacts.age(state, offer), 1.0)
            offer.worked = True
    count_both(client, server, f.ACCEPTED, findings.accepted > 0)
    if findings.accepted:
        flow_events.add(state, conversation, packet, direction, ACCEPTED)
    if findings.refusals:
        flow_events.add(state, conversation, packet, direction, REFUSED)
        count_both(client, server, f.REFUSALS, findings.refusals)
        if conversation.session.protocol == SSH:  # no refusal is known to be a repeat
            count(client, f.GUESSES, findings.refusals)
        else:  # credentials that the capture lacks have the secret 0, and so are all one guess
            count_again(client, f.GUESSES, contacts.renew(state, _pair(conversation), secret, contacts.REFUSAL))
        note(state, client, f.LOGINS, packet, direction == BACKWARD, findings.refusals)
