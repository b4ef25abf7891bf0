"""Splitting a log's lines into fields, many lines at a time. A damaged line gets a `fault` and spoils no other."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import polars as pl

from wardwatch.traffic.logs import suricata, zeek

_TEXT = pl.col("text")


class Parser:
    """Follows one log. Logs that were joined end to end may change their columns or their kind on the way."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._has_spaces = False
        self._lines = 0
        self.other_events = 0

    def flows(self, text: str) -> Iterator[pl.DataFrame]:
        """Of some whole lines, without the last one's end. Raises ValueError if it is another of Zeek's logs."""
        lines = pl.Series("text", [text]).str.split("\n")[0].str.strip_chars(" \t\r\0\ufeff").to_frame("text")
        lines, self._lines = lines.with_row_index("line"), self._lines + (count := len(lines))
        lines = lines.with_columns(pl.col("line").cast(pl.Int64) + self._lines - count + 1).filter(_TEXT != "")
        is_json = _TEXT.str.starts_with("{")
        yield from self._json(lines.filter(is_json))
        lines, start = lines.filter(~is_json), 0
        for at in [*lines["text"].str.starts_with("#fields").arg_true(), len(lines)]:
            if len(rows := lines[start:at].filter(~_TEXT.str.starts_with("#"))):
                yield self._tabbed(rows)
            if at < len(lines):
                self._read_header(lines["text"][at])
            start = at

    def _read_header(self, line: str) -> None:
        self._names = [name.replace("-", "").replace("det_", "detailed") for name in line.split()[1:]]
        self._has_spaces = " " in line
        if missing := [name for name in zeek.NEEDED if name not in self._names]:
            raise ValueError(f"it is not Zeek's conn.log: it has no field {missing[0]}")

    def _tabbed(self, rows: pl.DataFrame) -> pl.DataFrame:
        # IoT-23 puts spaces before its label columns.
        cells = (_TEXT.str.replace_all(" +", "\t") if self._has_spaces else _TEXT).str.split("\t")
        fields = {name: pl.lit(None, pl.String) for name in zeek.FIELDS}
        for at, name in enumerate(self._names):
            if name in fields:
                cell = pl.col("cells").list.get(at, null_on_oob=True)
                fields[name] = pl.when((cell != "-") & (cell != "(empty)")).then(cell)
        fault = f"not the {len(self._names)} fields that the header names" if self._names else "not a flow record"
        is_wrong = pl.col("cells").list.len() != len(self._names)
        split = rows.select("line", cells=cells).select("line", fault=pl.when(is_wrong).then(pl.lit(fault)), **fields)
        return zeek.zeek_flows(split.lazy()).collect()

    def _json(self, lines: pl.DataFrame) -> Iterator[pl.DataFrame]:
        is_eve = _TEXT.str.contains('"event_type"', literal=True)
        if len(rows := lines.filter(~is_eve)):
            fields = _decoded(rows, dict.fromkeys(zeek.FIELDS, pl.String()))
            is_other = pl.col("fault").is_null() & pl.col("conn_state").is_null()
            self.other_events += len(fields.filter(is_other))
            yield zeek.zeek_flows(fields.filter(~is_other).lazy()).collect()
        if len(events := lines.filter(is_eve)):
            fields = _decoded(events.filter(_TEXT.str.contains(r'"event_type"\s*:\s*"flow"')), suricata.FIELDS)
            fields = fields.filter(pl.col("fault").is_not_null() | (pl.col("event_type") == "flow"))
            self.other_events += len(events) - len(fields)
            yield suricata.suricata_flows(fields.lazy()).collect()


def _decoded(rows: pl.DataFrame, fields: Mapping[str, pl.DataType]) -> pl.DataFrame:
    texts = rows.select(pl.when(_TEXT.str.ends_with("}")).then(_TEXT)).to_series()
    decoded = pl.concat(list(_sound_parts(texts, pl.Struct(fields))), rechunk=True)
    fault = pl.when(decoded.is_null()).then(pl.lit("broken JSON"))
    return decoded.struct.unnest().with_columns(rows["line"], fault=fault)


def _sound_parts(texts: pl.Series, shape: pl.Struct) -> Iterator[pl.Series]:
    """Polars refuses all the lines for the fault of one, which is found by halving and becomes null."""
    with suppress(pl.exceptions.ComputeError):
        if len(decoded := texts.str.json_decode(shape)) == len(texts):
            yield decoded
            return
    if len(texts) == 1:
        yield pl.Series(texts.name, [None], shape)
    else:
        yield from _sound_parts(texts[: len(texts) // 2], shape)
        yield from _sound_parts(texts[len(texts) // 2 :], shape)
