"""What to simulate."""

import ipaddress
import math
from dataclasses import dataclass, field

from wardwatch.detections import FAMILIES, known_family
from wardwatch.errors import InputError
from wardwatch.simulation.attacks import ATTACKS
from wardwatch.simulation.lookalikes import LOOKALIKES
from wardwatch.simulation.rng import Rng
from wardwatch.simulation.selection import count_below
from wardwatch.simulation.wire.mirror import Mirror

LEAST_WATCHED = 600
_LIMITS = {
    "seed": (0, 2**63),
    "devices": (1, 30_000),
    "duration": (60, 31 * 86400),
    "attacks": (0, 5000),
    "lookalikes": (0, 5000),
    "activity": (0, 100),
    "flood_packets": (2000, 5_000_000),
    "snap_length": (64, 262_144),
    "vlan": (0, 4094),
}


def _without_baseline() -> tuple[str, ...]:
    return tuple(family for family in ATTACKS if not FAMILIES[family].needs_baseline)


@dataclass(frozen=True)
class Settings:
    """The defaults give a demonstration: a small ward with one plain attack of each family that needs no baseline."""

    seed: int = 0
    devices: int = 40
    duration: float = 600.0
    attacks: int = field(default_factory=lambda: len(_without_baseline()))
    families: tuple[str, ...] = field(default_factory=_without_baseline)
    lookalikes: int = 8
    variants: tuple[str, ...] = ()  # names of attack variants or look-alikes to use in place of all
    plain: bool = True  # attacks of middling strength and the commonest habits, each family in turn
    mirror: Mirror = field(default_factory=Mirror)
    snap_length: int = 262_144
    activity: float = 1.0  # multiplies the rate of the devices' routine traffic
    flood_packets: int = 40_000  # the most that one flood sends
    network: str = ""  # by default, a private network with room for the devices
    vlan: int = 0
    ipv6: bool = False
    midway: bool = True  # most lasting connections were opened before the capture began
    abrupt: bool = False  # the first attack begins with the capture
    learning: float = 0.0  # the first seconds of the duration, with no attack. A baseline is learned from them

    def __post_init__(self) -> None:
        limits = [(name, getattr(self, name), *limit) for name, limit in _LIMITS.items()]
        for name, value, low, high in limits + [(name, share, 0, 1) for name, share in vars(self.mirror).items()]:
            if not low <= value <= high:
                raise InputError(f"{name.replace('_', ' ')} must be from {low:,} to {high:,}, not {value}")
        for family in self.families:
            if known_family(family) not in ATTACKS:
                raise InputError(f"the simulator has no attack of the family {family}; it has {', '.join(ATTACKS)}")
        if self.learning and not (self.learning >= LEAST_WATCHED and self.learning + LEAST_WATCHED <= self.duration):
            raise InputError(f"a learning period and what follows it must each last {LEAST_WATCHED} seconds or more")
        self.subnet()

    def subnet(self) -> ipaddress.IPv4Network:
        if not self.network:
            return ipaddress.IPv4Network(f"10.20.0.0/{_prefix(self.devices)}")
        try:
            network = ipaddress.IPv4Network(self.network)
        except ValueError as error:
            raise InputError(f"the network must be like 10.20.0.0/24: {error}") from error
        if not 12 <= network.prefixlen <= 24 or network.num_addresses < self.devices + 8:
            raise InputError(f"the network {network} must be from /24 to /12 and hold {self.devices} devices")
        return network


def draw_settings(seed: int) -> Settings:
    """A scenario for training, with everything drawn widely and about as many packets whatever its length."""
    Settings(seed=seed)  # refuses a bad seed, for which NumPy has no clear message
    rng = Rng(seed, "settings")
    variants = [name for family in _without_baseline() for name in ATTACKS[family]]
    devices = rng.count(3, 400)
    duration = round(rng.log(1800, 12 * 3600) if rng.chance(0.3) else rng.log(120, 1800))
    base = rng.pick(f"10.{rng.integer(0, 128)}", f"172.{rng.integer(16, 32)}", "192.168")
    prefix = min(_prefix(devices), rng.pick(24, 24, 23, 22))
    return Settings(
        seed=seed,
        devices=devices,
        duration=duration,
        attacks=0 if rng.chance(0.08) else count_below(seed, variants, rng.generator.uniform(0.3, 0.52)),
        lookalikes=count_below(seed, LOOKALIKES, rng.generator.uniform(0.24, 0.39)),
        plain=False,
        mirror=Mirror(
            duplicates=rng.pick(1.0, rng.log(0.05, 1)) if rng.chance(0.15) else 0.0,
            one_way=rng.pick(1.0, rng.log(0.05, 1), rng.log(0.05, 1)) if rng.chance(0.12) else 0.0,
            loss=rng.log(0.001, 0.1) if rng.chance(0.15) else 0.0,
        ),
        activity=min(rng.log(0.3, 3), rng.log(3000, 20_000) / (devices * duration)),
        flood_packets=rng.count(15_000, 50_000),
        network=f"{base}.{4 * rng.integer(0, 60)}.0/{prefix}",
        vlan=rng.integer(2, 4000) if rng.chance(0.3) else 0,
        ipv6=rng.chance(0.4),
        midway=rng.chance(0.7),
        abrupt=rng.chance(0.4),
    )


def _prefix(devices: int) -> int:
    """Half of the addresses stay free, for the hosts that attacks and look-alikes bring and for sweeps to miss."""
    return min(24, 32 - math.ceil(math.log2(2 * devices + 40)))
