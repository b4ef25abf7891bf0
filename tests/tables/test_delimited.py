"""Where a block ends changes nothing."""

import gzip

import numpy as np
import polars as pl
import pytest

from wardwatch.errors import InputError
from wardwatch.tables import delimited
from wardwatch.tables.files import read_parts, read_sheet

ROWS = 200


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 500)
    monkeypatch.setattr(delimited, "SAMPLE", 10)


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    notes = random.choice(["plain", 'two\nlines "quoted"'], ROWS)
    return pl.DataFrame({"rate": random.random(ROWS), "clock": 1_740_823_200_000_001 + np.arange(ROWS), "note": notes})


def written(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / "t.csv"


@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame.write_csv(),
        lambda frame: gzip.compress(frame.write_csv(line_terminator="\r\n").encode()),
        lambda frame: frame.write_csv(separator=";", decimal_comma=True),
        lambda frame: frame[:150].write_csv() + "\n,,\n" + frame[150:].write_csv(),
    ],
)
def test_every_digit_survives(tmp_path, frame, save):
    path = written(tmp_path, save(frame))
    parts = list(read_parts([path]))
    assert len(parts) > 10
    for sheets in ([read_sheet(path)], parts):
        for name in ("rate", "clock"):
            np.testing.assert_array_equal(np.concatenate([sheet.numbers(name) for sheet in sheets]), frame[name])
        assert pl.concat([sheet.text("note") for sheet in sheets]).to_list() == frame["note"].to_list()


def test_late_words_and_long_identifiers_keep_their_spelling(tmp_path):
    cells = ["80"] * 300 + ["89014103211118510721"] + ["80"] * 300 + ["dns"]
    sheet = read_sheet(written(tmp_path, "a,b\n" + "".join(f"1,{cell}\n" for cell in cells)))
    assert sheet.text("b").to_list() == cells


def test_strays_are_judged_over_the_whole_file(tmp_path, caplog):
    for part in read_parts([written(tmp_path, "a,b\n" + "1,2\n" * 400 + "1,x\n" * 300)]):
        part.numbers("b")
    (message,) = caplog.messages
    assert message.endswith("line 402, column 'b': 'x' is not a number; such cells count as empty (300 in this column)")


@pytest.mark.parametrize(
    ("line", "message"), [(b"1,2,3\n", "line 402: 3 cells"), (b'1,"2\n', "line 402: a quot"), (b"1,\xe9\n", "line 402")]
)
def test_a_late_fault_names_its_line(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        read_sheet(written(tmp_path, b"a,b\n" + b"1,2\n" * 400 + line + b"1,2\n" * 400))
