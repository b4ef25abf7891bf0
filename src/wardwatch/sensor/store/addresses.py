"""Addresses in a form that sorts as their numbers do, so that a network is a range of an index."""

import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from wardwatch.sensor.store.records import key

Range = tuple[str, str]  # both ends belong to it


def address_key(text: str) -> str:
    try:
        return _key(ip_address(text))
    except ValueError:
        return f"?{key(text)}"


def address_ranges(text: str) -> list[Range]:
    """What an address, a network or the start of an address stands for. Other text stands for nothing."""
    if not re.fullmatch(r"[0-9a-f.:]+(/[0-9.]+)?", text):
        return []
    if not text.endswith("::"):
        with suppress(ValueError):
            network = ip_network(text, strict=False)
            return [(_key(network.network_address), _key(network.broadcast_address))]
    if re.fullmatch(r"(\d{1,3}\.){1,3}\d{0,3}", text):
        return _starts("4", text.split("."), base=10, digits=2, width=8)
    if re.fullmatch(r"([0-9a-f]{1,4}:){1,7}([0-9a-f]{0,4}|:)", text):
        return _starts("6", text.replace("::", ":").split(":"), base=16, digits=4, width=32)
    return []


def mac_start(text: str) -> str | None:
    """A MAC, or at least its maker's half, as the store spells it."""
    if not re.fullmatch(r"[0-9a-f]{2}([-: ][0-9a-f]{2})+[-:]?|[0-9a-f]{4}([-.][0-9a-f]{2,4})+|[0-9a-f]+", text):
        return None
    digits = re.sub(r"[-:. ]", "", text)
    return ":".join(re.findall("..?", digits)) if 6 <= len(digits) <= 12 else None


def _key(address: IPv4Address | IPv6Address) -> str:
    return f"{address.version}{address.packed.hex()}"


def _starts(version: str, groups: list[str], base: int, digits: int, width: int) -> list[Range]:
    """The last group may be half typed: "10.2" starts 10.2.0.1, 10.20.0.1 and 10.200.0.1."""
    *whole, last = groups
    most = 16**digits - 1
    if any(int(group, base) > most for group in whole):
        return []
    spans = [(0, most)]
    if last:
        typed = int(last, base)
        spans = [(typed * base**more, (typed + 1) * base**more - 1) for more in range(4 if typed else 1)]
    head = "".join(f"{int(group, base):0{digits}x}" for group in whole)
    return [
        (
            version + f"{head}{low:0{digits}x}".ljust(width, "0"),
            version + f"{head}{min(high, most):0{digits}x}".ljust(width, "f"),
        )
        for low, high in spans
        if low <= most
    ]
