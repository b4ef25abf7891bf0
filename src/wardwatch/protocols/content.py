"""Recognising what a TCP connection carries, and handing its segments to that protocol's reader."""

from wardwatch.bits import Bytes, Record, be32, u8, wide
from wardwatch.jit import inlined, step
from wardwatch.protocols import dicom, framed, hl7, logins, mqtt
from wardwatch.protocols.session import DICOM, FTP, HL7, MQTT, OTHER, SSH, TELNET, UNDECIDED, text

_TRIES = 3
_WEB = tuple(map(text, (b"GET ", b"HEAD", b"POST", b"PUT ", b"OPTI", b"PRI ", b"PROX", b"\r\n\r\n")))


@inlined
def clear(findings: Record) -> None:
    findings.messages = findings.broken = findings.connects = findings.publishes = 0
    findings.offers = findings.refusals = findings.accepted = 0


@inlined
def begin(session: Record, from_start: bool) -> None:
    session.head = session.secret = session.skip = session.tries = session.have = session.version = 0
    session.aligned = session.replies = session.changes = 0
    session.protocol = UNDECIDED
    session.from_start = session.trusted = from_start
    session.lost = not from_start
    session.accepted = session.answered = False


@inlined
def has_login(session: Record) -> bool:
    return wide(session.protocol) in (MQTT, SSH, FTP, TELNET)


@inlined
def miss(session: Record, size: int) -> None:
    """Pass over bytes that the client sent and the capture lacks."""
    if session.protocol != TELNET:
        framed.miss(session, size)


@step
def read(session: Record, findings: Record, data: Bytes, size: int, port: int, from_client: bool) -> None:
    """Follow one segment of `size` new bytes, of which `data` was captured."""
    if session.protocol == UNDECIDED:
        _recognise(session, data, port, from_client)
    protocol = session.protocol
    if protocol == SSH:
        logins.read_ssh(session, findings, data, size, from_client)
    elif protocol == FTP:
        logins.read_ftp(session, findings, data, from_client)
    elif protocol == TELNET:
        logins.read_telnet(session, findings, data, from_client)
    elif not from_client:
        if protocol == MQTT:
            mqtt.read_answer(session, findings, data)
    elif protocol in (MQTT, DICOM):
        framed.read(session, findings, data, size)
    elif protocol == HL7:
        hl7.read(session, findings, data)
        framed.miss(session, size - len(data))
    else:
        framed.miss(session, size)
    session.accepted |= findings.accepted > 0


@inlined
def close(session: Record, findings: Record) -> None:
    if session.protocol == SSH:
        logins.close_ssh(session, findings)
    session.accepted |= findings.accepted > 0


@inlined
def _opens_tls(data: Bytes) -> bool:
    """A record, or the hello in SSL 2's format that old clients open with (RFC 5246, appendix E.2)."""
    return (20 <= u8(data, 0) <= 23 and u8(data, 1) == 3) or be32(data, 0) & 0xFF00FFFF == 0x80000103


@step
def _recognise(session: Record, data: Bytes, port: int, from_client: bool) -> None:
    """By content on any port; failing that by the usual port, so that garbage sent to a service is still judged."""
    if logins.opens_ssh(data) or port == 22:
        session.protocol = SSH
    elif logins.opens_telnet(data) or port == 23 or port == 2323:
        session.protocol = TELNET
    elif port == 21 or (from_client and logins.opens_ftp(data)):
        session.protocol = FTP
    elif from_client and (mqtt.opens(data) or dicom.opens(data) or hl7.opens(data)):
        session.protocol = MQTT if mqtt.opens(data) else DICOM if dicom.opens(data) else HL7
    elif len(data) >= 4 and (_opens_tls(data) or be32(data, 0) in _WEB):
        session.protocol = OTHER  # TLS, a web request or a proxy's preamble
    elif 0 < len(data) < 4 and u8(data, 0) == 22:
        session.protocol = OTHER  # the first bytes of a TLS handshake
    elif port == 1883 or port == 2575 or port == 104 or port == 11112:
        session.protocol = MQTT if port == 1883 else HL7 if port == 2575 else DICOM
    else:
        session.tries += 1
        if session.tries >= _TRIES:
            session.protocol = OTHER
