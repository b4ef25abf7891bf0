from tests import frames as f
from tests.inventory.listening import PUMP, Heard, id_of, visit, visits
from wardwatch.inventory.assets import Asset, Assets
from wardwatch.inventory.inventory import Inventory

MONITOR, DESK, NEW = "10.0.0.6", "10.0.0.7", "10.0.0.8"
ASSETS = Assets(by_address={PUMP: Asset("Pump", "ICU", "high"), MONITOR: Asset("Monitor", "ICU", "high")})


def until(end, *clients, start=0):
    return [frame for client in clients for frame in visits(client, range(start, end, 30))]


def silences(frames, inventory=None):
    notices = Heard(frames, inventory or Inventory(ASSETS)).notices
    return [(notice.time.timestamp() - f.START, [device.name for device in notice.devices]) for notice in notices]


def test_a_new_device_is_a_notice_once_the_first_hour_is_over():
    frames = visit() + visit(DESK, at=3000) + visits(NEW, [4000, 9000])
    (notice,) = Heard(frames).notices
    assert (notice.kind, notice.device, notice.mac) == ("new_device", NEW, f.mac_of(NEW))
    assert notice.reason == f"A new device: {NEW} ({f.mac_of(NEW)})."


def test_a_storm_of_new_devices_is_grouped():
    notices = Heard(visit() + [frame for n in range(250) for frame in visit(f"10.0.1.{n}", at=4000 + n)]).notices
    assert (len(notices), sum(len(notice.devices) for notice in notices)) == (2, 250)


def test_a_restart_goes_on_with_its_inventory():
    inventory = Inventory()
    inventory.restore(Heard(visit()).inventory.changed())
    assert inventory.changed() == []
    heard = Heard(visit(at=4000) + visit(NEW, at=4001), inventory)
    assert [notice.device for notice in heard.notices] == [NEW]
    assert [link.first_seen for link in heard.at(PUMP).links.values()] == [f.START]


def test_a_late_restore_merges():
    stored = Heard(visit(port=22)).inventory.changed()
    inventory = Heard(visit(at=4000)).inventory
    inventory.restore(stored)
    pump = inventory.devices[id_of(PUMP)]
    assert (pump.first_seen, pump.last_seen, {service.port for service in pump.links}) == (
        f.START,
        f.START + 4000,
        {22, 8000},
    )


def test_critical_devices_that_fall_silent_are_one_notice():
    frames = until(2000, PUMP, NEW) + until(2100, MONITOR) + until(6000, DESK)
    ((time, names),) = silences(frames)
    assert (2500 < time < 2700, names) == (True, ["Pump", "Monitor"])


def test_a_device_that_comes_back_can_fall_silent_again():
    assert len(silences(until(2000, PUMP) + until(9000, PUMP, start=3000) + until(14000, DESK))) == 2


def test_a_device_that_seldom_talked_is_not_missed():
    assert silences(visits(PUMP, [0, 1500]) + until(9000, DESK)) == []


def test_a_silent_link_silences_no_device():
    assert silences(until(2000, PUMP, DESK) + until(9000, DESK, start=7000) + until(9000, PUMP, start=7200)) == []


def test_after_a_restart_silence_counts_from_the_start():
    inventory = Inventory(ASSETS)
    inventory.restore(Heard(until(2000, PUMP, MONITOR, DESK)).inventory.changed())
    ((time, names),) = silences(until(9000, DESK, start=7000) + until(9000, PUMP, start=7100), inventory)
    assert (time > 7600, names) == (True, ["Monitor"])
