"""Logins to Telnet, and whether they were refused."""

from wardwatch.bits import Bytes, Record, u8
from wardwatch.jit import inlined, step
from wardwatch.protocols.session import rolled, text

_INCORRECT, _FAILED, _INVALID, _DENIED = text(b"correct"), text(b"failed"), text(b"invalid"), text(b"denied")
_TELNET_LOGIN_BYTES = 2048


@inlined
def opens(data: Bytes) -> bool:
    """An option negotiation: the escape byte, then WILL, WON'T, DO or DON'T."""
    return len(data) >= 3 and u8(data, 0) == 0xFF and 0xFB <= u8(data, 1) <= 0xFE and u8(data, 2) < 50


@step
def read(session: Record, findings: Record, data: Bytes, from_client: bool) -> None:
    """Telnet has no status codes. A refusal is one of the usual words, soon after the start or the last refusal."""
    if from_client:
        if len(data) and u8(data, 0) != 0xFF:
            session.head = rolled(session.head, data, 0, len(data))
            session.attempted = True
        return
    word = 0
    for at in range(min(len(data), _TELNET_LOGIN_BYTES)):
        word = (word << 8 | u8(data, at) | 0x20) & 0xFFFFFFFFFFFFFF
        short = word & 0xFFFFFFFFFFFF
        if session.head and (word in (_INCORRECT, _INVALID) or short in (_FAILED, _DENIED)):
            session.secret = 0 if session.lost else session.head
            session.head, session.skip, session.lost = 0, 0, False
            findings.refusals += 1
            return
    session.skip += len(data)
    last = word >> 8 & 0xFF if word & 0xFF == 0x20 else word & 0xFF
    findings.accepted += session.skip > _TELNET_LOGIN_BYTES or (session.head != 0 and last in (0x23, 0x24, 0x3E))
