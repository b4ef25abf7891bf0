"""Following a web request into a WebSocket (RFC 6455), as far as the MQTT login that it may carry."""

from wardwatch.bits import Bytes, Record, u8, wide
from wardwatch.jit import inlined, step
from wardwatch.protocols import mqtt_logins
from wardwatch.protocols.session import OTHER, UPGRADED, WEBSOCKET, text

_SWITCHING, _STATUS_END = text(b" 101"), len(b"HTTP/1.1 101")
_LONGEST_REQUEST = 8192
_CONTROL, _MASKED, _TWO_LENGTH_BYTES, _EIGHT_LENGTH_BYTES = 8, 0x80, 126, 127


@inlined
def read_upgrade(session: Record, data: Bytes, size: int, from_client: bool) -> None:
    if from_client:
        session.skip += size
        if session.skip > _LONGEST_REQUEST:
            session.protocol = OTHER
        return
    for at in range(min(len(data), _STATUS_END - wide(session.have))):
        session.head = (session.head << 8 | u8(data, at)) & 0xFFFFFFFF
        session.have += 1
    if session.have == _STATUS_END:
        if session.head == _SWITCHING:
            session.dialect = UPGRADED
        else:
            session.protocol = OTHER


@step
def read(session: Record, findings: Record, data: Bytes, from_client: bool) -> None:
    """A login's two sides take turns, so they share one frame's state. `skip` is what is left of its payload."""
    if session.dialect == UPGRADED and not from_client:  # the rest of the server's headers
        return
    if session.dialect == UPGRADED or session.answered == from_client:
        session.dialect, session.have, session.skip = WEBSOCKET, 0, 0
    session.answered = not from_client
    for at in range(len(data)):
        if session.have or not session.skip:
            _read_header(session, u8(data, at))
            continue
        mask = wide(session.head) >> 24 & 0xFF
        session.head = (session.head << 8 | mask) & 0xFFFFFFFF
        session.skip -= 1
        if not session.changes & _CONTROL:
            mqtt_logins.read_byte(session, findings, u8(data, at) ^ mask, from_client)
        if mqtt_logins.is_over(session):
            break
    is_other = not session.attempted and not mqtt_logins.is_opening(session)
    if is_other or (mqtt_logins.is_over(session) and not findings.refusals and not findings.accepted):
        session.protocol = OTHER


@inlined
def _read_header(session: Record, byte: int) -> None:
    """`changes` holds the opcode, `replies` the second byte, and `head` the mask."""
    at = wide(session.have)
    if at == 0:
        session.changes, session.head = byte, 0
    elif at == 1:
        session.replies = byte
    short = wide(session.replies) & 0x7F
    length_end = 4 if short == _TWO_LENGTH_BYTES else 10 if short == _EIGHT_LENGTH_BYTES else 2
    if at == 1:
        session.skip = short if length_end == 2 else 0
    elif 1 < at < length_end:
        session.skip = (wide(session.skip) << 8 | byte) & 0xFFFFFFFF
    elif at:
        session.head = session.head << 8 | byte
    session.have = 0 if at + 1 == length_end + (4 if session.replies & _MASKED else 0) else at + 1
