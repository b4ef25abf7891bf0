"""Where a packet says what its sender is called. Each finder returns a start and an end, equal if there is no name."""

from wardwatch.bits import Bytes, Record, be16, be32, be64, u8
from wardwatch.jit import inlined, step
from wardwatch.packets import is_ipv4
from wardwatch.protocols.labels import after_name, first_label
from wardwatch.protocols.session import text

NAME_KINDS = 5
DHCP_NAME, MDNS_NAME, HL7_APPLICATION, AE_TITLE, IMPLEMENTATION = range(NAME_KINDS)
LONGEST_NAME = 63

_MSH, _BAR, _CARET = text(b"MSH"), text(b"|"), text(b"^")
_DHCP_COOKIE, _DHCP_OPTIONS = 0x63825363, 240
_PAD, _HOST_NAME, _END = 0, 12, 255
_A, _AAAA = 1, 28
_USER_INFORMATION, _VERSION_NAME = 0x5000, 0x55
_LONGEST_USER_INFORMATION = 8192


@step
def sending_application(data: Bytes) -> tuple[int, int]:
    """MSH-3, in a segment that starts with an HL7 message. MSH-1 is the separator, and MSH-2 four or five more."""
    at = 1 if len(data) and u8(data, 0) == 0x0B else 0
    if len(data) < at + 10 or be32(data, at) >> 8 != _MSH:
        return 0, 0
    separator = u8(data, at + 3)
    start = at + (9 if u8(data, at + 8) == separator else 10)
    if u8(data, start - 1) == separator and (separator == _BAR or u8(data, at + 4) == _CARET):
        for end in range(start, min(len(data), start + LONGEST_NAME + 1)):
            if u8(data, end) == separator:
                return start, end
            if u8(data, end) < 0x20:  # the header has ended, and the next segment is about a patient
                break
    return 0, 0


@inlined
def own_title(data: Bytes) -> tuple[int, int]:
    """The calling AE title of a DICOM association request, or the called one of its acceptance (PS3.8, 9.3.2-3)."""
    if len(data) < 76 or be16(data, 74) != 0x1000 or not u8(data, 7) & 1:
        return 0, 0
    return (26, 42) if be16(data, 0) == 0x0100 else (10, 26) if be16(data, 0) == 0x0200 else (0, 0)


@step
def version_name(data: Bytes) -> tuple[int, int]:
    """The implementation version name (PS3.7, D.3.3.2), in the last segment of a DICOM association's request or answer.

    A request often takes several segments, so its last item is found from the end: its parts must fill it exactly.
    """
    for first in range(max(len(data) - _LONGEST_USER_INFORMATION, 0), len(data) - 8):
        if be16(data, first) == _USER_INFORMATION and first + 4 + be16(data, first + 2) == len(data):
            at, start, end = first + 4, 0, 0
            while at + 4 <= len(data) and u8(data, at) >> 4 == 5:
                if u8(data, at) == _VERSION_NAME and be16(data, at + 2) <= 16:
                    start, end = at + 4, at + 4 + be16(data, at + 2)
                at += 4 + be16(data, at + 2)
            return (start, end) if at == len(data) else (0, 0)
    return 0, 0


@step
def dhcp_host_name(data: Bytes) -> tuple[int, int]:
    """Option 12 (RFC 2132) of a request that no relay has passed on."""
    if len(data) < _DHCP_OPTIONS or u8(data, 0) != 1 or be32(data, 24) or be32(data, 236) != _DHCP_COOKIE:
        return 0, 0
    at = _DHCP_OPTIONS
    while at + 2 <= len(data) and u8(data, at) != _END:
        end = at + 1 if u8(data, at) == _PAD else at + 2 + u8(data, at + 1)
        if u8(data, at) == _HOST_NAME and end <= len(data):
            return at + 2, end
        at = end
    return 0, 0


@step
def mdns_host_name(data: Bytes, source: Record) -> tuple[int, int]:
    """The first label of the name that a response gives to its own source address (RFC 6762, RFC 1035)."""
    if len(data) < 12 or not u8(data, 2) & 0x80:
        return 0, 0
    at = 12
    for _ in range(min(be16(data, 4), len(data))):
        at = after_name(data, at) + 4
    while True:
        fields = after_name(data, at)
        if fields + 10 > len(data):
            return 0, 0
        kind, size, value = be16(data, fields), be16(data, fields + 8), fields + 10
        if value + size > len(data):
            return 0, 0
        if kind == _A and size == 4 and is_ipv4(source) and be32(data, value) == source.low & 0xFFFFFFFF:
            return first_label(data, at)
        if kind == _AAAA and size == 16 and be64(data, value) == source.high and be64(data, value + 8) == source.low:
            return first_label(data, at)
        at = value + size
