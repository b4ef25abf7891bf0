"""The attacks. A module here that is named after a family is found, and lists that family's `VARIANTS`.

A variant adds its packets to the ward from a start time, and names who took part. A family's first is its plainest.
"""

from collections.abc import Callable
from importlib import import_module

from wardwatch.simulation.settings import SIMULATED
from wardwatch.simulation.ward import Actors, Ward

ATTACKS: dict[str, dict[str, Callable[[Ward, float], Actors]]] = {
    family: import_module(f"{__name__}.{family}").VARIANTS for family in SIMULATED
}
