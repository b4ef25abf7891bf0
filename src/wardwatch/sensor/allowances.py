"""Skipping the rows that a model allows: one party's own pattern, up to a limit in every column."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.detections import MODELLED, Family
from wardwatch.incidents import NOBODY
from wardwatch.model.detector import Allowance
from wardwatch.packets import mac_text, protocol_name, to_address
from wardwatch.sensor.stored_rows import POSITIONS
from wardwatch.traffic import features as f
from wardwatch.traffic.tracking.windows import VARIED_SERVICE

_FAINT = 10
"""After a burst a receiver's counts stay high, and name whoever sends next. So little evidence is not the cause."""


class Scope(NamedTuple):
    """Whose traffic some rows are. None is for many, or for unknown."""

    view: str
    party: str  # the sender or the receiver, as the view has it. A forger goes by its MAC
    peer: str | None  # the other end, or the address that a forger claims
    protocol: str | None
    port: int | None


def party_of(family: Family, address: str, mac: str | None) -> str | None:
    """What an allowance calls an attacker: its MAC or its address. None if the traffic shows neither."""
    known = None if address == NOBODY else address
    return (mac or known) if family.by_mac else (known or mac)


def scope_of(allowance: Allowance) -> Scope:
    return Scope(allowance.view, allowance.party, allowance.peer, allowance.protocol, allowance.port)


def limits_of(allowance: Allowance) -> NDArray[np.float32]:
    """As a whole row."""
    limits = np.full(f.WIDTH, np.inf, np.float32)
    limits[[POSITIONS[name] for name in allowance.limits]] = list(allowance.limits.values())
    return limits


class Allowances:
    def __init__(self, allowances: Iterable[Allowance]) -> None:
        self._by_party: dict[tuple[str, str], list[tuple[Scope, NDArray[np.float32]]]] = {}
        for one in allowances:
            self._by_party.setdefault((one.view, one.party), []).append((scope_of(one), limits_of(one)))
        self.views = {view for view, _ in self._by_party}

    def cover(self, scope: Scope, rows: NDArray[np.float32], any_peer: bool = False) -> NDArray[np.bool_]:
        """Which of one scope's rows are allowed. A value that was never measured exceeds no limit."""
        covered = np.zeros(len(rows), np.bool_)
        for allowed, limits in self._by_party.get(scope[:2], ()):
            if any_peer or all(wanted in (None, found) for wanted, found in zip(allowed, scope, strict=True)):
                covered |= ~(rows > limits).any(axis=1)
        return covered

    def cover_candidate(self, view: str, candidate: np.void, values: NDArray[np.float32]) -> bool:
        src, dst, mac, _, _, weight, _, port, protocol, varied, _ = candidate["parties"].item()
        is_receiver = candidate["role"] == f.RECEIVER
        if MODELLED[candidate["trail"]].by_mac:
            party, peer = mac_text(mac), candidate["claimed"].item()
        else:
            party, peer = (str(to_address(*dst)), src) if is_receiver else (str(to_address(*src)), dst)
        if (view, party) not in self._by_party:
            return False
        # A receiver's service is that of most packets. A sender that varies it may be scanning.
        port = None if varied & VARIED_SERVICE and not is_receiver else port
        scope = Scope(view, party, str(to_address(*peer)), protocol_name(protocol), port)
        return bool(self.cover(scope, values[None], is_receiver and weight < _FAINT)[0])
