"""An addition to the simulator leaves the rest of a seed's ward as it was."""

from collections import Counter
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest

from wardwatch.detections import FAMILIES
from wardwatch.simulation import ATTACKS, LOOKALIKES, Mirror, Settings, Simulation, draw_settings
from wardwatch.simulation.batches import BATCHES
from wardwatch.simulation.datagrams import udp
from wardwatch.simulation.scenario import play
from wardwatch.simulation.ward import Actors, Ward
from wardwatch.simulation.wire.addresses import ips
from wardwatch.simulation.wire.packets import NEIGHBOUR, UDP, join, where
from wardwatch.simulation.wire.payloads import Padded

TOY_PORT, TOY_LENGTH = 7, 77


def toy_lookalike(ward, start):
    """Takes some of everything that the ward hands out."""
    hosts = join([ward.actors(6), ward.join(9), ward.routed(300), ward.outside(2)])
    udp(ward, ward.rng.within(start, 5, len(hosts)), hosts, ward.join(), TOY_PORT, Padded(b"", TOY_LENGTH))
    return hosts


def toy_attack(ward, start):
    for host in (ward.router, *ward.servers.reshape(-1, 1)):
        ward.claim(host)
    return Actors((), ips(toy_lookalike(ward, start)), "")


def put_first(monkeypatch, table, name, value):
    """At the front, where an order by position would move all the others."""
    others = list(table)
    monkeypatch.setitem(table, name, value)
    for key in others:
        table[key] = table.pop(key)


def add_variant(monkeypatch):
    monkeypatch.setitem(ATTACKS["scan"], "toy", toy_attack)


def add_family(monkeypatch):
    monkeypatch.setitem(FAMILIES, "toys", replace(FAMILIES["scan"], name="toys"))
    monkeypatch.setattr("wardwatch.simulation.settings.SIMULATED", ("toys", *ATTACKS))
    put_first(monkeypatch, ATTACKS, "toys", {"toy": toy_attack})


def add_lookalike(monkeypatch):
    put_first(monkeypatch, LOOKALIKES, "toy", toy_lookalike)


def played(settings):
    """The attacks and look-alikes by name, and the packets that the mirror shows of all but the toy.

    Address resolution and IP ids are left out, since they rightly depend on all that a host sends.
    """
    result, seen = Simulation(), []
    for packets in play(Ward(settings), result):
        is_toy = (packets["protocol"] == UDP) & (packets["dport"] == TOY_PORT)
        is_toy &= packets["payload"]["length"] == TOY_LENGTH
        kept = where(packets, ~is_toy & (packets["protocol"] != NEIGHBOUR))
        columns = [kept[end][field] for end in ("src", "dst") for field in ("ip", "mac")]
        columns += [kept[field] for field in ("sport", "dport", "seq", "kind", "copies")]
        columns += [kept["payload"]["length"], kept["payload"]["fill"], (kept["time"] * 1e6).astype(int)]
        seen.append(np.column_stack(columns))
    rows = np.concatenate(seen)
    events = {each.note.split()[0]: each for each in result.attacks} | {each.name: each for each in result.lookalikes}
    return events, rows[np.lexsort(rows.T)]


def drawn(seed):
    return replace(draw_settings(seed), flood_packets=2000, mirror=Mirror(duplicates=0.2, one_way=0.2, loss=0.1))


@pytest.mark.parametrize("add", [add_variant, add_family, add_lookalike])
def test_an_addition_changes_nothing_else_in_a_drawn_ward(monkeypatch, add):
    with monkeypatch.context() as patch:
        add(patch)
        after = {seed: played(drawn(seed)) for seed in range(6)}
    assert any("toy" in events for events, _ in after.values())
    for seed, (events, packets) in after.items():
        events.pop("toy", None)
        events_before, packets_before = played(drawn(seed))
        assert events == events_before
        assert np.array_equal(packets, packets_before)


def test_the_default_ward_gains_a_new_family_and_keeps_the_rest(monkeypatch):
    events_before, packets_before = played(Settings(flood_packets=2000))
    add_family(monkeypatch)
    events, packets = played(Settings(flood_packets=2000))
    assert events.pop("toy").family == "toys"
    assert events == events_before
    assert np.array_equal(packets, packets_before)


@pytest.mark.parametrize("add", [add_variant, add_lookalike])
def test_with_a_given_count_an_addition_takes_the_place_of_one_other(monkeypatch, add):
    wards = [Settings(seed, attacks=30, lookalikes=40, activity=0, plain=False, flood_packets=2000) for seed in (0, 1)]
    with monkeypatch.context() as patch:
        add(patch)
        after = [played(settings)[0] for settings in wards]
    assert any("toy" in events for events in after)
    for settings, events in zip(wards, after, strict=True):
        before = played(settings)[0]
        assert len(events) == len(before)
        events.pop("toy", None)
        assert events.items() <= before.items()


def test_every_name_is_in_one_batch():
    listed = Counter(" ".join(BATCHES).split())
    assert listed == Counter(chain(*ATTACKS.values(), LOOKALIKES))
    assert max(listed.values()) == 1
