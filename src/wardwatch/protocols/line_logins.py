"""Logins that are lines of text with a status in answer: FTP, POP3, IMAP and SMTP.

Of SASL, only PLAIN and LOGIN are read. The other mechanisms make one stale password look new each time.
"""

from wardwatch.bits import Bytes, Record, be32, u8, wide
from wardwatch.jit import inlined, step
from wardwatch.protocols.session import FTP, IMAP, NUMBERED, OTHER, PLAIN, POP3, extended, text

_USER, _PASS, _EHLO, _MAIL, _LOGIN = map(text, (b"user ", b"pass ", b"ehlo ", b"mail ", b" login "))
_SASL = tuple(map(text, (b"h plain", b"h login", b"e plain", b"e login")))  # after AUTH or AUTHENTICATE
_READY, _NEEDS_PASSWORD, _GO_ON, _LOGGED_IN, _AUTHENTICATED = map(text, (b"220", b"331", b"334", b"230", b"235"))
_REFUSED = (text(b"530 "), text(b"535 "))
_OK, _ERROR, _UNTAGGED_OK, _TAGGED_OK, _TAGGED_NO = map(text, (b"+OK", b"-ERR", b"* OK", b" OK", b" NO"))
_OTHER_CAUSES = tuple(map(text, (b" [IN", b" [SY", b" [LO", b" [UN")))  # in use, a fault, too soon, unavailable
_LOWER_CASE = 0x20202020
_NEWLINE, _RETURN, _SPACE, _PLUS, _STAR, _LITERAL_END = b"\n\r +*}"
_LONGEST_PRELUDE = 8192

_COMMAND, _CREDENTIALS, _LITERAL = range(3)
"""What the client's next byte is part of, in `have`."""
_IDLE, _NAMED, _OFFERED = range(3)
"""How far a login has come, in `stage`."""


@inlined
def dialect_of(data: Bytes, port: int, from_client: bool) -> int:
    word = be32(data, 0) if len(data) >= 4 else 0
    if not from_client and word:
        return POP3 if word >> 8 == _OK else IMAP if word == _UNTAGGED_OK else NUMBERED * (word >> 8 == _READY)
    if port == 110 or port == 143:
        return POP3 if port == 110 else IMAP
    return NUMBERED if len(data) >= 5 and (word | _LOWER_CASE) << 8 | u8(data, 4) in (_USER, _EHLO) else PLAIN


@inlined
def miss(session: Record, from_client: bool) -> None:
    if from_client:
        session.secret = session.head = 0
        session.have = _COMMAND
    elif session.dialect != NUMBERED:  # the verdict may be lost, and the next status be about something else
        session.stage, session.replies = _IDLE, 0


@step
def read(session: Record, findings: Record, data: Bytes, from_client: bool) -> None:
    if from_client:
        for at in range(min(len(data), _LONGEST_PRELUDE)):
            _read_command(session, u8(data, at))
            if session.protocol == OTHER:
                return
    else:
        start = 0
        for at in range(len(data)):
            if u8(data, at) == _NEWLINE or at == len(data) - 1:
                if at - start >= 2 or u8(data, start) == _PLUS:
                    _read_status(session, findings, data[start : at + 1])
                start = at + 1
    session.skip = 0 if findings.refusals else wide(session.skip) + len(data)
    if session.protocol != FTP and session.skip > _LONGEST_PRELUDE:
        session.protocol = OTHER


@inlined
def _read_command(session: Record, byte: int) -> None:
    """`head` holds the line's last seven bytes, and `replies` whether a user's name awaits its answer."""
    if byte == _NEWLINE:
        session.attempted |= session.stage == _OFFERED and session.protocol == FTP
        session.have = _CREDENTIALS if session.have == _LITERAL else _COMMAND
        session.head = 0
    elif session.have != _COMMAND:
        if byte != _RETURN:
            session.secret = extended(session.secret, byte)
            session.have = _LITERAL if byte == _LITERAL_END and session.dialect == IMAP else _CREDENTIALS
    else:
        session.head = word = (wide(session.head) << 8 | byte | 0x20) & 0xFFFFFFFFFFFFFF
        if word == _USER:
            session.stage, session.have, session.secret, session.replies = _NAMED, _CREDENTIALS, 1, 1
            if session.dialect == NUMBERED:
                session.protocol = FTP
        elif word == _PASS or word in _SASL or (word == _LOGIN and session.dialect == IMAP):
            if word != _PASS or session.stage != _NAMED:
                session.secret = 1
            session.stage, session.have = _OFFERED, _CREDENTIALS
        elif word == _MAIL and session.protocol != FTP:  # a message follows, in which any line may stand
            session.protocol = OTHER


@step
def _read_status(session: Record, findings: Record, line: Bytes) -> None:
    at = 0
    if session.dialect == IMAP and u8(line, 0) != _STAR:
        while at < len(line) and u8(line, at) != _SPACE:
            at += 1
    word = 0
    for i in range(at, at + 4):
        word = word << 8 | (u8(line, i) if i < len(line) else 0)
    code, is_offered = word >> 8, session.stage == _OFFERED
    if code == _GO_ON or (u8(line, 0) == _PLUS and code != _OK):
        session.have = _CREDENTIALS if is_offered else _COMMAND
    elif code == _NEEDS_PASSWORD:
        session.stage = max(wide(session.stage), _NAMED)
    elif code in (_LOGGED_IN, _AUTHENTICATED):
        findings.accepted += 1
    elif code in (_OK, _TAGGED_OK):
        findings.accepted += is_offered and not session.replies
        session.replies = 0
    elif (word in _REFUSED or word == _ERROR or code == _TAGGED_NO) and session.stage != _IDLE:
        at += 3 if code == _TAGGED_NO else 4
        if at + 4 > len(line) or be32(line, at) not in _OTHER_CAUSES:
            findings.refusals += 1
        session.stage, session.replies = _IDLE, 0
