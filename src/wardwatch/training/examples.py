"""From a labelled capture to weighted examples for each tree.

What counts is whether an attack raises any alert and whether a quiet device raises none. So an attack is represented
by rows from its stronger part, and a benign stretch by the rows in which it looked most like one.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.bits import Records
from wardwatch.detections import MODELLED
from wardwatch.packets import SECOND
from wardwatch.sensor.first_stage import views_of
from wardwatch.traffic import features as f
from wardwatch.traffic.labels import POLICY, Attack
from wardwatch.traffic.parties import covers
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Tracker
from wardwatch.training.views import VIEWS, WATCHED

ROWS_AN_ATTACK = 8
_STRETCH_SECONDS = 3600
_AFTERMATH_SECONDS = 3600
"""After an attack, its parties' windows still hold it. Those rows are neither benign nor needed."""
_ECHO_SECONDS = 60  # for which an attack's volume stays in the short windows
_ROWS_BEFORE_THINNING = 500_000
_BENIGN, UNSURE = -1, -2
_ALSO_TRUE = {
    f.LOAD: (f.HOLDING, f.PROBES),
    f.HOLDING: (f.LOAD,),
    f.LOGINS: (f.LOAD,),
    f.FAULTS: (f.LOAD, f.HOLDING),
}
"""An attack of one family can fairly be called another as well, and is then no counter-example to it."""

View = tuple[int, int]


class Examples(NamedTuple):
    """For one tree, in the columns that are watched for it. Each attack has `ROWS_AN_ATTACK` rows."""

    attack: NDArray[np.float32]
    benign: NDArray[np.float32]
    """Not of this family. Attacks of other families are among them."""
    ordinary: NDArray[np.float32]
    """Those of the benign rows that are no attack at all."""


class Harvest(NamedTuple):
    examples: dict[View, Examples]
    packets: int
    attacks: int
    unseen: list[Attack]
    """Labelled attacks of which the capture shows no evidence."""


class _Found(NamedTuple):
    values: NDArray[np.float32]
    sizes: NDArray[np.float32]
    parties: Records
    labels: NDArray[np.int64]  # the attack's position in the labels, or _BENIGN
    stretches: NDArray[np.int64]


def harvest(capture: Path, attacks: Sequence[Attack]) -> Harvest:
    attacks = [attack for attack in attacks if attack.family != POLICY]  # to a model, ordinary traffic
    stream = Stream([capture])
    found: dict[View, list[_Found]] = {view: [] for view in VIEWS}
    labeller = Labeller(attacks)
    for rows in Tracker(stream.secret).rows(stream):
        views, labels = views_of(rows.candidates), labeller.label(rows.candidates)
        for (family, role), columns in WATCHED.items():
            chosen = np.flatnonzero((views == family * len(f.ROLES) + role) & (labels != UNSURE))
            candidates, parts = rows.candidates[chosen], found[family, role]
            values = rows.values[candidates["row"][:, None], columns]
            sizes = rows.values[candidates["row"][:, None], MODELLED[family].modelled.size].sum(axis=1)
            parts.append(
                _Found(
                    values,
                    sizes,
                    candidates["parties"],
                    labels[chosen],
                    candidates["device"] << 24 | candidates["now"] // _STRETCH_SECONDS,
                )
            )
            if sum(len(part.labels) for part in parts[1:]) > _ROWS_BEFORE_THINNING or len(parts) > 256:
                parts[:] = [_thinned(parts)]
    stream.check()
    kept = {view: _thinned(parts) for view, parts in found.items()}
    evidence = {
        view: np.bincount(part.labels + 1, part.parties["weight"], len(attacks) + 1)[1:] for view, part in kept.items()
    }
    most = np.max(list(evidence.values()), axis=0)
    # A flood of messages shows at its sender and one of packets at its victim. The other end sees next to nothing.
    examples = {view: _examples(kept[view], attacks, np.flatnonzero(evidence[view] > most / 3)) for view in VIEWS}
    unseen = [attack for attack, seen in zip(attacks, most, strict=True) if not seen]
    return Harvest(examples, stream.packets, len(attacks) - len(unseen), unseen)


class Labeller:
    """Labels one capture's candidates, batch after batch, with their attack's position or else as benign or unsure."""

    def __init__(self, attacks: Sequence[Attack]) -> None:
        self._attacks = attacks
        self._involved = [np.empty(0, np.int64) for _ in attacks]  # devices whose windows have held its evidence

    def label(self, candidates: Records) -> NDArray[np.int64]:
        labels = np.full(len(candidates), _BENIGN)
        seconds = candidates["second"]
        for number, attack in enumerate(self._attacks):
            if attack.family == POLICY:
                continue
            near = np.flatnonzero((seconds >= int(attack.start)) & (seconds <= attack.end + _AFTERMATH_SECONDS))
            family = f.FAMILIES.index(attack.family)
            near = near[np.isin(candidates["trail"][near], (family, *_ALSO_TRUE.get(family, ())))]
            if not len(near):
                continue
            parties, is_sender = candidates["parties"][near], candidates["role"][near] == f.SENDER
            by_attacker = covers(attack.attackers, parties["src"], parties["src_mac"])
            at_victim, during = covers(attack.victims, parties["dst"]), seconds[near] <= attack.end
            is_own = np.where(is_sender, by_attacker, at_victim if attack.victims else by_attacker)
            # Others are drawn in too: forged sources, or a router that asks for each address that a scanner tries.
            # The host whose address is forged must never be blamed, though.
            is_drawn_in = at_victim & during & (family != f.CLAIMS)
            devices = candidates["device"][near]
            self._involved[number] = np.union1d(self._involved[number], devices[is_own | is_drawn_in])
            labels[near[np.isin(devices, self._involved[number]) & (labels[near] == _BENIGN)]] = UNSURE
            is_clear = is_own & during & (at_victim | (not attack.victims))
            labels[near[is_clear & (candidates["trail"][near] == family)]] = number
        return labels


def _thinned(parts: list[_Found]) -> _Found:
    """Keep every attack row, and of each device's benign stretch the rows that hold some column's peak."""
    found = _Found(*map(np.concatenate, zip(*parts, strict=True)))
    keep = found.labels != _BENIGN
    benign = np.flatnonzero(~keep)
    if len(benign):
        benign = benign[np.argsort(found.stretches[benign], kind="stable")]
        _, starts, counts = np.unique(found.stretches[benign], return_index=True, return_counts=True)
        for column in found.values[benign].T:
            is_peak = column == np.repeat(np.maximum.reduceat(column, starts), counts)
            keep[benign[np.minimum.reduceat(np.where(is_peak, np.arange(len(benign)), len(benign)), starts)]] = True
    return _Found(*(array[keep] for array in found))


def _examples(found: _Found, attacks: Sequence[Attack], shown: NDArray[np.intp]) -> Examples:
    picks = [np.empty(0, np.int64)]
    for number in shown:
        rows = np.flatnonzero(found.labels == number)
        rows = rows[found.sizes[rows] >= found.sizes[rows].max() * 2 / 3]
        rows = rows[np.argsort(-found.sizes[rows], kind="stable")]
        picks.append(rows[np.linspace(0, len(rows) - 1, ROWS_AN_ATTACK).round().astype(int)])
    is_benign = found.labels == _BENIGN
    is_ordinary, seconds = is_benign.copy(), found.parties["last"] / SECOND
    for attack in attacks:
        soon = np.flatnonzero((seconds >= attack.start) & (seconds <= attack.end + _ECHO_SECONDS))
        src, dst = found.parties["src"][soon], found.parties["dst"][soon]
        is_ordinary[soon[covers(attack.attackers, src) | covers(attack.attackers + attack.victims, dst)]] = False
    # Forged sources and identical devices give the same row many times over.
    benign, ordinary = (np.unique(found.values[chosen], axis=0) for chosen in (is_benign, is_ordinary))
    return Examples(found.values[np.concatenate(picks)], benign, ordinary)
