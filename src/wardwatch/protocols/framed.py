"""Walking a stream of length-prefixed messages, as MQTT and DICOM send, across any segment boundaries."""

from wardwatch.bits import Bytes, Record, u8, wide
from wardwatch.jit import inlined, step
from wardwatch.protocols import dicom, mqtt
from wardwatch.protocols.session import DICOM, INCOMPLETE, INVALID

_ALIGNED_TO_TRUST = 4


@inlined
def miss(session: Record, size: int) -> None:
    """Pass over bytes that were sent but not captured."""
    if size <= session.skip:
        session.skip -= size
    else:
        session.lost = True
        session.trusted = session.from_start = False
        session.aligned = 0


@step
def read(session: Record, findings: Record, data: Bytes, size: int) -> None:
    """Follow one segment of `size` bytes, of which `data` was captured."""
    if session.lost:  # senders mostly start a segment with a message, so that is the place to try again
        session.lost = False
        session.skip = session.head = session.have = 0
    at = min(wide(session.skip), len(data))
    session.skip -= at
    while at < len(data):
        session.head = session.head << 8 | u8(data, at)
        session.have += 1
        at += 1
        head, have = wide(session.head), wide(session.have)
        length = dicom.body_length(head, have) if session.protocol == DICOM else mqtt.body_length(head, have)
        if length == INCOMPLETE:
            continue
        first, body = head >> 8 * (have - 1), data[at : at + max(length, 0)]
        if length == INVALID:
            valid = False
        elif session.protocol != DICOM:
            valid = mqtt.is_valid(session, findings, first, body, length)
        else:
            valid = dicom.is_valid(session, first, body, length)
        findings.messages += 1
        session.head = session.have = 0
        session.from_start = False
        at += len(body)
        session.skip = max(length, 0) - len(body)
        if not valid:
            findings.broken += session.trusted
            session.aligned = 0
            # The length of a broken message means little, unless the message fits the segment.
            if length == INVALID or session.skip or not session.trusted:
                session.lost = True
                return
    miss(session, size - len(data))
    if not session.trusted and findings.messages and not (session.lost or session.skip or session.have):
        session.aligned += 1
        session.trusted = session.aligned >= _ALIGNED_TO_TRUST
