"""One login to a directory, a file, web or database server or a desktop, as turns of a client and a server.

Every login to a service has as many turns. What would be a proof or ciphertext is `noise`, which is new for each.
"""

import struct
from base64 import b64encode
from collections.abc import Callable
from itertools import cycle, islice
from typing import NamedTuple

from wardwatch.protocols.logins import ACCEPTED, EXPIRED, LOCKED, REFUSED, UNKNOWN_ACCOUNT
from wardwatch.protocols.smb_events import MORE_PROCESSING
from wardwatch.simulation.messages import kerberos, ldap, smb, web, windows

Turns = list[tuple[bytes, bytes]]


class Try(NamedTuple):
    account: bytes
    password: bytes
    outcome: int
    noise: bytes = b"?"

    def bytes_of(self, size: int) -> bytes:
        return bytes(islice(cycle(self.noise), size))

    def pick(self, accepted: int, refused: int, unknown: int, locked: int, expired: int) -> int:
        codes = {ACCEPTED: accepted, REFUSED: refused, UNKNOWN_ACCOUNT: unknown, LOCKED: locked, EXPIRED: expired}
        return codes[self.outcome]


class Service(NamedTuple):
    ports: tuple[int, ...]  # to pick from, so the usual one comes several times
    turns: Callable[[Try], Turns]


def _wide(text: bytes) -> bytes:
    return text.decode().encode("utf-16-le")


def _ntlm(one: Try) -> tuple[bytes, bytes, bytes]:
    flags, parts = struct.pack("<I", 0x00088201), (b"", one.bytes_of(24), _wide(b"WARD"), _wide(one.account), b"", b"")
    places = (struct.pack("<HHI", len(p), len(p), 64 + len(b"".join(parts[:at]))) for at, p in enumerate(parts))
    return (
        b"NTLMSSP\0\1\0\0\0" + flags + bytes(16),
        b"NTLMSSP\0\2\0\0\0" + struct.pack("<HHI", 0, 0, 48) + flags + one.bytes_of(8) + bytes(16),
        b"NTLMSSP\0\3\0\0\0" + b"".join(places) + flags + b"".join(parts),
    )


def _kerberos(one: Try) -> Turns:
    code = one.pick(0, kerberos.PREAUTH_FAILED, kerberos.UNKNOWN_ACCOUNT, kerberos.REVOKED, kerberos.PASSWORD_EXPIRED)
    verdict = kerberos.error(code) if code else kerberos.as_reply(one.account, one.bytes_of(400))
    first = verdict if one.outcome == UNKNOWN_ACCOUNT else kerberos.error(kerberos.PREAUTH_REQUIRED)
    return [(kerberos.as_request(one.account), first), (kerberos.as_request(one.account, one.bytes_of(56)), verdict)]


def _kerberos_tcp(one: Try) -> Turns:
    return [(kerberos.over_tcp(request), kerberos.over_tcp(reply)) for request, reply in _kerberos(one)]


def _bound(one: Try, number: int) -> bytes:
    cause = one.pick(0, 0x52E, 0x525, 0x775, 0x532)
    return ldap.bind_reply(ldap.INVALID_CREDENTIALS * bool(cause), number, b"error, data %x, v1" % cause * bool(cause))


def _ldap(one: Try) -> Turns:
    return [(ldap.simple_bind(one.account, one.password), _bound(one, 1))]


def _ldap_ntlm(one: Try) -> Turns:
    first, _, last = _ntlm(one)
    return [(ldap.sasl_bind(first), ldap.bind_reply(ldap.IN_PROGRESS)), (ldap.sasl_bind(last, 2), _bound(one, 2))]


def _smb(one: Try) -> Turns:
    client, (first, challenge, last) = smb.Client(), _ntlm(one)
    status = one.pick(0, 0xC000006D, 0xC000006D, 0xC0000234, 0xC0000071)
    opening = client.negotiate(), client.session_setup(first, challenge, MORE_PROCESSING)
    return [*opening, client.session_setup(last, status=status)]


def _page(status: bytes, headers: bytes = b"") -> bytes:
    return b"HTTP/1.1 %s\r\n%sContent-Length: 2\r\n\r\nok" % (status, headers)


def _authorized(one: Try, credentials: bytes) -> Turns:
    """A browser first asks with none."""
    verdict = _page(b"200 OK" if one.outcome == ACCEPTED else b"401 Unauthorized")
    request = web.request(headers=b"Authorization: %s\r\n" % credentials)
    return [(web.request(), _page(b"401 Unauthorized")), (request, verdict)]


def _basic(one: Try) -> Turns:
    return _authorized(one, b"Basic " + b64encode(b"%s:%s" % one[:2]))


def _digest(one: Try) -> Turns:
    proof = one.bytes_of(16).hex().encode()
    return _authorized(one, b'Digest username="%s", realm="ward", response="%s"' % (one.account, proof))


def _web_ntlm(one: Try) -> Turns:
    return _authorized(one, b"NTLM " + b64encode(_ntlm(one)[2]))


def _form(one: Try) -> Turns:
    body = b"user=%s&password=%s" % one[:2]
    headers = b"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n" % len(body)
    verdict = _page(b"302 Found", b"Location: /home\r\n") if one.outcome == ACCEPTED else _page(b"200 OK")
    return [(web.request(b"/login", b"POST", headers) + body, verdict)]


def _postgresql(one: Try) -> Turns:
    def message(kind: bytes, body: bytes) -> bytes:
        return kind + (4 + len(body)).to_bytes(4) + body

    refusal = message(b"E", b"SFATAL\0C28P01\0Mpassword authentication failed\0\0")
    return [
        (message(b"", b"\0\3\0\0user\0%s\0\0" % one.account), message(b"R", b"\0\0\0\5" + one.bytes_of(4))),
        (
            message(b"p", b"md5%s\0" % one.bytes_of(16).hex().encode()),
            message(b"R", bytes(4)) + message(b"Z", b"I") if one.outcome == ACCEPTED else refusal,
        ),
    ]


def _mysql(one: Try) -> Turns:
    def packet(number: int, body: bytes) -> bytes:
        return len(body).to_bytes(3, "little") + bytes([number]) + body

    greeting = (
        b"\x0a8.0.36\0\1\0\0\0" + one.bytes_of(8) + b"\0\xff\xf7\x21\2\0\0\0\x15" + bytes(10) + b"salt" * 3 + b"\0"
    )
    login = struct.pack("<IIB23x", 0x8201, 1 << 24, 33) + one.account + b"\0\x14" + one.bytes_of(20)
    code = one.pick(0, 1045, 1045, 3118, 1862)
    verdict = b"\xff" + code.to_bytes(2, "little") + b"#28000Access denied" if code else b"\0\0\0\2\0\0\0"
    return [(b"", packet(0, greeting)), (packet(1, login), packet(2, verdict))]


def _sql_server(one: Try) -> Turns:
    """The login alone is encrypted."""

    def packet(kind: int, body: bytes) -> bytes:
        return struct.pack(">BBH2xBx", kind, 1, 8 + len(body), 1) + body

    text, code = _wide(b"Login failed for user '%s'." % one.account), one.pick(0, 18456, 18456, 18486, 18487)
    error = struct.pack("<IBBH", code, 1, 14, len(text) // 2) + text + bytes(6)
    token, body = (0xAA, error) if code else (0xAD, b"\1\x74\0\0\4\0\x10\0\0\0")
    options = b"\0\0\x0b\0\6\1\0\x11\0\1\xff\x10\0\0\0\0\0\0"
    verdict = packet(4, struct.pack("<BH", token, len(body)) + body + b"\xfd" + bytes(12))
    return [(packet(0x12, options), packet(4, options)), (_record(one, 200 + 2 * len(one.password)), verdict)]


def _vnc(one: Try) -> Turns:
    version, verdict = b"RFB 003.008\n", bytes(4) if one.outcome == ACCEPTED else b"\0\0\0\1\0\0\0\6Failed"
    return [(b"", version), (version, b"\1\2"), (b"\2", b"sixteen bytes..."), (one.bytes_of(16), verdict)]


def _record(one: Try, size: int, kind: int = 0x17) -> bytes:
    return struct.pack(">BHH", kind, 0x0303, size) + one.bytes_of(size)


def _tls(one: Try, request: int, refusal: int) -> Turns:
    hellos = _record(one, 300, 0x16), _record(one, 1300, 0x16)
    return [hellos, (_record(one, request), _record(one, 15_000 if one.outcome == ACCEPTED else refusal))]


def _rdp(one: Try) -> Turns:
    body = b"\xe0\0\0\0\0\0Cookie: mstshash=%s\r\n" % one.account + windows.RDP_REQUEST[11:]
    request = struct.pack(">BxHB", 3, 5 + len(body), len(body)) + body
    return [(request, windows.RDP_CONFIRM), *_tls(one, 800, 32)]


KERBEROS_UDP, KERBEROS = Service((88,), _kerberos), Service((88, 88, 8888), _kerberos_tcp)
LDAP, LDAP_NTLM = Service((389, 389, 3268, 1389), _ldap), Service((389,), _ldap_ntlm)
SMB = Service((445,), _smb)
_WEB = (80, 80, 8080, 8000)
BASIC, FORM = Service(_WEB, _basic), Service(_WEB, _form)
DIGEST, WEB_NTLM = Service(_WEB, _digest), Service(_WEB, _web_ntlm)
POSTGRESQL, MYSQL = Service((5432, 5432, 5433), _postgresql), Service((3306, 3306, 3307), _mysql)
SQL_SERVER, VNC = Service((1433, 1433, 49733), _sql_server), Service((5900, 5901), _vnc)
RDP = Service((3389, 3389, 13389), _rdp)
TLS = Service((443, 443, 8443, 636), lambda one: _tls(one, 200 + len(one.account + one.password), 150))
TLS_CHALLENGE = Service((5432, 3306, 1433), lambda one: _tls(one, 250, 150))

WITH_ACCOUNTS = (SMB, KERBEROS_UDP, KERBEROS, LDAP, LDAP_NTLM, BASIC, DIGEST, WEB_NTLM, POSTGRESQL, MYSQL, SQL_SERVER)
"""Those whose accounts and outcomes both show."""
