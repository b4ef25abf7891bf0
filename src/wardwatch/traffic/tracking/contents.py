"""Counting what a TCP connection's content shows: messages, broken ones, and logins."""

from wardwatch.bits import Bytes, Record, wide
from wardwatch.jit import inlined, step
from wardwatch.protocols import content
from wardwatch.protocols.session import MQTT, OTHER
from wardwatch.traffic import features as f
from wardwatch.traffic.flows import BACKWARD, FORWARD
from wardwatch.traffic.tracking import contacts
from wardwatch.traffic.tracking.sessions import client_of, count_connects, server_of
from wardwatch.traffic.tracking.windows import NEVER, count, count_again, count_both, note, take_back

_SHORT_SECONDS = 120


@step
def close(state: Record, conversation: Record, packet: Record, direction: int) -> None:
    """The end of a connection that was established."""
    if content.has_login(conversation.session):
        content.clear(state.findings)
        content.close(conversation.session, state.findings)
        _count_logins(state, conversation, packet, direction)
        if not conversation.session.accepted and state.clock.now - conversation.opened <= _SHORT_SECONDS:
            count_both(client_of(state, conversation), server_of(state, conversation), f.SHORT_SESSIONS)
            note(state, client_of(state, conversation), f.LOGINS, packet, direction == BACKWARD, 1.0)


@inlined
def read_gap(conversation: Record, missed: int, direction: int) -> None:
    """A packet without data has shown that `missed` bytes before it were not captured."""
    if direction == FORWARD:
        content.miss(conversation.session, missed)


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
    if findings.offers or findings.refusals or findings.accepted:
        _count_logins(state, conversation, packet, direction)


@step
def _count_logins(state: Record, conversation: Record, packet: Record, direction: int) -> None:
    findings, secret = state.findings, conversation.session.secret
    client, server = client_of(state, conversation), server_of(state, conversation)
    pair = conversation.flow.opener_key - 3 * conversation.peer_key
    if secret and (findings.offers or findings.accepted):
        offer = contacts.contact_of(state, pair, secret, contacts.OFFER)
        if findings.offers and not offer.worked:
            count_again(client, f.CREDENTIALS, contacts.age(state, offer))
            offer.last = state.clock.now
            note(state, client, f.LOGINS, packet, direction == BACKWARD, 1.0)
        if findings.accepted and not offer.worked:
            take_back(client, f.CREDENTIALS, contacts.age(state, offer), 1.0)
            offer.worked = True
    count_both(client, server, f.ACCEPTED, findings.accepted > 0)
    if findings.refusals:
        count_both(client, server, f.REFUSALS, findings.refusals)
        # Where the credentials are not in view, no refusal is known to be a repeat.
        count_again(client, f.GUESSES, contacts.renew(state, pair, secret, contacts.REFUSAL) if secret else NEVER)
        count(client, f.GUESSES, findings.refusals - 1)
        note(state, client, f.LOGINS, packet, direction == BACKWARD, findings.refusals)
