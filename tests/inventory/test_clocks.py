"""Wrong clocks must not hide a silent or a new device, nor spoil a device's times."""

from dataclasses import replace

import pytest

from tests import frames as f
from tests.inventory.listening import PUMP, Heard, id_of, visit
from tests.inventory.test_notices import ASSETS, DESK, NEW, until
from wardwatch.inventory.inventory import Inventory
from wardwatch.sensor.store import Store

FUTURE, UNSET = 2**32 - 10_000 - f.START, 100 - f.START


def moved(frames, by):
    return [(at + by, frame) for at, frame in frames]


@pytest.fixture
def run(tmp_path):
    """One run on the same store, over frames in the order given."""

    def heard(*parts):
        frames = [frame for part in parts for frame in f.in_order(part)]
        with Store(tmp_path / "store.db") as store:
            inventory = Inventory(ASSETS)
            inventory.restore(store.devices("ward"))
            found = Heard(f.write_pcap(tmp_path / "a.pcap", frames), inventory)
            store.save_devices(inventory.changed(everything=True), "ward")
            found.stored = {device.id: device for device in store.devices()}
        return found

    return heard


def told(heard):
    return sorted((notice.kind, notice.device) for notice in heard.notices)


def later_day():
    """The pump stops, and a device joins."""
    return until(4500, PUMP, start=4000) + until(6000, DESK, start=4000) + visit(NEW, at=4200)


EXPECTED = [("new_device", NEW), ("silent", PUMP)]


@pytest.mark.parametrize("packets", [2, 100])
@pytest.mark.parametrize("wrong", [FUTURE, UNSET, -7200, 7200])
def test_stray_times_change_nothing(run, wrong, packets):
    strays = [(wrong + n / 1000, f.udp_frame(PUMP, DESK, 9, 9, b"%d" % n)) for n in range(packets)]
    heard = run(until(4000, PUMP, DESK), strays, later_day())
    pump = heard.stored[id_of(PUMP)]
    assert told(heard) == EXPECTED
    assert (pump.first_seen - f.START, 4300 < pump.last_seen - f.START < 4500) == (0, True)


@pytest.mark.parametrize("wrong", [FUTURE, UNSET])
def test_stray_times_at_both_ends_change_nothing(run, wrong):
    strays = visit(at=wrong)
    heard = run(strays, until(4000, PUMP, DESK), later_day(), strays[:2])
    assert all(0 <= one.first_seen - f.START <= one.last_seen - f.START < 6000 for one in heard.stored.values())


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize("step", [-7200, -1800, 7200, FUTURE, UNSET])
def test_a_clock_that_is_set_hides_nothing(run, step, is_restarted):
    before, after = until(4000, PUMP, DESK), moved(later_day(), step)
    assert told(run(before) and run(after) if is_restarted else run(before, after)) == EXPECTED


def test_a_device_that_stops_as_the_clock_is_set_back_is_missed_once(run):
    heard = run(until(4000, PUMP, DESK), moved(until(6000, DESK, start=4000), -7200))
    assert told(heard) == [("silent", PUMP)]
    assert told(run(until(9000, DESK, start=7000))) == []


@pytest.mark.parametrize("pump_talks", [False, True])
def test_a_stored_time_in_the_future_is_put_right(run, tmp_path, pump_talks):
    pump = run(until(4000, PUMP, DESK)).stored[id_of(PUMP)]
    with Store(tmp_path / "store.db") as store:
        store.save_devices([replace(pump, last_seen=f.START + FUTURE)], "ward")
    heard = run(later_day() if pump_talks else until(6000, DESK, start=4000))
    assert ("silent", PUMP) in told(heard)
    assert 4000 <= heard.stored[id_of(PUMP)].last_seen - f.START < 4500


def test_an_older_capture_makes_no_device_older(run):
    last = run(until(90_000, PUMP, start=89_000)).stored[id_of(PUMP)].last_seen
    pump = run(until(1000, PUMP)).stored[id_of(PUMP)]
    assert (pump.first_seen, pump.last_seen) == (f.START, last)


def test_an_address_passes_on_after_the_clock_was_set_back(run):
    other = "02:00:00:00:00:77"
    lookups = [(-7000, f.arp_request(DESK, PUMP)), (-6999.9, f.arp_reply(PUMP, DESK, src_mac=other))]
    heard = run(visit() + visit(DESK), until(-7000, DESK, start=-7600) + lookups + visit(at=-6990, macs=(other, None)))
    assert {id for id, device in heard.stored.items() if device.is_listed} == {f"0/{other}"}
