"""VNC's password check (RFC 6143, 7.1.3 and 7.2.2), on any port. It has no accounts."""

from wardwatch.packets import TCP
from wardwatch.protocols.logins import ACCEPTED, OFFERED, REFUSED, Step, account_hash
from wardwatch.protocols.messages import Header, Match, Protocol, one_by_one

_RESPONSE_BYTES = 16


def _step(header: Header, data: bytes) -> Step | None:
    if header.from_client:
        return Step(OFFERED, account_hash("")) if header.length == _RESPONSE_BYTES else None
    if data == bytes(4):
        return Step(ACCEPTED)
    return Step(REFUSED) if data[:4] in (b"\0\0\0\1", b"\0\0\0\2") else None


PROTOCOL = Protocol("VNC", (Match(TCP, opening=b"RFB 00", terminator=b"", most=10, longest=64),), one_by_one(_step))
