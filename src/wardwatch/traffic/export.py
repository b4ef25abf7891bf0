"""Finished flows as tables, and those as a CSV or Parquet file."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from queue import SimpleQueue
from threading import Lock, Semaphore
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from wardwatch.bits import Records
from wardwatch.errors import InputError
from wardwatch.traffic.columns import ROWS, Sheet, from_lines
from wardwatch.traffic.community import community_id
from wardwatch.traffic.spelling import time_lines

_ROW_GROUP = 4 * ROWS  # Polars holds each group's footer entry until the end, so smaller groups take more memory

Writer = Callable[[Iterable[pl.DataFrame], Path], None]


def tables(flows: Iterable[Records]) -> Iterator[pl.DataFrame]:
    """Flows gathered into tables of a size that is worth writing. The last may be empty."""
    sheet = Sheet()
    for records in flows:
        while len(records := sheet.add(records)):
            yield sheet.table()
            sheet = Sheet()
    yield sheet.table()


def with_community_ids(table: pl.DataFrame) -> pl.DataFrame:
    ports = pl.coalesce("icmp_type", "src_port"), pl.coalesce("icmp_code", "dst_port")
    rows = table.select("protocol", "src_ip", "dst_ip", *ports).iter_rows()
    return table.with_columns(community_id=pl.Series([community_id(*row) for row in rows], dtype=pl.String))


def writer_for(path: Path) -> Writer:
    """The function that writes tables in the format that this name asks for."""
    writers: dict[str, Writer] = {".csv": _write_csv, ".parquet": _write_parquet}
    if path.suffix.lower() not in writers:
        raise InputError(f"{path}: the name must end in {' or '.join(writers)}")
    return writers[path.suffix.lower()]


def _write_csv(tables: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        _pour(map(_with_times_as_text, tables), lambda rows: rows.sink_csv(file))


def _with_times_as_text(table: pl.DataFrame) -> pl.DataFrame:
    """Polars takes as long over the two times as over all the other columns."""
    times = [column for column in table if column.dtype == pl.Datetime]
    return table.with_columns(from_lines(time_lines(one.to_physical().to_numpy())).alias(one.name) for one in times)


def _write_parquet(tables: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        _pour(iter(tables), lambda rows: rows.sink_parquet(file, compression_level=1, row_group_size=_ROW_GROUP))


def _pour(tables: Iterator[pl.DataFrame], sink: Callable[[pl.LazyFrame], object]) -> None:
    """Let Polars write each table while this thread makes the next.

    Its own threads only fetch tables, because one that is still running Python code at exit aborts the process.
    """
    first = next(tables)
    ready: SimpleQueue[pl.DataFrame | None] = SimpleQueue()
    room, fetching = Semaphore(), Lock()

    def source(*_: Any) -> Iterator[pl.DataFrame]:
        with fetching:
            yield first
            while (table := ready.get()) is not None:
                room.release()
                yield table

    with ThreadPoolExecutor(1, "wardwatch-writer") as pool:
        writing = pool.submit(sink, register_io_source(source, schema=first.schema))
        writing.add_done_callback(lambda _: room.release())
        try:
            for table in tables:
                room.acquire()
                if writing.done():
                    break
                ready.put(table)
        finally:
            ready.put(None)
            wait([writing])
            fetching.acquire(timeout=1)  # a sink that fails returns before its source has ended
    writing.result()
