"""NTLM's last message ([MS-NLMP] 2.2.1.3), wherever another protocol carries it."""

import struct

from wardwatch.protocols.logins import OFFERED, Step, account_hash

_AUTHENTICATE = b"NTLMSSP\0\3\0\0\0"


def offer(token: bytes, exchange: int = 0) -> Step | None:
    """None for any other token, and for an anonymous login. The token may be wrapped, as in SPNEGO."""
    if (start := token.find(_AUTHENTICATE)) < 0:
        return None
    size, at = struct.unpack_from("<H2xI", token, start + 36)
    name = token[start + at : start + at + size]
    is_unicode = b"\0" in name or (size % 2 == 0 and token[start + 60] & 1)
    text = name.decode("utf-16-le" if is_unicode else "latin-1", "replace")
    return Step(OFFERED, account_hash(text) if len(name) == size else 0, exchange=exchange) if size else None
