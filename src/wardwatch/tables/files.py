"""Finding tables and reading their cells: CSV and its kin, gzip, Parquet and workbooks."""

import csv
import gzip
import logging
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from wardwatch.errors import InputError
from wardwatch.tables.cells import Block, Cells, block_of, decimal_mark, joined
from wardwatch.tables.delimited import Delimited
from wardwatch.tables.formats import is_table_name
from wardwatch.tables.header import HEAD_ROWS, check_width, header_row
from wardwatch.tables.margins import without_margins
from wardwatch.tables.sheet import Sheet, Strays

log = logging.getLogger(__name__)


def read_sheets(paths: Sequence[Path]) -> list[Sheet]:
    """The files in the order given. A folder stands for the tables at any depth in it, in order of name."""
    return [read_sheet(file) for file in _files(paths)]


def read_sheet(path: Path) -> Sheet:
    """One file. Its content says what format it has."""
    (sheet,) = _read(path, in_parts=False)
    return sheet


def read_parts(paths: Sequence[Path]) -> Iterator[Sheet]:
    """The rows of `read_sheets`, with text files a block at a time. Ask each part for a column's numbers once."""
    for file in _files(paths):
        strays: dict[str, Strays] = {}
        for part in _read(file, in_parts=True):
            part.strays = strays
            yield part
        for column in strays.values():
            column.judge()


def _files(paths: Sequence[Path]) -> Iterable[Path]:
    files = [file for path in paths for file in (_tables_in(path) if path.is_dir() else [path])]
    return {file.resolve(): file for file in files}.values()


def _read(path: Path, in_parts: bool) -> Iterator[Sheet]:
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            start = file.read(4)
            if start == b"PAR1":
                frame = pl.read_parquet(start + file.read())
                header = frame.columns
                yield _sheet(path, header, *_block(path, header, frame, 1))
            elif start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                yield _workbook(path, start + file.read())
            else:
                text = Delimited(path, start, file)
                for block in text.blocks() if in_parts else [joined(text.blocks())]:
                    yield _sheet(path, text.header, block, text.mark)
    except (OSError, EOFError, zlib.error, csv.Error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{path}: cannot read the table: {cause}") from error


def _tables_in(folder: Path) -> list[Path]:
    def is_hidden(file: Path) -> bool:
        return any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)

    files = sorted(file for file in folder.rglob("*") if is_table_name(file) and file.is_file() and not is_hidden(file))
    if not files:
        raise InputError(f"{folder}: the folder holds no .csv, .tsv, .parquet or .xlsx file")
    return files


def _workbook(path: Path, content: bytes) -> Sheet:
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        pages = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names]
        page = max(pages, key=lambda page: page.height * page.width)
        head = page.to_polars().head(HEAD_ROWS).rows()
        header = header_row(path, [[cell or "" for cell in row] for row in head])
        names = [cell or "" for cell in head[header]]

        def rows(first: int, count: int | None = None) -> tuple[Block, str]:
            """Read anew without the words around them, because numbers that are turned into text lose digits."""
            body = book.load_sheet(
                page.name, header_row=None, skip_rows=first - 1, n_rows=count, schema_sample_rows=None
            )
            return _block(path, names, body.to_polars(), first)

        whole, mark = rows(header + 2)
        block = without_margins(path, whole)
        if 0 < len(block.lines) < len(whole.lines):
            block, mark = rows(block.lines[0], block.lines[-1] - block.lines[0] + 1)
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path}: cannot read the workbook: {str(error).splitlines()[0]}") from error
    if len(pages) > 1:
        log.info("%s: reading the largest sheet, %r", path, page.name)
    return _sheet(path, names, block, mark)


def _block(path: Path, header: Sequence[str], frame: pl.DataFrame, first_line: int) -> tuple[Block, str]:
    """With its decimal mark."""
    check_width(path, len(header))
    frame.columns = [str(at) for at in range(frame.width)]  # Polars would take a name such as ^a$ for a pattern
    mark = decimal_mark(frame)
    return block_of(header, frame, mark, first_line), mark


def _sheet(path: Path, header: Sequence[str], block: Block, mark: str) -> Sheet:
    """Name the columns, and drop those with neither a name nor a value."""
    columns: dict[str, Cells] = {}
    for at, (given, cells) in enumerate(zip(header, block.columns, strict=False)):
        name = " ".join(given.split()) or f"Unnamed: {at}"
        if name in columns and not cells.equals(columns[name]):
            raise InputError(f"{path}: two different columns are named {name!r}")
        if given.strip() or cells.numbers.count() or len(cells.words):
            columns[name] = cells
    return Sheet(path, columns, block.lines, mark)
