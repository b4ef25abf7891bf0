"""What every kind of log is read into: one record a flow."""

import socket
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from wardwatch.bits import Records, layout
from wardwatch.packets import ADDRESS, IPV4, SECOND

_FIELDS: dict[str, Any] = dict(  # noqa: C408
    start=np.int64,  # nanoseconds since 1970
    duration=np.int64,
    src=ADDRESS,  # the side that opened the flow
    dst=ADDRESS,
    packets=(np.uint32, 2),  # forward, then backward
    bytes=(np.uint32, 2),  # of payload, in all
    size=(np.uint16, 2),  # of a packet's payload, on average
    vlan=np.int32,
    protocol=np.uint16,
    src_port=np.uint16,  # for ICMP, the type
    dst_port=np.uint16,  # for ICMP, the code
    flags=(np.uint8, 2),  # every TCP flag that a side sent. PSH stands for any data
    has_message=np.bool_,  # whether it is a `LOOKUP`
)
RECORD = layout(**_FIELDS)
MESSAGE_BYTES = 512 - RECORD.itemsize
LOOKUP = layout(**_FIELDS, message=(np.uint8, MESSAGE_BYTES))
"""A record of dns.log, with the beginning of its answer. Other records take this form while they lie among these."""
SIDES = ("fwd", "bwd")
OTHER_PROTOCOL = 255
_LATEST = 2**32
_LONGEST = 366 * 86400
_RANGES = {
    "start": (0, _LATEST),
    "duration": (0, _LONGEST),
    "vlan": (0, 2**24 - 1),
    "protocol": (0, 255),
    "src_port": (0, 65535),
    "dst_port": (0, 65535),
    **{f"{side}_{name}": (0, most) for side in SIDES for name, most in (("packets", 2**62), ("flags", 255))},
}
_WORDING = {"start": "time", "src": "source address", "dst": "destination address", "vlan": "VLAN"}
_WORDING |= {"src_port": "source port", "dst_port": "destination port"}
_WORDING |= {f"{side}_packets": "packet count" for side in SIDES} | {f"{side}_flags": "TCP flags" for side in SIDES}


def whole(text: pl.Expr, absent: int | None = None) -> pl.Expr:
    """Null where the text is no number. A field that may be left out is then `absent`."""
    return pl.when(text.is_null()).then(absent).otherwise(text.cast(pl.Int64, strict=False))


def vlan_of(outer: pl.Expr, inner: pl.Expr) -> pl.Expr:
    """Up to two tags, from text, as the one number that a packet has."""
    outer, inner = whole(outer, 0), whole(inner, 0)
    return pl.when(inner > 0).then(outer * 4096 + inner).otherwise(outer)


def seconds(text: pl.Expr) -> pl.Expr:
    """Of a time in ISO 8601."""
    moment = text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", time_zone="UTC", strict=False, cache=False)
    return moment.dt.epoch("us") / 1e6


def with_faults(flows: pl.DataFrame) -> pl.DataFrame:
    """Add the addresses as numbers, and a `fault` that says why a row cannot be used, unless it has one already."""
    flows = _with_address(_with_address(flows, "src"), "dst")
    sound = {name: pl.col(name).is_between(*limits) for name, limits in _RANGES.items()}
    sound |= {name: pl.col(f"{name}_low").is_not_null() for name in ("src", "dst")}
    faults = (
        pl.when(~check.fill_null(False)).then(pl.lit(f"no valid {_WORDING.get(name, name)}"))
        for name, check in sound.items()
    )
    return flows.with_columns(fault=pl.coalesce("fault", *faults))


def as_records(flows: pl.DataFrame) -> Records:
    """Of rows that have no fault."""
    records = np.zeros(len(flows), RECORD)
    for name in ("start", "duration"):
        records[name] = np.rint(flows[name].to_numpy() * 1e6).astype(np.int64) * (SECOND // 10**6)
    for name in ("vlan", "protocol", "src_port", "dst_port"):
        records[name] = flows[name].to_numpy()
    for name in ("src", "dst"):
        for half in ("high", "low"):
            records[name][half] = flows[f"{name}_{half}"].to_numpy()
    for at, side in enumerate(SIDES):
        records["packets"][:, at] = flows[f"{side}_packets"].clip(0, 2**32 - 1).to_numpy()
        records["bytes"][:, at] = flows[f"{side}_bytes"].fill_null(0).clip(0, 2**32 - 1).to_numpy()
        records["size"][:, at] = flows[f"{side}_size"].fill_null(0).clip(0, 65535).to_numpy()
        records["flags"][:, at] = flows[f"{side}_flags"].to_numpy()
    return records


def widened(records: Records) -> Records:
    if records.dtype == LOOKUP:
        return records
    wide = np.zeros(len(records), LOOKUP)
    wide[list(_FIELDS)] = records
    return wide


def narrowed(records: Records) -> Records:
    return records if records.dtype == RECORD else records[list(_FIELDS)].astype(RECORD)


def _with_address(flows: pl.DataFrame, name: str) -> pl.DataFrame:
    texts = flows[name].unique().drop_nulls()
    is_ipv6 = texts.str.contains(":", literal=True)
    octets = [pl.col("octets").struct[at].cast(pl.UInt8, strict=False).cast(pl.Int64) for at in range(4)]
    low = IPV4 + octets[0] * 2**24 + octets[1] * 2**16 + octets[2] * 2**8 + octets[3]
    ipv4 = texts.filter(~is_ipv6).to_frame().with_columns(octets=pl.col(name).str.splitn(".", 4))
    ipv6 = []
    for text in texts.filter(is_ipv6):
        with suppress(OSError, ValueError):
            packed = socket.inet_pton(socket.AF_INET6, text)
            ipv6.append((text, int.from_bytes(packed[:8], signed=True), int.from_bytes(packed[8:], signed=True)))
    schema = {name: pl.String, f"{name}_high": pl.Int64, f"{name}_low": pl.Int64}
    numbers = ipv4.with_columns(pl.lit(0, pl.Int64).alias(f"{name}_high"), low.alias(f"{name}_low")).drop("octets")
    known = pl.concat([numbers, pl.DataFrame(ipv6, schema, orient="row")])
    return flows.join(known, name, "left", maintain_order="left")
