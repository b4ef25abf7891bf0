"""Hosts as array rows, with IPv4 and IPv6 addresses in one integer.

An IPv6 address is a top byte that selects one of a few prefixes, and 56 bits of interface id.
"""

import ipaddress
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Hosts = NDArray[Any]

HOST = np.dtype(
    [
        ("ip", "i8"),
        ("mac", "i8"),  # the router's, for a host behind one
        ("hop", "i8"),  # the address that neighbours resolve to reach it; 0 where nobody asks
        ("delay", "f4"),  # round trip from the mirror port, in seconds
        ("ttl", "u1"),  # as the mirror port sees it
        ("stack", "u1"),
    ],
    align=True,
)
LINUX, WINDOWS, EMBEDDED = range(3)
INITIAL_TTL = np.array([64, 128, 255])

PREFIX_SHIFT = 56
_PREFIXES = (0, 0xFD00_0057_0001_0001, 0xFD00_0057_0001_0002, 0xFF02 << 48, 0xFE80 << 48)
PREFIXES = np.array(_PREFIXES, np.uint64).view(np.int64)
LINK_V6, REMOTE_V6, GROUP_V6, _LINK_LOCAL = (index << PREFIX_SHIFT for index in (1, 2, 3, 4))
INTERFACE_ID = (1 << PREFIX_SHIFT) - 1
BROADCAST_MAC = (1 << 48) - 1
GROUP_BIT = 1 << 40
GROUP_MAC_V6 = 0x3333 << 32


def packed(ip: int) -> bytes:
    return ip.to_bytes(4) if ip < LINK_V6 else (_PREFIXES[ip >> PREFIX_SHIFT] << 64 | ip & INTERFACE_ID).to_bytes(16)


def ip_text(ip: int) -> str:
    return str(ipaddress.ip_address(packed(ip)))


def ips(*groups: Hosts) -> tuple[str, ...]:
    """The distinct addresses of some hosts, as a labels file spells them."""
    return tuple(ip_text(ip) for ip in dict.fromkeys(ip for hosts in groups for ip in hosts["ip"].tolist()))


def macs(hosts: Hosts) -> tuple[str, ...]:
    return tuple(mac.to_bytes(6).hex(":") for mac in hosts["mac"].tolist())


def networks(hosts: Hosts) -> tuple[str, ...]:
    """The networks that cover a range of addresses exactly, with the .0 and .255 at its ends."""
    low, high = int(hosts["ip"].min()), int(hosts["ip"].max())
    ends = low - (low & 0xFF == 1), high + (high & 0xFF == 254)
    first, last = (ipaddress.ip_address(ip_text(ip)) for ip in ends)
    blocks = ipaddress.summarize_address_range(first, last)
    return tuple(str(block if block.num_addresses > 1 else block.network_address) for block in blocks)


def changed(hosts: Hosts, **fields: Any) -> Hosts:
    """A copy with other values; one host becomes as many as there are values."""
    result = np.empty(np.broadcast(hosts, *fields.values()).shape, HOST)
    result[:] = hosts
    for name, values in fields.items():
        result[name] = values
    return result


def link_local(hosts: Hosts) -> Hosts:
    """The same machines by their addresses in fe80::/64."""
    address = _LINK_LOCAL | hosts["ip"] & INTERFACE_ID
    return changed(hosts, ip=address, hop=address)


def on_link(hosts: Hosts) -> bool:
    return bool(hosts["hop"][0] == hosts["ip"][0])


def is_v6(hosts: Hosts) -> bool:
    return bool(hosts["ip"][0] >= LINK_V6)


def group(address: str) -> Hosts:
    """A broadcast or multicast address as a destination."""
    parsed = ipaddress.ip_address(address)
    ip, mac = int(parsed), BROADCAST_MAC
    if parsed.version == 6:
        ip, mac = GROUP_V6 | ip & INTERFACE_ID, GROUP_MAC_V6 | ip & 0xFFFFFFFF
    elif parsed.is_multicast:
        mac = 0x01005E << 24 | ip & 0x7FFFFF
    return changed(np.zeros(1, HOST), ip=ip, mac=mac)


EVERYONE = group("255.255.255.255")
ALL_NODES = group("ff02::1")
