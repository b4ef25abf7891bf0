"""What configures a host: DHCP (RFC 2131), DHCPv6 (RFC 8415) and router advertisements (RFC 4861 and 8106)."""

import struct
from collections.abc import Mapping, Sequence

from wardwatch.simulation.wire.addresses import packed
from wardwatch.simulation.wire.payloads import prefixed

SERVER, CLIENT, PXE, CLIENT_V6, SERVER_V6 = 67, 68, 4011, 546, 547
DISCOVER, OFFER, REQUEST, DECLINE, ACK = range(1, 6)
SOLICIT, ADVERTISE, REQUEST_V6, REPLY = 1, 2, 3, 7
MASK, ROUTERS, RESOLVERS, HOST_NAME, WANTED_ADDRESS, LEASE_TIME, KIND, SERVER_ID = 1, 3, 6, 12, 50, 51, 53, 54
WANTED_OPTIONS, VENDOR_CLASS, CLIENT_ID, BOOT_FILE, PROXY_SCRIPT = 55, 60, 61, 67, 252
ROUTER_SOLICITATION, ROUTER_ADVERTISEMENT = 133, 134
HIGH_PREFERENCE, LOW_PREFERENCE = 0x08, 0x18


def dhcp(
    kind: int,
    transaction: int,
    mac: int,
    options: Mapping[int, bytes],
    *,
    held: int = 0,
    given: int = 0,
    relay: int = 0,
    broadcast: bool = False,
) -> bytes:
    """`held` is the address that the client has already, and `given` the one that the server hands out."""
    operation, hops = 2 if kind in (OFFER, ACK) else 1, int(relay > 0)
    fixed = struct.pack(">4BI2xHII4xI", operation, 1, 6, hops, transaction, broadcast << 15, held, given, relay)
    listed = b"".join(bytes([code]) + prefixed(value, 1) for code, value in {KIND: bytes([kind]), **options}.items())
    return (fixed + mac.to_bytes(6) + bytes(202) + b"\x63\x82\x53\x63" + listed + b"\xff").ljust(300, b"\0")


def dhcp_v6(
    kind: int, transaction: int, client: int, server: int = 0, address: int = 0, resolvers: Sequence[int] = ()
) -> bytes:
    """The client and the server are known by ids made from their MACs. A server with no address to give says so."""
    serves = kind in (ADVERTISE, REPLY)
    lease = _option_v6(5, packed(address) + struct.pack(">II", 3600, 7200)) if address else b""
    none_left = _option_v6(13, b"\x00\x02") if serves and not address else b""
    options = {
        1: b"\x00\x03\x00\x01" + client.to_bytes(6),
        2: b"\x00\x03\x00\x01" + server.to_bytes(6) if server else b"",
        3: struct.pack(">3I", 1, 1800 * serves, 2880 * serves) + lease + none_left,
        6: b"" if serves else b"\x00\x17\x00\x18",  # asks for resolvers and a search list
        8: b"" if serves else bytes(2),  # the time that has elapsed
        23: b"".join(map(packed, resolvers)),
    }
    listed = b"".join(_option_v6(code, value) for code, value in options.items() if value)
    return bytes([kind]) + (transaction & 0xFFFFFF).to_bytes(3) + listed


def _option_v6(code: int, value: bytes) -> bytes:
    return code.to_bytes(2) + prefixed(value)


def link_address(mac: int) -> bytes:
    return b"\x01\x01" + mac.to_bytes(6)


def advertisement(mac: int, prefixes: Sequence[bytes], resolvers: Sequence[int]) -> bytes:
    """What follows the router's lifetime. Each prefix is the first half of an address."""
    options = [struct.pack(">4B2I4x", 3, 4, 64, 0xC0, 2_592_000, 604_800) + prefix + bytes(8) for prefix in prefixes]
    if resolvers:
        options.append(struct.pack(">BB2xI", 25, 1 + 2 * len(resolvers), 1800) + b"".join(map(packed, resolvers)))
    return bytes(8) + link_address(mac) + b"".join(options)
