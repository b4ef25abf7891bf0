"""Which devices an incident is about."""

import math
from dataclasses import replace

from wardwatch.incidents import Incident, Named
from wardwatch.inventory.assets import Assets
from wardwatch.inventory.devices import Device
from wardwatch.inventory.naming import named
from wardwatch.inventory.register import Register


def with_devices(incident: Incident, register: Register, assets: Assets | None) -> Incident:
    # What was learned after the evidence may or may not be in this batch, so it is left out.
    before = max(incident.opened.timestamp(), math.floor(incident.last_seen.timestamp()) + 1)
    vlan, mac = incident.vlan, incident.attacker_mac

    def at(address: str) -> Device | None:
        if device := register.holder(address, vlan, before):
            return device
        device = _with_asset(Device(f"{vlan or 0}/{address}", 0, 0, None, vlan, (address,)), assets)
        return device if device.is_listed else None

    def shown(device: Device | None) -> Named | None:
        return named(device, register.named_at.get(device.id, 0) < before) if device else None

    suspect = at(incident.attacker)
    if incident.family == "spoofing" and mac:
        identity = f"{vlan or 0}/{mac}"
        suspect = register.devices.get(identity) or _with_asset(Device(identity, 0, 0, mac, vlan), assets)
    elif suspect and mac and suspect.mac and suspect.vlan == vlan:
        suspect = suspect if suspect.mac == mac else None  # or else the packets only borrowed its address
    elif incident.family == "flood" and incident.attackers > 1:
        suspect = None  # behind a router, nothing tells a crowd's addresses from forged ones
    attacker, victim = incident.attacker_device or shown(suspect), incident.victim_device or shown(at(incident.victim))
    is_critical = any(device and device.criticality == "high" for device in (attacker, victim))
    severity = max(incident.severity - is_critical, 1)
    return replace(incident, attacker_device=attacker, victim_device=victim, severity=severity)


def _with_asset(device: Device, assets: Assets | None) -> Device:
    """A party that has not made it into the inventory may still be on the asset list."""
    if assets:
        assets.describe(device, device.addresses)
    return device
