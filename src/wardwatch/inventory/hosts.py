"""Naming hosts in rules and suppressions, and telling the internet from the site."""

import re
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from wardwatch.inventory.devices import Device
from wardwatch.traffic.labels import party

_NOT_INTERNET = [
    ip_network(text)
    for text in (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16"),
        *("0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3", "::/127", "fc00::/6"),
    )
]
_MEANT_AS_ADDRESS = re.compile(
    r"\d+\.\d+\.[\d.*/ ,-]*|[\d.]+/\d*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:./]*|([0-9a-f]{2}-){4}.*|([0-9a-f]{4}\.){2}.*"
)


def is_internet(host: str) -> bool:
    """Of an address or a device's id. A device is never the internet, whatever its address."""
    return "/" not in host and _is_public(host)


@lru_cache(maxsize=4096)
def _is_public(text: str) -> bool:
    address = ip_address(text)
    return not any(address in network for network in _NOT_INTERNET)


def host_id(device: Device | None, address: str) -> str:
    return device.id if device else address


def looks_like_address(text: str) -> bool:
    return bool(_MEANT_AS_ADDRESS.fullmatch(text.lower()))


@lru_cache(maxsize=4096)
def hosts_of(text: str) -> IPv4Network | IPv6Network | str:
    """A network, which may be of one address, or a MAC in its usual form. Anything else raises ValueError."""
    usual = party(text.strip().lower())
    return usual if re.fullmatch(r"(\w\w:){5}\w\w", usual) else ip_network(usual)


def covers(text: str, address: str, mac: str | None) -> bool:
    hosts = hosts_of(text)
    return hosts == mac if isinstance(hosts, str) else _address(address) in hosts


_address = lru_cache(maxsize=4096)(ip_address)
