"""Which attack variants and look-alikes a ward holds.

Each name draws a rank from 0 to 1 from the seed and itself alone, and a ward holds those of lowest rank. So a new name
changes no other's rank, and a larger count only adds to a ward.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wardwatch.simulation.batches import BATCH_OF, BATCHES
from wardwatch.simulation.rng import Rng


class Choice(NamedTuple):
    name: str
    repeat: int  # how often the name was chosen before


def _rank(seed: int, name: str) -> float:
    return Rng(seed, f"rank of {name}").generator.random()


def by_rank(seed: int, names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: _rank(seed, name))


def count_below(seed: int, names: Iterable[str], share: float) -> int:
    """The count with which a ward holds each name with the chance `share`, however many names there are."""
    return sum(_rank(seed, name) < share for name in names)


def choose(names: Sequence[str], count: int) -> list[Choice]:
    """The first `count` names, going round again if need be, in the order in which they get their hosts."""
    chosen = [Choice(names[number % len(names)], number // len(names)) for number in range(count)]
    return sorted(chosen, key=lambda choice: BATCH_OF.get(choice.name, len(BATCHES)))
