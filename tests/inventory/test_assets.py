import pytest

from tests import frames as f
from tests.inventory.listening import PUMP, Heard, visit
from wardwatch.errors import InputError
from wardwatch.inventory.asset_file import read_assets
from wardwatch.inventory.assets import Asset, Assets

HEADER = "MAC,IP,Name,Ward,Criticality\n"


def read(tmp_path, text):
    (tmp_path / "assets.csv").write_bytes(text.encode())
    return read_assets(tmp_path / "assets.csv")


@pytest.mark.parametrize(
    "mac",
    [
        "00:01:22:33:44:E5",
        "00-01-22-33-44-e5",
        "0001.2233.44e5",
        "0001223344e5",
        "0:1:22:33:44:e5",
        "00 01 22 33 44 e5",
    ],
)
def test_a_mac_in_any_spelling(tmp_path, mac):
    assets = read(tmp_path, f"{HEADER}{mac},,007,3,HIGH\n")
    assert assets.by_mac == {"00:01:22:33:44:e5": Asset("007", "3", "high", True)}


def test_a_list_as_a_spreadsheet_saves_it(tmp_path):
    lines = [
        "\ufeffEquipment list;;;;;",
        "Asset Name;Department;IP Address;MAC address;Wi-Fi MAC;Risk level",
        "Pump 1;ICU;010.000.000.005;n/a;;1 - Critical",
        "Bed;ICU;;;;none given",
        "Cart;Ward 3;DHCP;02:00:00:00:00:01;02:00:00:00:00:02;Moderate",
        ";;;;;",
    ]
    cart = Asset("Cart", "Ward 3", "medium", True)
    assert read(tmp_path, "\r\n".join(lines)) == Assets(
        {"02:00:00:00:00:01": cart, "02:00:00:00:00:02": cart}, {PUMP: Asset("Pump 1", "ICU", "high")}
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Name,Ward\nPump,ICU\n", "needs a column 'MAC' or 'IP address'"),
        (HEADER, "no row of the asset list"),
        (HEADER + "1.12233E+11,,a,b,low\n", "line 2: '1.12233E\\+11' is not a MAC address; a spreadsheet"),
        (HEADER + ",10.0.0.256,a,b,low\n", "line 2: '10.0.0.256' is not an IP address"),
        (HEADER + ",10.0.0.0/24,a,b,low\n", "is a network"),
        (HEADER + ",10.0.0.1,a,b,1\n", "'1' is not a criticality; write high, medium or low"),
        (HEADER + ",10.0.0.1,a,b,low\n,10.0.0.1,c,b,high\n", "line 3: 10.0.0.1 is listed twice"),
        (HEADER + ',10.0.0.1,"a\nb",b,low\n\n,10.0.0.256,a,b,low\n', "line 5: '10.0.0.256' is not"),
        (HEADER + ',10.0.0.1,"a,b,low\n,10.0.0.2,a,b,low\n', "line 2: a quotation mark is not closed"),
        (HEADER + ",10.0.0.1,Pump, left,ICU,low\n", "line 2: 6 cells under 5 names"),
        (HEADER + "\0", "line 2: this is not UTF-8"),
        ("PK\3\4", "this is a workbook"),
        ("", "the table is empty"),
    ],
)
def test_a_list_that_cannot_be_used_says_why(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", "|"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_separator_and_line_end_and_an_inch_mark(tmp_path, separator, end):
    rows = [["IP", "Name", "Ward"], [PUMP, '24" monitor', '"A, B, C, D, E, F, G"'], ["10.0.0.77"]]
    assets = read(tmp_path, end.join(map(separator.join, rows)))
    assert assets.by_address == {PUMP: Asset('24" monitor', "A, B, C, D, E, F, G"), "10.0.0.77": Asset()}


def test_a_listed_mac_decides_over_an_address(tmp_path):
    assets = read(tmp_path, f"{HEADER}02:00:00:00:00:01,{PUMP},Pump,ICU,high\n")
    assert assets.find("02:00:00:00:00:02", [PUMP]) is None
    assert assets.find(None, [PUMP]).name == assets.find("02:00:00:00:00:01", []).name == "Pump"


def test_a_new_list_takes_the_place_of_the_last():
    inventory = Heard(visit()).inventory
    inventory.changed()
    inventory.set_assets(Assets({f.mac_of(PUMP): Asset("Pump", "ICU", "high", True)}))
    assert [(device.name, device.is_listed) for device in inventory.changed()] == [("Pump", True)]
    inventory.set_assets(Assets())
    assert [(device.name, device.is_listed) for device in inventory.changed()] == [(None, False)]
