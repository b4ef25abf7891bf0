"""Whole columns of addresses and times as text, each value on a line of its own.

A compiled function here writes at a place in `text`, and returns the place after what it wrote.
"""

import numpy as np

from wardwatch.bits import Bytes, Record, Records, item, wide
from wardwatch.jit import inlined, kernel, step
from wardwatch.packets import SECOND, is_ipv4

NEWLINE = ord("\n")
_ZERO, _DOT, _COLON = b"0.:"
_HEXADECIMAL = np.frombuffer(b"0123456789abcdef", np.uint8)
_LONGEST_ADDRESS = len("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff\n")
_TIME = np.frombuffer(b"0000-00-00T00:00:00.000000000Z\n", np.uint8)


def address_lines(addresses: Records) -> str:
    """What `str(to_address(...))` gives for each."""
    text = np.empty(_LONGEST_ADDRESS * len(addresses), np.uint8)
    return str(text[: _spell_addresses(addresses, text)].data, "ascii")


def time_lines(times: Records) -> str:
    """Nanoseconds since 1970, as in `2023-11-14T22:13:20.006000000Z`."""
    text = np.tile(_TIME, len(times))
    _spell_times(times, text)
    return str(text.data, "ascii")


@inlined
def put(text: Bytes, at: int, character: int) -> int:
    text[np.uint64(at)] = character
    return at + 1


@kernel
def _spell_addresses(addresses: Records, text: Bytes) -> int:
    at = 0
    for address in addresses:
        at = put(text, _ipv4(text, at, address) if is_ipv4(address) else _ipv6(text, at, address), NEWLINE)
    return at


@inlined
def _ipv4(text: Bytes, at: int, address: Record) -> int:
    for place in range(4):
        octet = address.low >> 24 - 8 * place & 255
        # A leading zero is written over, because in a flood of forged addresses a branch would be a guess.
        put(text, at, _ZERO + octet // 100)
        at += octet >= 100
        put(text, at, _ZERO + octet // 10 % 10)
        at += octet >= 10
        at = put(text, put(text, at, _ZERO + octet % 10), _DOT)
    return at - 1


@step
def _ipv6(text: Bytes, at: int, address: Record) -> int:
    """RFC 5952: the first of the longest runs of two or more zero groups is left out."""
    gap, longest, run = 8, 1, 0
    for place in range(8):
        run = 0 if _group(address, place) else run + 1
        if run > longest:
            gap, longest = place + 1 - run, run
    for place in range(8):
        if place == gap:
            at = put(text, put(text, at, _COLON), _COLON)
        elif not gap < place < gap + longest:
            if place and place != gap + longest:
                at = put(text, at, _COLON)
            group = _group(address, place)
            for shift in range(12, -1, -4):
                if group >> shift or not shift:
                    at = put(text, at, item(_HEXADECIMAL, group >> shift & 15))
    return at


@inlined
def _group(address: Record, place: int) -> int:
    return wide((address.high if place < 4 else address.low) >> 48 - 16 * (place & 3) & 0xFFFF)


@kernel
def _spell_times(times: Records, text: Bytes) -> None:
    """Fill in the digits of one `_TIME` for each."""
    at = 0
    for time in times:
        seconds = time // SECOND
        year, month, day = _date(seconds // 86400)
        at = _digits(text, at, year, 4)
        for part in (month, day, seconds // 3600 % 24, seconds // 60 % 60, seconds % 60):
            at = _digits(text, at + 1, part, 2)
        at = _digits(text, at + 1, time % SECOND, 9) + len("Z\n")


@inlined
def _date(days: int) -> tuple[int, int, int]:
    """So many days after 1970 began. Counted from 1 March of the year 0, a leap day ends its year and its century."""
    quarter_days = 4 * (days + 719_468) + 3
    century, quarter_days = quarter_days // 146_097, quarter_days % 146_097 | 3
    year, day = 100 * century + quarter_days // 1461, quarter_days % 1461 // 4
    month = (5 * day + 2) // 153
    return year + (month >= 10), (month + 2) % 12 + 1, day - (153 * month + 2) // 5 + 1


@inlined
def _digits(text: Bytes, at: int, number: int, count: int) -> int:
    for place in range(count):
        put(text, at + count - 1 - place, _ZERO + number % 10)
        number //= 10
    return at + count
