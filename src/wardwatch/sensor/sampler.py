"""Picking near misses from a stream's rows, in bounded memory."""

import heapq
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wardwatch.detections import MODELLED
from wardwatch.incidents import Incident, moment
from wardwatch.packets import SCTP, SECOND, TCP, UDP, mac_text, protocol_name, to_address
from wardwatch.sensor.first_stage import tree_name
from wardwatch.sensor.near_misses import STRETCH_SECONDS, NearMiss
from wardwatch.sensor.stored_rows import stored_row
from wardwatch.traffic import features as f
from wardwatch.traffic.tracking.tracker import Rows
from wardwatch.traffic.tracking.windows import VARIED_SERVICE

MOST_A_STRETCH = 128  # of each view
MOST_HELD = 10_000
_NAMING_SECONDS = 15
"""The inventory takes a while to believe in a new host."""


@dataclass(slots=True)
class _Held:
    strength: float
    candidate: np.void
    values: NDArray[np.float32]
    nameable: int  # the second by which the inventory knows the parties
    is_taken: bool = False


class NearMissSampler:
    """`named` gives an incident its devices. What is kept does not depend on where a batch ends."""

    def __init__(self, schema: str, named: Callable[[Incident], Incident]) -> None:
        self._schema, self._named = schema, named
        self._held: dict[tuple[int, int, int], dict[int, _Held]] = {}  # by stretch, family and role, then by device
        self._count = self._second = 0
        self.ceilings = np.full((f.TRAILS, len(f.ROLES), f.WIDTH), np.inf, np.float32)
        """No candidate under these is strong enough."""
        for counts in (family.modelled for family in MODELLED):
            self.ceilings[counts.trail, :, counts.size] = (counts.least_size - 1) // len(counts.size)

    def __len__(self) -> int:
        return self._count

    def watch(self, rows: Rows, alerted: Collection[tuple[int, int]]) -> None:
        """`alerted` has the row and family of each candidate that the model took for an attack."""
        self._second, candidates = rows.second, rows.candidates
        families, row_of = candidates["trail"], candidates["row"]
        for family in np.flatnonzero(np.bincount(families)).tolist():
            chosen, counts = np.flatnonzero(families == family), MODELLED[family].modelled
            strengths = rows.values[row_of[chosen, None], counts.size].sum(axis=1)
            weights = candidates["parties"]["weight"][chosen]
            is_strong = (strengths >= counts.least_size) & (weights >= counts.least_weight)
            chosen = chosen[is_strong]
            facts = (candidates[name][chosen].tolist() for name in ("row", "second", "role", "device"))
            for at, strength, row, second, role, device in zip(
                chosen.tolist(), strengths[is_strong].tolist(), *facts, strict=True
            ):
                if (row, family) in alerted:
                    continue
                group = self._held.setdefault((second // STRETCH_SECONDS, family, role), {})
                before = group.get(device)
                if before is None or strength > before.strength:
                    nameable = before.nameable if before else second + _NAMING_SECONDS
                    group[device] = _Held(strength, candidates[at].copy(), rows.values[row].copy(), nameable)
                    self._count += before is None
                    if len(group) > 2 * MOST_A_STRETCH:
                        self._thin(group)
        while self._count > MOST_HELD:  # in a long outage of the store
            self._count -= len(self._held.pop(min(self._held)))

    def take(self, is_last: bool = False) -> list[NearMiss]:
        """Those that are new or stronger since the last call."""
        now, taken = math.inf if is_last else self._second, []
        for name, group in list(self._held.items()):
            self._thin(group)
            for held in group.values():
                if not held.is_taken and held.nameable <= now:
                    held.is_taken = True
                    taken.append(self._near_miss(held))
            if now >= (name[0] + 1) * STRETCH_SECONDS + _NAMING_SECONDS:
                self._count -= len(self._held.pop(name))
        return [near_miss for near_miss in taken if near_miss]

    def _thin(self, group: dict[int, _Held]) -> None:
        for device in heapq.nsmallest(len(group) - MOST_A_STRETCH, group, key=lambda one: group[one].strength):
            del group[device]
            self._count -= 1

    def _near_miss(self, held: _Held) -> NearMiss | None:
        candidate = held.candidate
        family, role, time = int(candidate["trail"]), int(candidate["role"]), moment(int(candidate["parties"]["last"]))
        src, dst, mac, *_, port, protocol, varied, _ = candidate["parties"].item()
        attacker, victim = str(to_address(*src)), str(to_address(*dst))
        supposed = Incident(
            id="",
            state="closed",
            family=MODELLED[family].name,
            score=0.0,
            first_seen=time,
            last_seen=time,
            opened=moment(held.nameable * SECOND),
            attacker=attacker,
            attacker_mac=mac_text(mac) if mac else None,
            attackers=1,
            victim=victim,
            victims=1,
            claimed=None,
            vlan=int(candidate["vlan"]) & 0xFFF or None,
            protocol=None,
            src_port=None,
            dst_port=None,
            reason="",
        )
        named = self._named(supposed)
        by, on = (device.id if device else None for device in (named.attacker_device, named.victim_device))
        device = (by or on) if role == f.SENDER else (on or by)
        if device is None:
            return None
        row = stored_row(held.values, self._schema)
        is_agreed = not MODELLED[family].by_mac and not varied & VARIED_SERVICE
        service = (protocol_name(protocol), port if protocol in (TCP, UDP, SCTP) else None) if is_agreed else ()
        view = tree_name(family, role)
        return NearMiss(device, time, self._schema, view, row, held.strength, attacker, victim, by, on, *service)
