"""Kerberos 5 (RFC 4120), as it goes over UDP. `over_tcp` frames a message. `sealed` stands for what is encrypted."""

from wardwatch.simulation.messages.der import element, integer, numbered, octets, sequence

PORT = 88
UNKNOWN_ACCOUNT, REVOKED, PASSWORD_EXPIRED, PREAUTH_FAILED, PREAUTH_REQUIRED = 6, 18, 23, 24, 25

_REALM = b"WARD.EXAMPLE"
_GRANTING = (b"krbtgt", _REALM)
_AES = 18
_TIME = element(0x18, b"20370913024805Z")


def over_tcp(message: bytes) -> bytes:
    return len(message).to_bytes(4) + message


def as_request(account: bytes, sealed: bytes = b"") -> bytes:
    """With the timestamp that proves the password, which has 56 bytes, or as a first try without one."""
    return _request(10, _preauthentication(2, _encrypted(sealed)) if sealed else b"", _name(account), _GRANTING)


def as_reply(account: bytes, sealed: bytes) -> bytes:
    return _reply(11, account, _GRANTING, sealed)


def tgs_request(service: tuple[bytes, ...], sealed: bytes) -> bytes:
    """For a service such as `(b"cifs", b"files")`."""
    return _request(12, _preauthentication(1, ap_request(_GRANTING, sealed)), b"", service)


def tgs_reply(account: bytes, service: tuple[bytes, ...], sealed: bytes) -> bytes:
    return _reply(13, account, service, sealed)


def ap_request(service: tuple[bytes, ...], sealed: bytes) -> bytes:
    options = element(0x03, bytes(5))
    return _message(14, {2: options, 3: _ticket(service, sealed), 4: _encrypted(sealed[:120])})


def error(code: int) -> bytes:
    return _message(30, {4: _TIME, 5: integer(0), 6: integer(code), 9: _text(_REALM), 10: _name(*_GRANTING)})


def _message(kind: int, fields: dict[int, bytes], first: int = 0) -> bytes:
    return element(0x60 | kind, numbered({first: integer(5), first + 1: integer(kind)} | fields))


def _request(kind: int, proof: bytes, client: bytes, service: tuple[bytes, ...]) -> bytes:
    options, ciphers = element(0x03, b"\x00\x40\x81\x00\x10"), sequence(integer(_AES), integer(17))
    body = {0: options, 1: client, 2: _text(_REALM), 3: _name(*service), 5: _TIME, 7: integer(0x1234567), 8: ciphers}
    return _message(kind, {3: proof, 4: numbered(body)}, first=1)


def _reply(kind: int, account: bytes, service: tuple[bytes, ...], sealed: bytes) -> bytes:
    return _message(
        kind, {3: _text(_REALM), 4: _name(account), 5: _ticket(service, sealed), 6: _encrypted(sealed[:250])}
    )


def _ticket(service: tuple[bytes, ...], sealed: bytes) -> bytes:
    return element(0x61, numbered({0: integer(5), 1: _text(_REALM), 2: _name(*service), 3: _encrypted(sealed)}))


def _preauthentication(kind: int, value: bytes) -> bytes:
    return sequence(numbered({1: integer(kind), 2: octets(value)}))


def _encrypted(sealed: bytes) -> bytes:
    return numbered({0: integer(_AES), 2: octets(sealed)})


def _name(*parts: bytes) -> bytes:
    return numbered({0: integer(len(parts)), 1: sequence(*map(_text, parts))})


def _text(value: bytes) -> bytes:
    return element(0x1B, value)
