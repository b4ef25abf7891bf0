import csv
import errno
import io
import os
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from wardwatch.writing import for_spreadsheet, whole_file


@given(st.text(',;|\t\r\n "=+-@x', max_size=8), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
@example("x;=1+1", csv.QUOTE_ALL)
@example('x;"=1+1"', csv.QUOTE_MINIMAL)
@example("x\t @SUM(A1)", csv.QUOTE_MINIMAL)
def test_no_separator_makes_a_formula_of_a_cell(text, quoting):
    written = io.StringIO()
    csv.writer(written, quoting=quoting).writerow(["a", for_spreadsheet(text), "b"])
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(written.getvalue(), newline=""), delimiter=separator)
        assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
    assert for_spreadsheet(text).replace("'", "") == text


@pytest.mark.parametrize("text", ["-1", "+2.5", "a-b; c=d", "one of 3, -4", "2027-01-04 10:00:00+01:00", ""])
def test_harmless_text_is_left_alone(text):
    assert for_spreadsheet(text) == text


def test_a_full_disk_is_named(tmp_path):
    cause, path = os.strerror(errno.ENOSPC), tmp_path / "fit.npz"
    with pytest.raises(OSError, match=re.escape(f"{path}: cannot write here: {cause}")), whole_file(path):
        raise OSError(errno.ENOSPC, cause)
    assert not list(tmp_path.iterdir())
