"""Finding tables and reading their cells: CSV and its kin, gzip, Parquet and workbooks."""

import csv
import gzip
import logging
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from wardwatch.errors import InputError
from wardwatch.tables.cells import SAMPLE, Block, block_of, decimal_mark
from wardwatch.tables.chunks import Chunk, Pages
from wardwatch.tables.delimited import Delimited
from wardwatch.tables.formats import is_table_name, visible_files
from wardwatch.tables.header import HEAD_ROWS, check_width, header_row
from wardwatch.tables.margins import without_margins
from wardwatch.tables.sheet import Sheet, Strays

log = logging.getLogger(__name__)

PARQUET_CELLS = 2**22  # in a block


def read_sheets(paths: Sequence[Path]) -> list[Sheet]:
    """The files in the order given. A folder stands for the tables at any depth in it, in order of name."""
    return [read_sheet(file) for file in _files(paths)]


def read_sheet(path: Path) -> Sheet:
    """One file. Its content says what format it has."""
    (sheet,) = _read(path, in_parts=False)
    return sheet


def read_parts(paths: Sequence[Path]) -> Iterator[Sheet]:
    """The rows of `read_sheets`, a block at a time. Ask each part for a column's numbers once."""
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
                # Only a plain file can be read from its end, as the format asks.
                source = path.resolve() if file is raw and path.is_file() else start + file.read()
                header, blocks, mark = _parquet(path, source)
            elif start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                header, block, mark = _workbook(path, start + file.read())
                blocks = iter([block])
            else:
                text = Delimited(path, start, file)
                header, blocks, mark = text.header, text.blocks(), text.mark
            if in_parts:
                yield from (_sheet(path, header, [block], mark, packs=False) for block in _ahead(blocks))
            else:
                yield _sheet(path, header, _ahead(blocks), mark, packs=True)
    except (OSError, EOFError, zlib.error, csv.Error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{path}: cannot read the table: {cause}") from error


def _ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """The next block is read while this one is used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


def _tables_in(folder: Path) -> list[Path]:
    files = [file for file in visible_files(folder) if is_table_name(file) and file.is_file()]
    if not files:
        raise InputError(f"{folder}: the folder holds no .csv, .tsv, .parquet or .xlsx file")
    return files


def _parquet(path: Path, source: Path | bytes) -> tuple[list[str], Iterator[Block], str]:
    table = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    head = table.head(SAMPLE).collect()
    header = head.columns
    first, mark = _block(path, header, head, 1)

    def blocks() -> Iterator[Block]:
        line = 1
        for frame in table.collect_batches(chunk_size=PARQUET_CELLS // len(header)):
            yield block_of(header, _numbered(frame), mark, line)
            line += len(frame)

    return header, blocks() if len(head) == SAMPLE else iter([first]), mark


def _workbook(path: Path, content: bytes) -> tuple[list[str], Block, str]:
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
    return names, block, mark


def _block(path: Path, header: Sequence[str], frame: pl.DataFrame, first_line: int) -> tuple[Block, str]:
    """With its decimal mark."""
    check_width(path, len(header))
    mark = decimal_mark(_numbered(frame))
    return block_of(header, frame, mark, first_line), mark


def _numbered(frame: pl.DataFrame) -> pl.DataFrame:
    """Polars would take a name such as ^a$ for a pattern."""
    frame.columns = [str(at) for at in range(frame.width)]
    return frame


def _sheet(path: Path, header: Sequence[str], blocks: Iterable[Block], mark: str, packs: bool) -> Sheet:
    """Name the columns, and drop those with neither a name nor a value."""
    pages, held, lines = [Pages() if packs else None for _ in header], [], []
    for block in blocks:
        held.append(list(map(Chunk.of, block.columns, pages)))
        lines.append(block.lines)
    columns: dict[str, list[Chunk]] = {}
    for at, (given, *chunks) in enumerate(zip(header, *held, strict=False)):
        name = " ".join(given.split()) or f"Unnamed: {at}"
        if name in columns and not all(map(Chunk.equals, chunks, columns[name])):
            raise InputError(f"{path}: two different columns are named {name!r}")
        if given.strip() or any(chunk.known or len(chunk.codes) for chunk in chunks):
            columns[name] = chunks
    return Sheet(path, columns, pl.concat(lines), mark)
