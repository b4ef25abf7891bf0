"""What a host has been seen to do for others. The tracker learns it, and the inventory keeps it."""

from collections.abc import Iterable

NAMES: tuple[str, ...] = ("router", "nat", "failover", "bridge", "dhcp_server", "resolver", "domain_controller")
NAMES += ("file_server", "pacs", "broker", "poller")
ROUTER, NAT, FAILOVER, BRIDGE, DHCP_SERVER, RESOLVER, DOMAIN_CONTROLLER, FILE_SERVER, PACS, BROKER, POLLER = (
    1 << bit for bit in range(len(NAMES))
)


def mask_of(names: Iterable[str]) -> int:
    """A later release's roles are left out."""
    return sum(1 << NAMES.index(name) for name in set(names) if name in NAMES)
