"""Echo requests and replies of ICMP (RFC 792) and ICMPv6 (RFC 4443). A message opens with its ICMP header."""

from wardwatch.packets import ICMP, ICMPV6
from wardwatch.protocols.messages import Match, Protocol

REQUESTS = (8, 128)
HEADER, LONGEST_PAYLOAD = 8, 256
"""Bytes. Of a longer payload, only the beginning is given."""

PROTOCOL = Protocol(
    "ICMP echo",
    (
        Match(ICMP, opening=b"\x00", mask=b"\xf7", longest=HEADER + LONGEST_PAYLOAD),
        Match(ICMPV6, opening=b"\x80", mask=b"\xfe", longest=HEADER + LONGEST_PAYLOAD),
    ),
    lambda messages: messages,
    per_second=40_000,
)
