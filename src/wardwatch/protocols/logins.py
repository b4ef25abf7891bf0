"""Logins to FTP, Telnet and SSH, and whether they were refused."""

from wardwatch.bits import Bytes, Record, be32, u8, wide
from wardwatch.jit import inlined, step
from wardwatch.protocols.session import rolled, text

_SSH, _USER, _PASS, _REFUSED, _LOGGED_IN = text(b"SSH-"), text(b"user"), text(b"pass"), text(b"530 "), text(b"230")
_INCORRECT, _FAILED, _INVALID, _DENIED = text(b"correct"), text(b"failed"), text(b"invalid"), text(b"denied")
_LOWER_CASE = 0x20202020
_TELNET_LOGIN_BYTES = 2048
_NEW_KEYS = 21
_LONGEST_SSH_REFUSAL = 256


@inlined
def opens_ssh(data: Bytes) -> bool:
    return len(data) >= 4 and be32(data, 0) == _SSH


@inlined
def opens_ftp(data: Bytes) -> bool:
    return len(data) >= 5 and be32(data, 0) | _LOWER_CASE == _USER and u8(data, 4) == 0x20


@inlined
def opens_telnet(data: Bytes) -> bool:
    """An option negotiation: the escape byte, then WILL, WON'T, DO or DON'T."""
    return len(data) >= 3 and u8(data, 0) == 0xFF and 0xFB <= u8(data, 1) <= 0xFE and u8(data, 2) < 50


@step
def read_ftp(session: Record, findings: Record, data: Bytes, from_client: bool) -> None:
    at = 0
    while at + 4 <= len(data) and not session.accepted:
        end, word = at, be32(data, at)
        while end < len(data) and u8(data, end) != 0x0A:
            end += 1
        if not from_client:
            findings.refusals += word == _REFUSED and not session.have
            findings.accepted += word >> 8 == _LOGGED_IN
        elif word | _LOWER_CASE == _USER:
            session.secret = session.head = rolled(1, data, at + 4, end)
            session.have = 0
        elif word | _LOWER_CASE == _PASS:
            session.secret = rolled(session.head, data, at + 4, end)
            session.have = 0
            findings.offers += 1
        elif session.head == 0:  # servers also answer 530 to a command, such as AUTH TLS, that comes before the login
            session.have = 1
        at = end + 1


@step
def read_telnet(session: Record, findings: Record, data: Bytes, from_client: bool) -> None:
    """Telnet has no status codes. A refusal is one of the usual words, soon after the start or the last refusal."""
    if session.accepted:
        return
    if from_client:
        if len(data) and u8(data, 0) != 0xFF:
            session.head = rolled(session.head, data, 0, len(data))
        return
    word = 0
    for at in range(min(len(data), _TELNET_LOGIN_BYTES)):
        word = (word << 8 | u8(data, at) | 0x20) & 0xFFFFFFFFFFFFFF
        short = word & 0xFFFFFFFFFFFF
        if session.head and (word in (_INCORRECT, _INVALID) or short in (_FAILED, _DENIED)):
            session.secret, session.head, session.skip = session.head, 0, 0
            findings.offers += 1
            findings.refusals += 1
            return
    session.skip += len(data)
    last = word >> 8 & 0xFF if word & 0xFF == 0x20 else word & 0xFF
    findings.accepted += session.skip > _TELNET_LOGIN_BYTES or (session.head != 0 and last in (0x23, 0x24, 0x3E))


@inlined
def read_ssh(session: Record, findings: Record, data: Bytes, size: int, from_client: bool) -> None:
    """SSH hides its verdict, but not its shape: refusals are all one size, and a session's answers are many sizes."""
    is_unprompted, session.answered = session.answered, not from_client
    if from_client:
        if len(data) >= 6 and be32(data, 0) < 256 and u8(data, 5) == _NEW_KEYS:
            session.have = 1
    elif session.have and not session.accepted:
        session.replies += session.replies < 255
        size_bit = 1 << size // 4 % 61
        session.changes += session.head & size_bit == 0
        session.head |= size_bit
        findings.accepted += session.changes >= 5 or (
            session.replies > 3 and (is_unprompted or size > _LONGEST_SSH_REFUSAL)
        )


@inlined
def close_ssh(session: Record, findings: Record) -> None:
    if session.replies >= 2 and not session.accepted:
        repeats = wide(session.replies) - wide(session.changes)
        if session.changes <= 3 or repeats >= 2:
            findings.refusals += min(max(repeats, 1), 10)
        else:
            findings.accepted += 1
