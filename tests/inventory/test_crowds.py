"""Forged MACs by the thousand, roles, and conflicts over addresses."""

import pytest

from tests import frames as f
from tests.inventory.listening import PUMP, SERVER, Heard, id_of, visit
from wardwatch.inventory import inventory as inventory_module
from wardwatch.inventory import register
from wardwatch.inventory.assets import Asset, Assets
from wardwatch.inventory.devices import Device
from wardwatch.inventory.inventory import Inventory

LISTED, LATE, QUIET = "10.0.0.20", "10.0.0.21", "10.0.0.22"
ASSETS = Assets({f.mac_of(LISTED): Asset("Pump", "ICU", "high", True)})


def announced(address, times, way="ARP"):
    if way == "ARP":
        return [(at, f.arp_request(address, "10.0.0.250")) for at in times]
    return [(at, f.udp_frame(address, "255.255.255.255", 137, 137, b"here")) for at in times]


def forged(way, apart, count=3000):
    return [
        frame
        for n in range(count)
        for frame in announced(f"10.1.{n // 250}.{1 + n % 250}", [4000 + n, 4000 + n + apart], way)
    ]


@pytest.fixture(autouse=True)
def small_inventory(monkeypatch):
    monkeypatch.setattr(register, "MAX_DEVICES", 2000)


@pytest.mark.parametrize("apart", [15, 4000])
@pytest.mark.parametrize("way", ["ARP", "broadcast"])
def test_forged_macs_push_out_only_each_other(way, apart):
    young = visit("10.0.0.23", at=3990) + announced(QUIET, [3900, 3920])
    joining = announced(LISTED, [12_000, 12_020]) + visit(LATE, "10.0.0.24", at=12_000)
    heard = Heard(visit() + young + forged(way, apart) + joining, Inventory(ASSETS))
    assert set(map(id_of, (PUMP, SERVER, QUIET, LISTED, LATE, "10.0.0.23", "10.0.0.24"))) <= heard.devices.keys()
    assert len(heard.devices) == 2000 if way == "ARP" else len(heard.devices) <= 2000
    assert len(heard.notices) <= 7
    assert {id_of(LISTED), id_of(LATE)} <= {device.id for notice in heard.notices for device in notice.devices}


def test_a_store_that_is_full_of_forged_macs_takes_real_devices(monkeypatch):
    monkeypatch.setattr(inventory_module, "_MOST_COPIES", 10)
    macs = [f"02:11:00:00:{n >> 8:02x}:{n & 255:02x}" for n in range(2100)]
    inventory = Inventory(ASSETS)
    inventory.restore(Heard(visit()).inventory.changed() + [Device(f"0/{m}", f.START, f.START + 5000, m) for m in macs])
    Heard(forged("ARP", 15, 100) + announced(LISTED, [6000, 6020]) + visit(LATE, at=6000), inventory)
    assert set(map(id_of, (PUMP, SERVER))) <= inventory.devices.keys()
    assert set(map(id_of, (LISTED, LATE))) <= {device.id for device in inventory.changed()}


def test_a_listed_device_gets_into_an_inventory_that_is_full_of_old_ones(monkeypatch):
    monkeypatch.setattr(register, "MAX_DEVICES", 2)
    heard = Heard(visit() + visit(at=4000) + announced(LISTED, [6000, 6020]), Inventory(ASSETS))
    assert (id_of(LISTED) in heard.devices, len(heard.devices)) == (True, 2)


def test_stored_roles_are_merged():
    inventory = Heard(visit()).inventory
    for roles in (("router",), ("nat", "router")):
        inventory.restore([Device(id_of(PUMP), f.START, f.START, f.mac_of(PUMP), roles=roles)])
    assert inventory.devices[id_of(PUMP)].roles == ("router", "nat")


def test_a_conflict_names_both_devices_once_a_day():
    inventory, macs = Inventory(ASSETS), [int(f.mac_of(one).replace(":", ""), 16) for one in (LISTED, PUMP)]
    (notice,) = inventory._conflict(f.START, LISTED, None, *macs)
    assert (notice.kind, notice.device, len(notice.devices)) == ("address_conflict", LISTED, 2)
    assert notice.reason == (
        f"Two devices use the address {LISTED}: Pump (ICU, {f.mac_of(LISTED)}) and {f.mac_of(PUMP)}. "
        "The traffic does not show which is the rightful one."
    )
    assert list(inventory._conflict(f.START + 80_000, LISTED, None, *macs[::-1])) == []
    assert len(list(inventory._conflict(f.START + 90_000, LISTED, None, *macs))) == 1


def test_many_conflicts_share_a_notice():
    inventory = Inventory()
    notices = [
        one for n in range(250) for one in inventory._conflict(f.START, f"10.0.1.{n}", 7, 2 << 40, 2 << 40 | n + 1)
    ]
    (folded,) = Heard(visit(), inventory).notices
    assert (len(notices), folded.reason[:21]) == (3, "247 further conflicts")
