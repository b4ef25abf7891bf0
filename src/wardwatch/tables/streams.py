"""The order in which rows happened, and whose stream each belongs to."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wardwatch.errors import InputError
from wardwatch.tables.sheet import Sheet

_CLOCKS = (" %H:%M:%S%.f", " %H:%M:%S%.f%#z", " %H:%M", " %H:%M%#z", " %I:%M:%S%.f %p", " %I:%M %p", "")
_PLAIN_DATES = ("%Y-%m-%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y")
_DAY_FIRST, _MONTH_FIRST = "%d-%m-%Y", "%m-%d-%Y"
_EARLIEST_EPOCH = 1e8  # 1973, in seconds


class Timeline(NamedTuple):
    order: NDArray[np.intp]  # row numbers from the earliest on
    seconds: NDArray[np.float64] | None  # each row's time, in the order of the files


def timeline(sheets: Sequence[Sheet], time: str | None) -> Timeline:
    """Equal times keep their order, and an empty time is that of the row above."""
    if time is None:
        return Timeline(np.arange(sum(map(len, sheets))), None)
    if all(sheet.holds_numbers(time) is not False for sheet in sheets):
        numbers = pl.Series(np.concatenate([sheet.numbers(time) for sheet in sheets])).fill_nan(None)
        usual = cast(float, numbers.median() or 0.0)
        ticks = next((ticks for ticks in (1e9, 1e6, 1e3) if usual >= ticks * _EARLIEST_EPOCH), 1.0)
        return Timeline(_order(numbers), _seconds(numbers, ticks))
    cells = pl.concat([sheet.text(time) for sheet in sheets])
    tidy = _tidied(cells)
    readings = [_moments(tidy, (*_PLAIN_DATES, date)) for date in (_DAY_FIRST, _MONTH_FIRST)]
    whole = [moments for moments in readings if moments.count() == cells.count()]
    orders = [_order(moments) for moments in whole]
    if not orders:
        row = (max(readings, key=pl.Series.count).is_null() & cells.is_not_null()).arg_true()[0]
        fault = "is not a time; write seconds, or the form 2025-03-01 14:30:00"
    elif not np.array_equal(orders[0], orders[-1]):
        row = (readings[0] != readings[1]).arg_true()[0]
        fault = "could have the day or the month first; write the form 2025-03-01 14:30:00"
    else:
        # 01/03, 02/03 and 03/03 are likelier to be three days than three months.
        closest = min(whole, key=lambda moments: np.ptp(moments.drop_nulls().to_numpy()))
        return Timeline(orders[0], _seconds(closest, 1e6))
    cell = cells[row]
    for sheet in sheets:
        if row < len(sheet):
            break
        row -= len(sheet)
    raise InputError(f"{sheet.place(row, time)}: {cell!r} {fault}")


def device_numbers(sheets: Sequence[Sheet], device: str | None) -> NDArray[np.int32]:
    """Devices are numbered as they first appear. Rows that name none are one more device."""
    if device is None:
        return np.zeros(sum(map(len, sheets)), np.int32)
    names = pl.concat([sheet.text(device) for sheet in sheets]).fill_null("").str.to_lowercase()
    distinct = names.unique(maintain_order=True)
    return names.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int32)


def are_times(cells: pl.Series) -> bool:
    """Whether most of these cells are dates or times of day."""
    tidy = _tidied(cells)
    return 2 * _moments(tidy, (*_PLAIN_DATES, _DAY_FIRST, _MONTH_FIRST)).count() > len(cells)


def _order(moments: pl.Series) -> NDArray[np.intp]:
    return np.argsort(moments.fill_null(strategy="forward").rank("dense").fill_null(0).to_numpy(), kind="stable")


def _seconds(moments: pl.Series, ticks: float) -> NDArray[np.float64] | None:
    known = moments.set(~moments.is_finite().fill_null(False), None)
    return known.forward_fill().backward_fill().to_numpy() / ticks if known.count() else None


def _tidied(cells: pl.Series) -> pl.Series:
    """Dates with hyphens and a year of four digits, then a space, then the time."""
    for pattern, replacement in (
        (r"^(?:[A-Za-z]{3,9}, )?(\w+)[-/. ]+(\w+)[-/., ]+(\d+)(?:T|,?\s+|$)", "$1-$2-$3 "),
        (r"^(\w{1,3}-\w+)-(\d\d) ", "$1-20$2 "),
        (r"^(\d\d?:\d\d)", "1970-01-01 $1"),
        (r"(:\d\d),(\d)", "$1.$2"),
        (r"\s*(UTC|GMT|Z)$", ""),
        (r"(:[\d.]+)\s+([-+]\d)", "$1$2"),
    ):
        cells = cells.str.replace(pattern, replacement)
    return cells.str.strip_chars()


def _moments(cells: pl.Series, dates: Sequence[str]) -> pl.Series:
    """Microseconds since 1970, or null."""
    moments = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
    for form in (date + clock for date in dates for clock in _CLOCKS):
        if moments.count() == cells.count():
            break
        # %Y would also take the 03 of 03-04-2025.
        fitting = cells.set(~cells.str.contains(r"^\d{4}").fill_null(False), None) if form[1] == "Y" else cells
        moments = moments.fill_null(fitting.str.to_datetime(form, time_unit="us", strict=False).dt.epoch("us"))
    return moments
