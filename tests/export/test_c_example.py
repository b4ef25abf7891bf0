"""example.c against `wardwatch predict`, on tables as people save them."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest

from tests.export.building import example
from tests.export.models import small_model
from wardwatch.errors import InputError
from wardwatch.model.detector import Feature, Model
from wardwatch.model.tree import Tree
from wardwatch.training.answers import predict_table
from wardwatch.training.prediction import SCHEMA, TREE
from wardwatch.writing import for_spreadsheet, printable

pytestmark = pytest.mark.usefixtures("_compiler")

HEADER = "size,Rate,proto,gap,bed,time\n"


def rows(count=90):
    """Three devices' rows, in order of time."""
    random = np.random.default_rng(0)
    return [
        [f"{random.lognormal(4, 0.7):.0f}", f"{random.normal(2, 1):.2f}", "tcp", "0.001", f"b{at % 3}", str(at)]
        for at in range(count)
    ]


def text(cells):
    return "".join(",".join(row) + "\n" for row in cells)


def with_cells(column, *cells):
    """Each of the cells in turn, in every other row."""
    table = rows()
    for at, row in enumerate(table[1::2]):
        row[column] = cells[at % len(cells)]
    return HEADER + text(table)


def with_times(spell):
    return HEADER + text([*row[:5], spell(at)] for at, row in enumerate(rows()))


PLAIN = HEADER + text(rows())
TABLES = {
    "plain": PLAIN,
    "no rows": HEADER,
    "mark, quotes and CRLF": '\ufeff"size"' + PLAIN[4:].replace("\n", "\r\n").replace("tcp", '"tcp"'),
    "CR": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN[:-1],
    "padding": PLAIN.replace(",", " ,\t ").replace("tcp", "\u00a0tcp"),
    "padded quotes": PLAIN.replace(",tcp", ', "tcp"'),
    "other names": " SIZE ,rate,Pro_to,g a p,Bed,TIME\n" + text(rows()),
    "exact name first": "rate," + HEADER + text(["9", *row] for row in rows()),
    "reversed": text(row[::-1] for row in [HEADER.strip().split(","), *rows()]),
    "more columns": ",note," + HEADER + text(["1", '"a ""b"",\nc"', *row] for row in rows()),
    "twin columns": "size," + HEADER + text([row[0], *row] for row in rows()),
    "blank and short rows": "\n" + PLAIN + "\n,,,,,\n \n300,1\n" + text([[*rows()[0][:5], "99"]]),
    "joined": PLAIN + HEADER + text([*row[:5], "99"] for row in rows()),
    "units and totals": HEADER + "bytes,1/s,-,s,,s\n" + text(rows()) + "5,2,Total,1,,\n5,2,Mean,1,,\n",
    "a device named Max": HEADER + text([*row[:2], "80", row[3], "Max", row[5]] for row in rows()),
    "gaps": with_cells(0, "", "NA", "n/a", "NaN", "null", "None", "-", "?", "#N/A", '""', "\\N"),
    "infinities": with_cells(0, "inf", "-inf", "Infinity", "+INF", "1e999", "\u221e", "-\u221e", "1e300"),
    "numbers": with_cells(0, "+90", "9e1", "090", "90.", ".9E2", "\u221290", "'90", "\uff19\uff10", "1 090", "1'090"),
    "groups": with_cells(0, '"1,090"', '"1,090.5"', '"1,000,090"', "9007199254740993"),
    "strays": with_cells(0, "0x50", "nan(1)", "9 0", "90 kB", "1e", "1_000", "90", '"a,b"'),
    "categories": with_cells(2, "UDP", "Icmp", "080", "80.0", "8e1", "sctp", "", "NA", "nan", "\uff55dp", "\u00fc"),
    "devices": with_cells(
        4, "B0", "", "7", "07.0", "\u00c4", "\u00e4", "A\u0308", "9007199254740993", "9007199254740992"
    ),
    "empty times": with_cells(5, ""),
    "each device in order": HEADER + text(sorted(rows(), key=lambda row: row[4])),
    "dates": with_times(lambda at: f"2024-{2 + at // 29:02}-{1 + at % 29:02} 23:59:{59 - at % 60:02}.5"),
    "zones": with_times(lambda at: f"2025-03-01T{10 + at % 2}:{at // 2:02}:{at % 2:02}+0{at % 2}:00"),
}


@pytest.fixture(scope="module")
def streamed(tmp_path_factory):
    model = small_model("history novelty")
    model = replace(model, settings=model.settings | {"fill": None, "device": "bed", "time": "time"})
    return model, example(model, tmp_path_factory.mktemp("c"))


def assert_agree(model, predict, table, path):
    path.write_bytes(table.encode())
    expected, done = predict_table(model, path), predict(table.encode(), "--scores")
    assert done.returncode == 0, done.stderr
    found = [line.split(" ", 1) for line in done.stdout.splitlines()]
    assert [name for _, name in found] == [printable(for_spreadsheet(name)) for name in expected["prediction"]]
    np.testing.assert_allclose([float(score) for score, _ in found], expected["score"], atol=2e-6)
    return expected


@pytest.mark.parametrize("name", TABLES)
def test_tables_are_read_as_the_product_reads_them(streamed, name, tmp_path):
    assert_agree(*streamed, TABLES[name], tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (b"", "the table is empty"),
        (PLAIN.replace("gap", "pause").encode(), "line 1: the table has no column 'gap'"),
        (PLAIN.replace("bed", "cot").encode(), "no column 'bed'"),
        (("RATE," + PLAIN.replace("Rate", "rate")).encode(), "no column 'Rate'"),
        ((PLAIN + "1,2,3,4,5,6,7\n").encode(), "line 92: 7 cells under 6 names"),
        ((PLAIN + '1,2,"tcp\n').encode(), "line 92: a quotation mark is not closed"),
        (PLAIN.encode() + b"1,2,\xfc\n", "line 92: this is not UTF-8"),
        (PLAIN.encode("utf-16"), "line 1: this is not UTF-8"),
        (("size," + HEADER + text(["0", *row] for row in rows())).encode(), "two different columns are named 'size'"),
        ((HEADER + text(["big", *row[1:]] for row in rows())).encode(), "line 2, column 'size': this is not a number"),
        ((HEADER + '"1,234",1,tcp,0,b,1\n').encode(), "line 2, column 'size': a comma may mark decimals"),
        (b"," * 2000 + PLAIN.encode(), "the limit is 2000 columns"),
    ],
    ids=range(12),
)
def test_both_refuse_a_faulty_table(streamed, table, message, tmp_path):
    model, predict = streamed
    (tmp_path / "t.csv").write_bytes(table)
    with pytest.raises(InputError):
        predict_table(model, tmp_path / "t.csv")
    done = predict(table)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (HEADER + text(rows()[::-1]), "line 5: this row is earlier than its device's last"),
        (with_times(lambda at: f"13/03/2025 10:{at // 2:02}"), "vouch with --in-order"),
        (PLAIN.replace(",", ";"), "with commas between"),
        ("Ward 3\n" + PLAIN, "its first row must name the columns"),
        (with_cells(1, '"1,5"'), "line 3, column 'Rate': a comma may mark decimals"),
        (PLAIN + "1" * 2**20, "line 92: the row is too long"),
    ],
    ids=range(6),
)
def test_what_a_stream_cannot_do_is_refused(streamed, table, message):
    done = streamed[1](table.encode())
    assert done.returncode == 2
    assert message in done.stderr


def test_times_need_no_reading_if_their_order_is_vouched_for(streamed):
    table = with_times(lambda at: f"13/03/2025 10:{at // 2:02}").encode()
    assert streamed[1](table, "--in-order").stdout == streamed[1](PLAIN.encode()).stdout != ""


def test_mangled_tables_end_in_an_answer_or_a_message(streamed):
    random, tables = np.random.default_rng(0), list(TABLES.values())
    for at in range(100):
        table = np.frombuffer(tables[at % len(tables)].encode(), np.uint8).copy()
        table[random.integers(len(table), size=3)] = random.choice(list(b'",\n\r :-+9\xc3\x1b'), 3)
        done = streamed[1](table.tobytes())
        assert done.returncode in (0, 2)
        assert all(line.startswith("example: ") and line.isprintable() for line in done.stderr.splitlines())


def test_names_stay_names(tmp_path):
    names = ['a"); exit(9); ("', "b\\", "*/ #error c /*", "d??/", "%s%n", "$state", "a b", "a_b", "A B n6", "int", "="]
    names += ["\u00e9t\u00e9", "\u6e29\u5ea6", "x" * 5000, "x" * 5001, "S", "s"]
    odd = ["two\nlines", "nul\0", "\x1b[2J"]
    categories, classes = (*names, *odd), ("benign", *names, *odd)
    count = len(categories)
    counts = np.eye(count + 1)[1:]
    tree = Tree(classes, [0] + [-1] * count, [np.nan] + [0] * count, [count] + [0] * count, [counts.sum(0), *counts])
    features = (Feature("kind", categories=categories), *(Feature(name, name, name) for name in names))
    model = Model("c45", SCHEMA, features, {TREE: tree})
    table = io.StringIO()
    shown = [name for name in categories if "\0" not in name]
    csv.writer(table).writerows([["kind", *names], *([name] + ["1"] * len(names) for name in shown)])
    expected = assert_agree(model, example(model, tmp_path), table.getvalue(), tmp_path / "t.csv")
    assert expected["prediction"].to_list() == shown
    example(replace(model, features=(features[0], *(Feature(name, name, name) for name in odd))), tmp_path, [])
    assert all(line.isprintable() for line in (tmp_path / "wardwatch_inputs.txt").read_text().split("\n"))


def test_case_is_ignored_beyond_ascii(tmp_path):
    tree = Tree(("benign", "scan"), [0, -1, -1], [np.nan, 0, 0], [2, 0, 0], [[3, 1], [3, 0], [0, 1]])
    model = Model("c45", SCHEMA, (Feature("Gr\u00f6\u00dfe", categories=("a", "caf\u00e9")),), {TREE: tree})
    table = "GR\u00d6\u00dfE,x\nCAF\u00c9,1\ncafe\u0301,1\ncafe,1\n"
    expected = assert_agree(model, example(model, tmp_path), table, tmp_path / "t.csv")
    assert expected["prediction"].to_list() == ["scan", "scan", "benign"]
