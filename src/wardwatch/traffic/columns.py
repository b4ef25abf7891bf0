"""The columns of the flow table, filled from finished flows in one pass."""

import numpy as np
import polars as pl

from wardwatch.bits import Record, Records, item, layout
from wardwatch.jit import inlined, kernel
from wardwatch.packets import ADDRESS, ARP, SECOND, copy_address, is_icmp, protocol_name
from wardwatch.traffic.meter import ENDINGS, FLAGS
from wardwatch.traffic.spelling import address_lines

ROWS = 16384 + 8
"""Columns that lay a power of two apart would all compete for one place in the processor's cache."""

_TIME = pl.Datetime("ns", "UTC")
_PROTOCOL_NAMES = pl.Series([protocol_name(number) for number in range(ARP + 1)])
_COUNTS = ("packets", "bytes", *FLAGS)


def _columns(kind: type, *names: str) -> dict[str, tuple[type, int]]:
    return dict.fromkeys(names, (kind, ROWS))


# A column that can be null is held as floats, with NaN for a null.
_SPREAD = layout(**_columns(np.float64, "mean", "std", "min", "max"))
_SIDE = layout(**_columns(np.int64, *_COUNTS), size=_SPREAD, gap=_SPREAD)
_SHEET = layout(
    src=(ADDRESS, ROWS),
    dst=(ADDRESS, ROWS),
    **_columns(np.int32, "src_port", "dst_port", "protocol", "vlan", "outer_vlan", "ending"),
    **_columns(np.float32, "icmp_type", "icmp_code"),
    **_columns(np.int64, "first", "last"),
    duration=(np.float64, ROWS),
    sides=(_SIDE, 2),
)


class Sheet:
    """Up to `ROWS` flows. Its table shares its memory, so each table needs a new sheet."""

    def __init__(self) -> None:
        self.rows = 0
        self._sheets = np.empty(1, _SHEET)

    def add(self, flows: Records) -> Records:
        """Returns those for which there was no room."""
        taken = flows[: ROWS - self.rows]
        _fill(self._sheets, self.rows, taken)
        self.rows += len(taken)
        return flows[len(taken) :]

    def table(self) -> pl.DataFrame:
        sheet, column = self._sheets[0], self._column
        columns = {
            "src_ip": from_lines(address_lines(sheet["src"][: self.rows])),
            "dst_ip": from_lines(address_lines(sheet["dst"][: self.rows])),
            **{name: column(sheet[name]) for name in ("src_port", "dst_port", "protocol")},
            "protocol_name": _PROTOCOL_NAMES.gather(column(sheet["protocol"])),
            **{name: column(sheet[name], pl.Int32) for name in ("icmp_type", "icmp_code", "vlan", "outer_vlan")},
            "first_seen": column(sheet["first"], _TIME),
            "last_seen": column(sheet["last"], _TIME),
            "duration_s": column(sheet["duration"]),
            "ended_by": pl.Series(ENDINGS).gather(column(sheet["ending"])),
        }
        for prefix, side in zip(("fwd", "bwd"), sheet["sides"], strict=True):
            columns |= {f"{prefix}_{name}": column(side[name]) for name in _COUNTS}
            columns |= {f"{prefix}_size_{name}": column(side["size"][name]) for name in ("mean", "std")}
            columns |= {f"{prefix}_size_{name}": column(side["size"][name], pl.Int64) for name in ("min", "max")}
            columns |= {f"{prefix}_gap_{name}_s": column(side["gap"][name]) for name in ("mean", "std", "min", "max")}
        return pl.DataFrame(columns)

    def _column(self, values: Records, kind: pl.DataType | type[pl.DataType] | None = None) -> pl.Series:
        column = pl.Series(values[: self.rows], nan_to_null=True)
        return column if kind is None else column.cast(kind)


def from_lines(text: str) -> pl.Series:
    lines: pl.Series = pl.Series([text]).str.split("\n")[0]
    return lines.head(-1)


@kernel
def _fill(sheets: Records, start: int, flows: Records) -> None:
    sheet = sheets[0]
    for at, flow in enumerate(flows):
        row = np.uint64(start + at)
        copy_address(sheet.src[row], flow.src)
        copy_address(sheet.dst[row], flow.dst)
        sheet.src_port[row], sheet.dst_port[row], sheet.protocol[row] = flow.src_port, flow.dst_port, flow.protocol
        sheet.icmp_type[row] = flow.type if is_icmp(flow) else np.nan
        sheet.icmp_code[row] = flow.code if is_icmp(flow) else np.nan
        sheet.vlan[row], sheet.outer_vlan[row] = flow.vlan & 0xFFF, flow.vlan >> 12
        last = max(flow.sides[0].last, flow.sides[1].last)
        sheet.first[row], sheet.last[row], sheet.duration[row] = flow.first, last, (last - flow.first) / SECOND
        sheet.ending[row] = flow.ending
        for direction in range(2):
            _fill_side(item(sheet.sides, direction), row, item(flow.sides, direction))


@inlined
def _fill_side(columns: Record, row: np.uint64, side: Record) -> None:
    columns.packets[row], columns.bytes[row] = side.packets, side.bytes
    columns.syn[row], columns.fin[row], columns.rst[row] = side.syn, side.fin, side.rst
    columns.psh[row], columns.ack[row] = side.psh, side.ack
    _fill_spread(columns.size, row, side.size, side.packets)
    _fill_spread(columns.gap, row, side.gap, side.packets - 1)


@inlined
def _fill_spread(columns: Record, row: np.uint64, spread: Record, count: int) -> None:
    if count > 0:
        columns.mean[row], columns.std[row] = spread.mean, np.sqrt(spread.squares / count)
        columns.min[row], columns.max[row] = spread.least, spread.greatest
    else:
        columns.mean[row] = columns.std[row] = columns.min[row] = columns.max[row] = np.nan
