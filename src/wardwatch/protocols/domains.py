"""The parts of a name in DNS, and how much each looks like words.

In `a.b.example.co.uk`, the registered domain is `example.co.uk`: the label `example` and the suffix `co.uk`.
"""

import numpy as np

from wardwatch.bits import Bytes, Record, item, layout, u8
from wardwatch.jit import inlined, step

PUBLIC, LOCAL, REVERSE = range(3)
"""A local name has one label, or a last one that sites use for themselves. A reverse one ends in `arpa`."""

LETTERS = layout(
    # Of one or more labels. Letter case does not count.
    length=np.uint8,  # without dots
    labels=np.uint8,
    digits=np.uint8,
    vowels=np.uint8,
    others=np.uint8,  # bytes that are no letter, digit, hyphen or underscore
    distinct=np.uint8,  # different characters
    odd_pairs=np.uint8,  # neighbouring letters that words seldom have. Half of all pairs of random letters are odd
    switches=np.uint8,  # from a letter to a digit, or back
)

_LONGEST_LABEL, _LONGEST_NAME = 63, 255
_USUAL_FOLLOWERS = (
    "abcdefghijklmnoprstuvwxyz abeilorsuy acehiklorstuy adegilmnorsuvy abcdefghiklmnopqrstuvwxyz aefilortu "
    "aeghilnorsu aeimnortuy abcdefgklmnoprstvxz aeiou aeilnosuy abcdefiklmopstuvy abeimopsuy acdefgiklnostuvyz "
    "abcdefgiklmnoprstuvwxy aehiloprstu u abcdefgiklmnoprstuvy acehiklmnopstuwy acehilmorstuwy abcdefgilmnprst "
    "aeio aehinors aeipt aceimnopst aeio"
)  # of each letter from a to z
_FOLLOWERS = np.array([sum(1 << ord(letter) - 0x61 for letter in letters) for letters in _USUAL_FOLLOWERS.split()])
_VOWELS = sum(1 << letter - 0x61 for letter in b"aeiouy")


def _packed(words: str) -> tuple[int, ...]:
    return tuple(int.from_bytes(word.encode()) for word in words.split())


_UNDER_COUNTRIES = _packed("ac co com edu go gob gouv gov gv ltd mil ne net nhs or org plc sch")
_LOCAL_ENDINGS = _packed("corp domain home internal intranet invalid lan local localdom localhos private")
_ARPA = int.from_bytes(b"arpa")


@step
def describe(data: Bytes, start: int, event: Record) -> int:
    """Fills in an event's fields on the name at a place. Returns where it ends, or 0 if it is broken or compressed."""
    at = third = second = last = start
    while at < len(data) and 0 < u8(data, at) <= _LONGEST_LABEL:
        third, second, last = second, last, at
        at += 1 + u8(data, at)
    if at >= len(data) or u8(data, at) or at - start >= _LONGEST_NAME:
        return 0
    is_two_level = third < second and u8(data, last) == 2 and _word(data, second) in _UNDER_COUNTRIES
    domain, suffix = (third, second) if is_two_level else (second, last if second < last else at)
    ending = _word(data, last)
    event.scope = REVERSE if ending == _ARPA else LOCAL if second == last or ending in _LOCAL_ENDINGS else PUBLIC
    event.start, event.domain_start, event.end = start, domain, at
    event.domain = digest(data[domain:at], 0)
    event.host = digest(data[start:domain], event.domain)
    count_letters(data[start:domain], event.below)
    count_letters(data[domain:suffix], event.label)
    count_letters(data[suffix:at], event.suffix)
    return at + 1


def text(name: Bytes) -> str:
    """Of labels as they are sent. What may not stand in a host's name becomes `?`."""
    rest, labels = name.tobytes().lower(), []
    while rest:
        label, rest = rest[1 : 1 + rest[0]], rest[1 + rest[0] :]
        labels.append("".join(chr(one) if bytes([one]).isalnum() or one in b"-_" else "?" for one in label))
    return ".".join(labels)


@inlined
def digest(letters: Bytes, seed: int) -> int:
    for at in range(len(letters)):
        seed = with_letter(seed, u8(letters, at))
    return seed


@inlined
def with_letter(seed: int, letter: int) -> int:
    """Letter case does not count."""
    return (seed ^ (letter | 0x20)) * 0x100000001B3 + 1


@inlined
def _word(data: Bytes, label: int) -> int:
    """Its first eight letters, in lower case."""
    word = 0
    for at in range(min(u8(data, label), 8)):
        word = word << 8 | u8(data, label + 1 + at) | 0x20
    return word


@step
def count_letters(labels: Bytes, counts: Record) -> None:
    """Into counts that are all zero."""
    at = seen = 0
    while at < len(labels):
        end, earlier, was_digit = at + 1 + u8(labels, at), -1, False
        counts.labels += 1
        counts.length += u8(labels, at)
        for place in range(at + 1, end):
            byte = u8(labels, place)
            letter = (byte | 0x20) - 0x61 if 0x61 <= byte | 0x20 <= 0x7A else -1
            is_digit = 0x30 <= byte <= 0x39
            if letter >= 0:
                counts.vowels += _VOWELS >> letter & 1
                counts.odd_pairs += earlier >= 0 and not item(_FOLLOWERS, earlier) >> letter & 1
            counts.digits += is_digit
            counts.switches += (is_digit and earlier >= 0) or (was_digit and letter >= 0)
            counts.others += letter < 0 and not is_digit and byte not in (0x2D, 0x5F)
            bit = 1 << (letter if letter >= 0 else 26 + byte % 37)
            counts.distinct += not seen & bit
            seen, earlier, was_digit = seen | bit, letter, is_digit
        at = end
