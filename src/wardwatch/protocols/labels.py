"""Names as DNS spells them: labels, each after its length, and pointers to earlier ones."""

from wardwatch.bits import Bytes, be16, u8
from wardwatch.jit import inlined

_MOST_POINTERS = 16


@inlined
def after_name(data: Bytes, at: int) -> int:
    """Past the end of the data, if the name is cut off."""
    while at < len(data) and 0 < u8(data, at) < 0xC0:
        at += 1 + u8(data, at)
    return at + (2 if at < len(data) and u8(data, at) else 1)


@inlined
def first_label(data: Bytes, at: int) -> tuple[int, int]:
    """Where it starts and ends. Those are equal if the name is broken."""
    for _ in range(_MOST_POINTERS):
        if at + 2 > len(data):
            break
        if u8(data, at) < 0xC0:
            end = at + 1 + u8(data, at)
            return (at + 1, end) if end <= len(data) else (0, 0)
        at = be16(data, at) & 0x3FFF
    return 0, 0
