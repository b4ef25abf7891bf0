"""Places attacks and look-alikes in a ward's routine, and writes the capture and its labels."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from wardwatch.errors import InputError
from wardwatch.simulation.attacks import ATTACKS, policy
from wardwatch.simulation.lookalikes import LOOKALIKES
from wardwatch.simulation.regulars import Regulars
from wardwatch.simulation.routine import start_routine
from wardwatch.simulation.settings import LEAST_WATCHED, Settings
from wardwatch.simulation.ward import Cast, Ward
from wardwatch.simulation.wire.addresses import ips
from wardwatch.simulation.wire.frames import CaptureWriter, timestamp
from wardwatch.simulation.wire.packets import Packets
from wardwatch.traffic.labels import POLICY, Attack, labels_path, write_labels
from wardwatch.writing import whole_file

_VARIANTS = {family: list(variants) for family, variants in ATTACKS.items()} | {POLICY: list(policy.VARIANTS)}
_FAMILY = {name: family for family, variants in _VARIANTS.items() for name in variants}
_LATEST_START = 0.6  # of the duration, which leaves the rest for the attack or look-alike itself


@dataclass(frozen=True)
class Lookalike:
    """Benign traffic that resembles an attack: its main hosts, and its first and last packet in epoch seconds."""

    name: str
    hosts: tuple[str, ...]
    start: float
    end: float


@dataclass
class Simulation:
    """What a capture holds, in order of time."""

    attacks: list[Attack] = field(default_factory=list)
    lookalikes: list[Lookalike] = field(default_factory=list)
    packets: int = 0


def learning_path(capture: Path) -> Path:
    return capture.with_name(f"{capture.stem}.learning.pcap")


def simulate(path: Path, settings: Settings, progress: Callable[[float], object] | None = None) -> Simulation:
    """Write a pcap file and its labels. `progress` is told the simulated seconds that are done.

    A learning period goes to a file of its own, at `learning_path`.
    """
    if path.suffix.lower() in (".gz", ".pcapng", ".csv"):
        raise InputError(f"{path}: the simulator writes uncompressed pcap; give a name that ends in .pcap")
    paths = [learning_path(path), path] if settings.learning else [path]
    ward, result = Ward(settings), Simulation()
    slices = play(ward, result)
    with ExitStack() as stack:
        files = [stack.enter_context(stack.enter_context(whole_file(each)).open("wb")) for each in paths]
        writers = [CaptureWriter(file, ward.epoch, settings.vlan, settings.snap_length) for file in files]
        for packets in slices:
            learned = np.searchsorted(packets["time"], settings.learning)
            writers[0].write(packets[:learned], ward.timeline.payloads)
            writers[-1].write(packets[learned:], ward.timeline.payloads)
            if progress and len(packets):
                progress(float(packets["time"][-1]))
        result.packets = writers[-1].packets
        result.attacks.sort(key=lambda attack: attack.start)
        result.lookalikes.sort(key=lambda lookalike: lookalike.start)
        for each in paths:
            write_labels(result.attacks if each == path else [], labels_path(each))
    return result


def play(ward: Ward, result: Simulation) -> Iterator[Packets]:
    """The packets as the mirror port shows them, a slice at a time. Attacks and look-alikes are noted in `result`."""
    events = _plan(ward, result)
    start_routine(ward)
    for packets in ward.timeline.slices(events):
        ward.settings.mirror.distort(packets, ward.dice.rng)
        yield packets


def _plan(ward: Ward, result: Simulation) -> list[tuple[float, Callable[[float], None]]]:
    settings, rng = ward.settings, ward.dice.rng
    for name in settings.variants:
        if name not in _FAMILY and name not in LOOKALIKES:
            raise InputError(f"the variant {name!r} is not one of {', '.join([*_FAMILY, *LOOKALIKES])}")
    attacks = [name for name in _FAMILY if name in settings.variants] or list(_FAMILY)
    attacks = [name for name in attacks if _FAMILY[name] in settings.families]
    if settings.attacks and not attacks:
        raise InputError("no attack variant belongs to the chosen families")
    variants = {name: variant for family in ATTACKS.values() for name, variant in family.items()}
    if settings.learning:
        regulars = Regulars(ward)
        variants |= {name: partial(sign, regulars=regulars) for name, sign in policy.VARIANTS.items()}
    elif POLICY in settings.families:
        raise InputError("the family policy needs a learning period")
    if settings.plain:
        attacks.sort(key=lambda name: _VARIANTS[_FAMILY[name]].index(name))
    else:
        rng.shuffle(attacks)
    lookalikes = [name for name in LOOKALIKES if name in settings.variants] or list(LOOKALIKES)
    rng.shuffle(lookalikes)
    events: list[Callable[[float], None]] = [
        *(partial(_attack, ward, result, name, variants[name]) for name in islice(cycle(attacks), settings.attacks)),
        *(partial(_lookalike, ward, result, name) for name in islice(cycle(lookalikes), settings.lookalikes)),
    ]
    return list(zip(_starts(ward), events, strict=True))


def _starts(ward: Ward) -> list[float]:
    """Of the attacks, and then of the look-alikes."""
    settings, rng = ward.settings, ward.dice.rng
    if settings.learning:
        earliest = np.repeat([settings.learning + 10, 10], [settings.attacks, settings.lookalikes])
        return list(rng.uniform(earliest, settings.duration - LEAST_WATCHED / 2).tolist())
    # A large ward's long capture has events to its end; they still get a day to run in.
    latest = max(_LATEST_START * settings.duration, settings.duration - 86400)
    starts = rng.uniform(0.02 * settings.duration, latest, settings.attacks + settings.lookalikes)
    if settings.abrupt and settings.attacks:
        starts[0] = 0
    return list(starts.tolist())


def _attack(ward: Ward, result: Simulation, name: str, variant: Callable[[Ward, float], Cast], start: float) -> None:
    ward.dice.plain = ward.settings.plain
    with ward.timeline.recording() as parts:
        cast = variant(ward, start)
    ward.dice.plain = False
    for part in parts:
        part["attack"] = True
    note = f"{name} {cast.detail}"
    result.attacks.append(Attack(_FAMILY[name], cast.attackers, cast.victims, *_extent(ward, parts), note))


def _lookalike(ward: Ward, result: Simulation, name: str, start: float) -> None:
    with ward.timeline.recording() as parts:
        hosts = LOOKALIKES[name](ward, start)
    if any(part["time"].min() < ward.settings.duration for part in parts if len(part)):
        result.lookalikes.append(Lookalike(name, ips(hosts), *_extent(ward, parts)))


def _extent(ward: Ward, parts: list[Packets]) -> tuple[float, float]:
    captured = [part["time"][part["time"] < ward.settings.duration] for part in parts]
    first = min(times.min() for times in captured if len(times))
    last = max(times.max() for times in captured if len(times))
    return timestamp(ward.epoch, first), timestamp(ward.epoch, last)
