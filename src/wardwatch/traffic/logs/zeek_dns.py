"""The fields of Zeek's dns.log, and the DNS messages that stand in for its lines."""

import re
import socket
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from wardwatch.bits import Records
from wardwatch.packets import SECOND, UDP
from wardwatch.traffic.logs import zeek
from wardwatch.traffic.logs.records import LOOKUP, MESSAGE_BYTES, RECORD, SIDES, as_records, narrowed, whole, widened
from wardwatch.traffic.logs.sorting import RUN_RECORDS, in_order

NEEDED = (*zeek.ENDS, "query")
LISTS = ("answers", "TTLs")
FIELDS = (*NEEDED, *LISTS, "trans_id", "qtype", "rcode", "RD", "Z", "vlan", "inner_vlan")

_PORT = 53
_A, _CNAME, _TXT, _AAAA = 1, 5, 16, 28
_RESPONSE, _RECURSIVE = 0x8000, 0x100
_ESCAPE = re.compile(rb"\\x([0-9a-fA-F]{2})|\\(\\)")
_TEXT = re.compile(r"(?:TXT|SPF) \d+ ")
_NO_DATA = re.compile(r"<|(?:RRSIG|DNSKEY|DS|NSEC\w*)(?: |$)")  # of these records, the log gives only a description
_LONGEST_ANSWERS = 8192
_TWIN_TIME, _MOST_TWIN_PACKETS = 10 * SECOND, 64


def zeek_lookups(fields: pl.LazyFrame) -> pl.LazyFrame:
    """From `FIELDS` as text, with lists joined by commas. Each is a flow of one datagram and its answer."""
    kind, answers = whole(pl.col("qtype")), pl.col("answers").str.slice(0, _LONGEST_ANSWERS)
    is_answered = pl.col("rcode").is_not_null() | answers.is_not_null()
    # A line has no type, and no flags of its question, where Zeek saw only the answer.
    is_iterative = kind.is_not_null() & pl.col("RD").is_in(["F", "false"]).fill_null(False)
    checks = (whole(pl.col("Z")).fill_null(0) & 1) * 0x10
    code = whole(pl.col("rcode")).fill_null(0) & 15
    return fields.select(
        "line",
        "fault",
        "query",
        **zeek.ends(),
        **{f"{side}_{name}": pl.lit(0, pl.Int64) for side in SIDES for name in ("flags", "size", "bytes")},
        label=pl.lit(None, pl.String),
        duration=pl.lit(0.0),
        protocol=pl.lit(UDP, pl.Int64),
        has_bad_checksums=pl.lit(False),
        fwd_packets=pl.lit(1, pl.Int64),
        bwd_packets=is_answered.cast(pl.Int64),
        id=whole(pl.col("trans_id")).fill_null(0) & 0xFFFF,
        flags=pl.when(is_iterative).then(0).otherwise(_RECURSIVE) + checks + code,
        type=kind.fill_null(pl.when(answers.str.starts_with("TXT ")).then(_TXT).otherwise(_A)) & 0xFFFF,
        answers=answers,
        seconds=whole(pl.col("TTLs").str.extract(r"^(\d{1,9})")).fill_null(0),
    )


def as_lookups(lookups: pl.DataFrame) -> Records:
    """Of rows that have no fault. Those of mDNS, LLMNR and NetBIOS are left out."""
    lookups = lookups.filter(dst_port=_PORT)
    content = ("query", "type", "flags", "answers", "seconds")
    distinct = lookups.select(content).unique().with_row_index()
    which = lookups.join(distinct, content, "left", nulls_equal=True, maintain_order="left")["index"].to_numpy()
    made = [_answer(*row) for row in distinct.select(content).iter_rows()]
    messages = np.array([message for _, message in made], f"S{MESSAGE_BYTES}").view(np.uint8)
    records = widened(as_records(lookups))
    records["message"] = messages.reshape(-1, MESSAGE_BYTES)[which]
    records["message"][:, :2] = lookups["id"].to_numpy().astype(">u2").view(np.uint8).reshape(-1, 2)
    sizes = np.array([(asked, min(len(message), 0xFFFF)) for asked, message in made], int).reshape(-1, 2)
    records["size"], records["has_message"] = sizes[which], True
    return records


def _answer(query: str | None, kind: int, flags: int, answers: str | None, seconds: int) -> tuple[int, bytes]:
    """The size of the question, and the answer that begins with it."""
    labels = [_unescaped(label)[:63] for label in (query or "").split(".") if label][:128]
    question = b"".join(bytes([len(label)]) + label for label in labels) + struct.pack(">BHH", 0, kind, 1)
    records = [_record(one, kind) for one in (answers or "").split(",") if one and not _NO_DATA.match(one)]
    records.sort(key=lambda record: record[0] not in (_A, _AAAA))  # the end may be cut off
    header = struct.pack(">6H", 0, _RESPONSE | flags, 1, len(records), 0, 0)
    body = b"".join(struct.pack(">3HIH", 0xC00C, one, 1, seconds, len(data)) + data for one, data in records)
    return len(header + question), header + question + body


def _record(text: str, asked: int) -> tuple[int, bytes]:
    if opening := _TEXT.match(text):
        return _TXT, b"\xff" + _unescaped(text[opening.end() :])
    with suppress(OSError, ValueError):
        return (
            (_AAAA, socket.inet_pton(socket.AF_INET6, text))
            if ":" in text
            else (_A, socket.inet_pton(socket.AF_INET, text))
        )
    return _CNAME if asked in (_A, _AAAA) else asked, _unescaped(text)


def _unescaped(text: str) -> bytes:
    return _ESCAPE.sub(lambda found: found[2] or bytes([int(found[1], 16)]), text.encode())


def without_twins(parts: Iterable[Records]) -> Iterator[Records]:
    """Records in order of start, less the short flows of conn.log that dns.log has too."""
    held = np.empty(0, RECORD)
    for part in parts:
        records = in_order([held, part]) if len(held) else part
        if records.dtype == LOOKUP:
            records = np.delete(records, _twins(records))
        # A twin's look-up may be yet to come.
        is_open = _may_be_twin(records) & (records["start"] >= records["start"].max(initial=0) - _TWIN_TIME)
        ready = max(int(is_open.argmax()), len(records) - RUN_RECORDS) if is_open.any() else len(records)
        yield records[:ready]
        held = records[ready:]
        if not held["has_message"].any():
            held = narrowed(held)
    yield held


def _may_be_twin(records: Records) -> Records:
    is_short = records["packets"].max(axis=1, initial=0) <= _MOST_TWIN_PACKETS
    return np.asarray((records["dst_port"] == _PORT) & is_short & ~records["has_message"])


def _twins(records: Records) -> Records:
    """The positions of flows that a look-up between the same ends soon follows."""
    chosen = np.flatnonzero(_may_be_twin(records) | records["has_message"])
    addresses = [records[end][half][chosen] for end in ("src", "dst") for half in ("high", "low")]
    ends = np.array([*addresses, records["src_port"][chosen]])
    starts, is_lookup = records["start"][chosen], records["has_message"][chosen]
    order = np.lexsort([is_lookup, starts, *ends])
    is_followed = ~np.diff(ends[:, order]).any(axis=0) & (np.diff(starts[order]) <= _TWIN_TIME)
    return np.compress(is_followed & is_lookup[order][1:] & ~is_lookup[order][:-1], chosen[order][:-1])
