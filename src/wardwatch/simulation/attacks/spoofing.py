"""Poisoned neighbour caches, with the habits of arpspoof, ettercap and bettercap."""

from collections.abc import Callable

import numpy as np

from wardwatch.simulation.conversations import chat
from wardwatch.simulation.datagrams import announce
from wardwatch.simulation.ward import Actors, Ward
from wardwatch.simulation.wire.addresses import Array, Hosts, changed, ips, macs
from wardwatch.simulation.wire.detour import Detour
from wardwatch.simulation.wire.link import resolution
from wardwatch.simulation.wire.packets import NEIGHBOUR, REPLY, REQUEST, build, join


def _poisoning(
    kind: int, broadcast: bool = False, many: bool = False, v6: bool = False
) -> Callable[[Ward, float], Actors]:
    def poison(ward: Ward, start: float) -> Actors:
        rng = ward.rng
        owner_is = rng.pick("talking", "talking", "routing", "routing", "silent", "unseen")
        shows_itself = rng.chance(0.7)
        forger = ward.actor() if shows_itself else ward.join()
        # A router that is only seen routing was looked up by its victims before the capture began.
        victims = (ward.join if owner_is in ("routing", "unseen") else ward.actors)(rng.count(3, 12) if many else 1)
        owner = ward.router if owner_is == "talking" and rng.chance(0.6) and ward.claim(ward.router) else ward.join()
        routes = owner is ward.router or owner_is == "routing" or rng.chance(0.4)
        peer = ward.behind(owner, ward.outside()["ip"], far=True) if routes else owner
        if owner_is == "routing":
            peer = changed(peer, hop=0)
        if v6:
            forger, victims, owner, peer = map(ward.v6, (forger, victims, owner, peer))
        two_sided = not broadcast and rng.chance(0.6)
        talks = owner_is in ("talking", "routing")
        relays = talks and rng.chance(0.6)

        lead = 0 if owner_is == "unseen" or start == 0 else rng.log(0.05, min(120, ward.room(start) / 4))
        period = min(rng.pick(2, 1, 10, rng.log(0.5, 30)), ward.room(start) / 4)
        length = rng.log(period * (0.3 if talks else 1.05), min(600, ward.room(start) / 2))
        times = rng.ticks(start + lead, length, period)
        if rng.chance(0.3):  # ettercap begins with a quick volley
            times = np.concatenate([times[0] + min(period, 1) / 5 * np.arange(5), times[1:]])
        with ward.timeline.aside():
            is_looked_up = owner_is in ("talking", "silent")
            if is_looked_up:
                ward.add(resolution(start, victims, owner))
            if shows_itself:
                ward.add(resolution(start + lead * 0.9, forger, join([victims, owner]) if is_looked_up else victims))
            for victim in victims.reshape(-1, 1)[: 3 * talks]:
                chat(ward, start + 0.005, lead + length + 10, victim if is_looked_up else changed(victim, hop=0), peer)

        sides = [(owner, victims), (victims, owner)][: 1 + two_sided]
        restores = owner_is != "unseen" and rng.chance(0.5)
        for claimed, told in sides:
            forged = changed(claimed, mac=forger["mac"])
            if broadcast:
                announce(ward, times, forged, rng.pick(REPLY, REQUEST))
            else:
                _tell(ward, times, forged, told, kind, forger["mac"])
            if restores:
                sender = rng.pick(forged, claimed)
                _tell(ward, times[-1] + 1 + np.arange(rng.pick(3, 5)), sender, told, REPLY, claimed["mac"])
            end, drop = times[-1] + (1 if restores else 10), rng.pick(1, 1, 0) if relays else None
            ward.timeline.detours.append(Detour(times[0], end, told, claimed, forger, drop))
        if broadcast and owner_is == "talking" and rng.chance(0.3):
            with ward.timeline.aside():  # the owner defends its address
                announce(ward, times + 0.005, owner, REQUEST)
        habits = ["two-sided" if two_sided else "one-sided", f"owner {owner_is}", *["relayed"] * relays]
        return Actors(
            macs(forger), ips(victims, owner), f"every {period:.2g} s, {len(times)} rounds, {', '.join(habits)}"
        )

    return poison


def _tell(ward: Ward, times: Array, claimed: Hosts, told: Hosts, kind: int, mac: Array) -> None:
    pairs = max(len(claimed), len(told))
    each = times[:, None] + 1e-4 * np.arange(pairs)
    ward.add(build(each, claimed, told, NEIGHBOUR, kind=kind, subject=mac).ravel())


def relay(ward: Ward, start: float) -> Actors:
    """The forged frames came before the capture, or the mirror port does not show them. Only the detour does."""
    rng, forger, pair = ward.rng, ward.actor(), ward.join(2).reshape(2, 1)
    length, drop = rng.log(10, min(600, ward.room(start) / 2)), rng.pick(0, 1)
    chat(ward, start, length, *pair)
    for told, claimed in (pair, pair[::-1])[: rng.pick(2, 2, 1)]:
        ward.timeline.detours.append(Detour(start, start + length + 1, told, claimed, forger, drop))
    return Actors(macs(forger), ips(*pair), f"{length:.0f} s")


VARIANTS = {
    "arp_reply": _poisoning(REPLY),
    "arp_request": _poisoning(REQUEST),
    "arp_gratuitous": _poisoning(REPLY, broadcast=True),
    "arp_many_victims": _poisoning(REPLY, many=True),
    "ndp_advertisement": _poisoning(REPLY, v6=True),
    "relay": relay,
}
