from pathlib import Path

import pytest

from wardwatch.detections import FAMILIES
from wardwatch.errors import InputError
from wardwatch.traffic.labels import Attack, labels_path, read_labels, write_labels

HEADER = "family,attacker,victim,start,end,note\n"
LOGINS = Attack("brute_force", ("aa:bb:cc:00:11:22",), ("10.0.0.0/24", "fd00::1"), 1740839400.5, 1740839460.0, "ssh")


def read(tmp_path, content):
    path = tmp_path / "ward.labels.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_labels(path, FAMILIES)


@pytest.mark.parametrize("name", ["ward.1.pcap", "ward.1.pcapng", "ward.1.pcap.gz", "ward.1.PCAP", "ward.1"])
def test_labels_lie_beside_the_capture(name):
    assert labels_path(Path("site") / name) == Path("site/ward.1.labels.csv")


def test_what_is_written_is_read_back(tmp_path):
    attacks = [LOGINS, Attack("flood", (), ("10.0.0.9",), 0.000001, 2.0, 'forged; "fast", short')]
    write_labels(attacks, tmp_path / "labels.csv")
    assert read_labels(tmp_path / "labels.csv") == attacks


def test_a_header_alone_means_benign(tmp_path):
    assert read(tmp_path, HEADER) == []


@pytest.mark.parametrize(
    "content",
    [
        HEADER + 'Brute Force, AA-BB-CC-00-11-22, "10.0.0.0/24, FD00:0::1/128", 1740839400.5, 1740839460, ssh',
        HEADER + "brute-force,aabb.cc00.1122,10.0.0.0/24 fd00::1,2025-03-01T14:30:00.5Z,2025-03-01 15:31+01:00,ssh,,",
        "\ufeffWard 7, March;;\r\n\r\nFamily;Attackers;Victims;Start;End;Notes\r\n;;;;;\r\n"
        "brute_force;aa:bb:cc:00:11:22;10.0.0.0/24 fd00::1;1740839400,5;2025-03-01 14:31:00 UTC;ssh\r\n\r\n",
        "note\tend\tstart\tticket\tvictim\tattacker\tfamily\n# checked\n"
        "ssh\t1740839460\t1740839400.5\t17\t10.0.0.0/24;fd00::1\taa:bb:cc:00:11:22\tBRUTE_FORCE\n",
    ],
)
def test_spellings_give_the_same_attack(tmp_path, content):
    assert read(tmp_path, content) == [LOGINS]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("ddos,,10.0.0.1,1,2", "the family 'ddos' is not one of scan, flood"),
        ("scan,pump7,10.0.0.1,1,2", "'pump7' is not an IP address"),
        ("scan,,10.0.0.7/24,1,2", "'10.0.0.7/24' could mean the host 10.0.0.7 or the network 10.0.0.0/24"),
        ("flood,,3C-52-82-0A-11-7E,1,2", "the victim 3c:52:82:0a:11:7e is a MAC; give its IP address"),
        ("scan,,,1,2", "the row names neither an attacker nor a victim"),
        ("scan,,10.0.0.1,01/02/2025 10:00,2", "the start '01/02/2025 10:00' is neither epoch seconds nor"),
        ("scan,,10.0.0.1,1.74E+09,2", "the start '1.74E+09' is neither"),
        ("scan,,10.0.0.1,1,1740839460000", "the end '1740839460000' is neither"),
        ("scan,,10.0.0.1,1", "the end '' is neither"),
        ("scan,,10.0.0.1,2025-03-01T14:30:00,2", "the start '2025-03-01T14:30:00' has no time zone"),
        ("scan,,10.0.0.1,3,2", "the end 2 is before the start 3"),
        ("scan,,10.0.0.1,1,5,2,5,slow", "there are more cells than columns"),
    ],
)
def test_a_wrong_row_is_named_with_its_cause(tmp_path, row, cause):
    with pytest.raises(InputError) as raised:
        read(tmp_path, f"{HEADER}\n{row}\n")
    assert str(raised.value).startswith(f"{tmp_path / 'ward.labels.csv'}, line 3: {cause}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header found"),
        ("scan,,10.0.0.1,1,2\n", "no header found"),
        ("family,attacker,victim,start\n", "line 1: the header lacks the column end"),
        ("family,attacker,victim,victim,start,end\n", "line 1: the header names the column victim twice"),
        (HEADER + 'scan,,10.0.0.1,1,2,"open\nflood,,10.0.0.1,3,4,\n', "close its quotes"),
        (HEADER.encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_an_unusable_file_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot read the labels: No such file"):
        read_labels(tmp_path / "absent.csv")


@pytest.mark.parametrize("year", ["0025", "9999"])
def test_a_mistyped_year_is_refused(tmp_path, year):
    path = tmp_path / "ward.labels.csv"
    path.write_text(f"family,attacker,victim,start,end\nscan,10.0.0.1,,{year}-03-01T14:30Z,{year}-03-01T14:40Z\n")
    with pytest.raises(InputError, match=r"line 2: the start .* check its year"):
        read_labels(path)


def test_any_family_is_read_unless_the_known_ones_are_given(tmp_path):
    path = tmp_path / "ward.labels.csv"
    path.write_text(HEADER + "".join(f"{family},,10.0.0.1,1,2\n" for family in (*FAMILIES, "Toy family")))
    assert [attack.family for attack in read_labels(path)] == [*FAMILIES, "toy_family"]
    with pytest.raises(InputError, match=f"line {len(FAMILIES) + 2}: the family 'Toy family' is not one of"):
        read_labels(path, FAMILIES)
    path.write_text(f"{HEADER},,10.0.0.1,1,2\n")
    with pytest.raises(InputError, match="the row names no family"):
        read_labels(path)


def test_a_note_may_have_several_lines(tmp_path):
    note = "by the red team\nscan of pumps, monitors, beds, scales, and more"
    assert [attack.note for attack in read(tmp_path, f'{HEADER}scan,,10.0.0.1,1,2,"{note}"\n')] == [note]
