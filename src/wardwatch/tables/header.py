"""Finding the row that names a table's columns."""

import re
from collections import Counter
from pathlib import Path

from wardwatch.errors import InputError

MAX_COLUMNS = 2000
HEAD_ROWS = 60
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)


def header_row(path: Path, rows: list[list[str]]) -> int:
    """The first row that is about as full as those below it. Titles above it fill a cell or two."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError(f"{path}: the table is empty")
    usual = max(Counter(filter(None, filled)).items(), key=lambda pair: (pair[0] * pair[1], pair[0]))[0]
    # A column of row numbers often has no name.
    counts = [count + (count > 1 and not row[0].strip()) for count, row in zip(filled, rows, strict=True)]
    header = next(at for at, count in enumerate(counts) if count >= max(min(usual, 2), 0.7 * usual))
    names = [cell.strip() for cell in rows[header] if cell.strip()]
    is_numbered = names[:2] == ["0", "1"] and len(set(names)) == len(names)
    if 2 * sum(bool(_NUMBER.fullmatch(name)) for name in names) > len(names) and not is_numbered:
        raise InputError(f"{path}, line {header + 1}: these are numbers; the first row must name the columns")
    return header


def check_width(path: Path, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{path}: the table has {width:,} columns, and the limit is {MAX_COLUMNS:,}")
