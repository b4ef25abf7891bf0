"""A hospital's asset list."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from wardwatch.incidents import Criticality
from wardwatch.inventory.devices import Device


@dataclass(frozen=True, slots=True)
class Asset:
    name: str | None = None
    ward: str | None = None
    criticality: Criticality | None = None
    has_mac: bool = False


@dataclass(frozen=True)
class Assets:
    by_mac: dict[str, Asset] = field(default_factory=dict)
    by_address: dict[str, Asset] = field(default_factory=dict)

    def find(self, mac: str | None, addresses: Iterable[str]) -> Asset | None:
        """A listed MAC decides, since leases pass on. Behind a router only the address can."""
        if mac in self.by_mac:
            return self.by_mac[mac]
        found = (self.by_address[address] for address in addresses if address in self.by_address)
        return next((asset for asset in found if not (mac and asset.has_mac)), None)

    def describe(self, device: Device, addresses: Iterable[str]) -> bool:
        """Give a device that holds these addresses what the list says of it. Returns whether that changed it."""
        asset = self.find(device.mac, addresses)
        listed = (asset.name, asset.ward, asset.criticality, True) if asset else (None, None, None, False)
        before = device.name, device.ward, device.criticality, device.is_listed
        device.name, device.ward, device.criticality, device.is_listed = listed
        return listed != before
