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
from wardwatch.detections import FAMILIES, MODELLED
from wardwatch.packets import SECOND
from wardwatch.sensor.first_stage import views_of
from wardwatch.traffic import features as f
from wardwatch.traffic.labels import Attack
from wardwatch.traffic.parties import covers
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Tracker
from wardwatch.training.views import VIEWS, WATCHED

ROWS_AN_ATTACK = 8
_STRETCH_SECONDS = 3600
_AFTERMATH_SECONDS = 3600
"""After an attack, its parties' windows still hold it. Those rows are neither benign nor needed."""
_ECHO_SECONDS = 60  # for which an attack's volume stays in the short windows
_SMALL_ROUND = 60  # of probes, which ordinary hosts also make just once
_ROWS_BEFORE_THINNING = 500_000
_BENIGN, UNSURE = -1, -2

View = tuple[int, int]
_Numbers = NDArray[np.int64]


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
    """Labelled attacks that a tree should find, and of which the capture shows no evidence."""


class _Found(NamedTuple):
    values: NDArray[np.float32]
    sizes: NDArray[np.float32]
    parties: Records
    labels: NDArray[np.int64]  # the attack's position in the labels, or _BENIGN
    stretches: NDArray[np.int64]


def harvest(capture: Path, attacks: Sequence[Attack]) -> Harvest:
    attacks = _unusual(attacks)
    stream = Stream([capture])
    found: dict[View, list[_Found]] = {view: [] for view in VIEWS}
    labeller, explained = Labeller(attacks), set[int]()
    for rows in Tracker(stream.secret).rows(stream):
        explained.update(rows.explanations["device"][rows.explanations["is_certain"]].tolist())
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
    # A poller's first round is a sweep in all but purpose. The correlator drops it, so no tree need tell them apart.
    probes = kept[f.PROBES, f.SENDER]
    is_explained = np.isin(probes.stretches >> 24, list(explained)) & (probes.sizes > _SMALL_ROUND)
    is_kept = (probes.labels != _BENIGN) | ~is_explained
    kept[f.PROBES, f.SENDER] = _Found(*(array[is_kept] for array in probes))
    evidence = {
        view: np.bincount(part.labels + 1, part.parties["weight"], len(attacks) + 1)[1:] for view, part in kept.items()
    }
    most = np.max(list(evidence.values()), axis=0)
    # A flood of messages shows at its sender and one of packets at its victim. The other end sees next to nothing.
    examples = {view: _examples(kept[view], attacks, np.flatnonzero(evidence[view] > most / 3)) for view in VIEWS}
    unseen = [one for one, seen in zip(attacks, most, strict=True) if not seen and FAMILIES[one.family].counts]
    return Harvest(examples, stream.packets, int(np.count_nonzero(most)), unseen)


def _unusual(attacks: Sequence[Attack]) -> list[Attack]:
    """What only a site's baseline can tell from ordinary traffic is, to a tree, ordinary traffic."""
    return [attack for attack in attacks if not FAMILIES[attack.family].needs_baseline]


class Labeller:
    """Labels one capture's candidates, batch after batch, with their attack's position or else as benign or unsure.

    An attack that no tree finds is no example of anything. It may fairly look like another family, as DHCP starvation
    looks like a flood, so its rows are unsure.
    """

    def __init__(self, attacks: Sequence[Attack]) -> None:
        self._attacks = _unusual(attacks)
        self._involved = [np.empty(0, np.int64) for _ in self._attacks]  # devices whose windows have held its evidence

    def label(self, candidates: Records) -> NDArray[np.int64]:
        labels = np.full(len(candidates), _BENIGN)
        seconds = candidates["second"]
        for number, attack in enumerate(self._attacks):
            family = FAMILIES[attack.family]
            near = np.flatnonzero((seconds >= int(attack.start)) & (seconds <= attack.end + _AFTERMATH_SECONDS))
            if family.counts:
                trails = [FAMILIES[name].modelled.trail for name in (family.name, *family.counts.also_true)]
                near = near[np.isin(candidates["trail"][near], trails)]
            if not len(near):
                continue
            parties, is_sender = candidates["parties"][near], candidates["role"][near] == f.SENDER
            by_attacker = covers(attack.attackers, parties["src"], parties["src_mac"])
            at_victim, during = covers(attack.victims, parties["dst"]), seconds[near] <= attack.end
            if not family.counts:
                # Where no attacker is named, any traffic towards its victims may be part of it.
                is_part = by_attacker if attack.attackers else at_victim | (not attack.victims)
                self._set_unsure(number, labels, near, candidates["device"][near], is_part & during)
                continue
            is_own = np.where(is_sender, by_attacker, at_victim if attack.victims else by_attacker)
            # Others are drawn in too: forged sources, or a router that asks for each address that a scanner tries.
            # The host whose address is forged must never be blamed, though.
            is_drawn_in = at_victim & during & (not family.by_mac)
            self._set_unsure(number, labels, near, candidates["device"][near], is_own | is_drawn_in)
            is_clear = is_own & during & (at_victim | (not attack.victims))
            labels[near[is_clear & (candidates["trail"][near] == family.counts.trail)]] = number
        return labels

    def _set_unsure(
        self, attack: int, labels: _Numbers, near: _Numbers, devices: _Numbers, is_part: NDArray[np.bool_]
    ) -> None:
        """Once a device has been part of an attack, none of its candidates in `near` is benign."""
        self._involved[attack] = np.union1d(self._involved[attack], devices[is_part])
        labels[near[np.isin(devices, self._involved[attack]) & (labels[near] == _BENIGN)]] = UNSURE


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
    for attack in (one for one in attacks if FAMILIES[one.family].counts):
        soon = np.flatnonzero((seconds >= attack.start) & (seconds <= attack.end + _ECHO_SECONDS))
        src, dst = found.parties["src"][soon], found.parties["dst"][soon]
        is_ordinary[soon[covers(attack.attackers, src) | covers(attack.attackers + attack.victims, dst)]] = False
    # Forged sources and identical devices give the same row many times over.
    benign, ordinary = (np.unique(found.values[chosen], axis=0) for chosen in (is_benign, is_ordinary))
    return Examples(found.values[np.concatenate(picks)], benign, ordinary)
