"""Recognising the applications that no reader follows: SMB, RDP and CoAP."""

import numpy as np

from wardwatch.bits import Bytes, be16, be32, item, u8
from wardwatch.jit import inlined, step
from wardwatch.protocols import hl7
from wardwatch.protocols.session import COAP, DICOM, FTP, HL7, MQTT, RDP, SMB, SSH, TELNET, UNDECIDED, text

MEDICAL = {HL7: "HL7", DICOM: "DICOM", MQTT: "MQTT", COAP: "CoAP"}
APPLICATIONS = MEDICAL | {SSH: "SSH", TELNET: "Telnet", FTP: "FTP", SMB: "SMB", RDP: "RDP"}

_SMB, _COOKIE, _HEADER = text(b"SMB"), text(b"Cook"), text(b"MSH|")
_COAP_PORT, _URI_PATH, _PAYLOAD_MARKER = 5683, 11, 0xFF
_IS_COAP_OPTION = np.zeros(293, np.bool_)
_IS_COAP_OPTION[[1, 3, 4, 5, 6, 7, 8, 9, 11, 12, 14, 15, 16, 17, 19, 20, 23, 27, 28, 31, 35, 39, 60, 252, 258, 292]] = 1


@inlined
def of_segment(data: Bytes, port: int, sent_before: int) -> int:
    """What a client's segment shows, in a connection whose start showed nothing."""
    if len(data) >= 15:
        if u8(data, 0) == 0 and u8(data, 4) >= 0xFC and be32(data, 4) & 0xFFFFFF == _SMB:
            return SMB
        # Others, such as S7, also open with an X.224 request in a TPKT. RDP's holds a cookie or a negotiation.
        is_request = be32(data, 0) == 0x03000000 | len(data) and u8(data, 5) == 0xE0
        if is_request and (be32(data, 11) == _COOKIE or (u8(data, 11) == 1 and be16(data, 13) == 0x0800)):
            return RDP
        if hl7.opens(data) or (sent_before == 1 and be32(data, 0) == _HEADER):  # some send the start byte alone
            return HL7
    return SMB if port == 445 or port == 139 else RDP if port == 3389 else UNDECIDED


@inlined
def of_datagram(data: Bytes, port: int) -> int:
    is_candidate = len(data) >= 4 and u8(data, 0) >> 6 == 1 and u8(data, 0) & 15 <= 8
    return COAP if is_candidate and _is_coap(data, port == _COAP_PORT) else UNDECIDED


@step
def _is_coap(data: Bytes, is_expected: bool) -> bool:
    """RFC 7252, section 3. Its header is easily met by chance, so on other ports it must be a request for a path."""
    code, at = u8(data, 1), 4 + (u8(data, 0) & 15)
    if not (1 <= code <= 7 and not u8(data, 0) & 0x20) and not (is_expected and code >> 5 in (0, 2, 4, 5)):
        return False
    number, has_path = 0, False
    while at < len(data) and u8(data, at) != _PAYLOAD_MARKER:
        first = u8(data, at)
        delta, at = _extended(data, at + 1, first >> 4)
        size, at = _extended(data, at, first & 15)
        number += delta
        if not is_expected and not (number < len(_IS_COAP_OPTION) and item(_IS_COAP_OPTION, number)):
            return False
        has_path |= number == _URI_PATH
        at += size
    return at <= len(data) and at != len(data) - 1 and (is_expected or has_path)  # a marker needs a payload


@inlined
def _extended(data: Bytes, at: int, nibble: int) -> tuple[int, int]:
    """An option's delta or length, and where the next field starts: past the end, if it is broken."""
    if nibble < 13:
        return nibble, at
    if nibble == 15 or at + nibble - 12 > len(data):
        return 0, len(data) + 1
    return (13 + u8(data, at), at + 1) if nibble == 13 else (269 + be16(data, at), at + 2)
