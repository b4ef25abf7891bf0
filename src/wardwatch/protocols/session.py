"""What is remembered of one connection's content, and what one segment of it showed."""

import numpy as np

from wardwatch.bits import Bytes, layout, u8
from wardwatch.jit import inlined

UNDECIDED, OTHER, MQTT, HL7, DICOM, SSH, FTP, TELNET = range(8)
SMB, RDP, COAP = range(8, 11)
"""These are recognised and not followed, so no session has them."""

SESSION = layout(
    head=np.int64,  # the bytes of a header that is not yet whole
    secret=np.int64,  # a hash of the credentials last offered
    skip=np.uint32,  # bytes left of the message in hand
    tries=np.uint8,  # segments that did not show the protocol
    answered=np.bool_,  # whether the server spoke last
    protocol=np.uint8,
    have=np.uint8,  # how many bytes `head` holds, or the state of a text parser
    version=np.uint8,
    from_start=np.bool_,  # the client's next byte is the first that it sends
    trusted=np.bool_,  # message boundaries are certain. Nothing is called broken without this
    lost=np.bool_,  # message boundaries are unknown until the next segment
    aligned=np.uint8,  # segments in a row that ended on a boundary while not trusted
    replies=np.uint8,
    changes=np.uint8,
    accepted=np.bool_,
)
FINDINGS = layout(
    messages=np.int32,
    broken=np.int32,
    connects=np.int32,
    publishes=np.int32,
    offers=np.int32,  # of the credentials in the session's `secret`
    refusals=np.int32,
    accepted=np.int32,
)

INCOMPLETE, INVALID = -1, -2
"""In place of a body's length: the header needs more bytes, or cannot be one."""


def text(word: bytes) -> int:
    """A short word as the integer that `be32` and its kin read."""
    return int.from_bytes(word)


@inlined
def rolled(digest: int, data: Bytes, start: int, end: int) -> int:
    """Extend a hash by some bytes. The result does not depend on how they were split into segments."""
    for at in range(start, end):
        digest = (digest ^ u8(data, at)) * 0x100000001B3 + 1
    return digest
