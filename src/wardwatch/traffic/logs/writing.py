"""Captures as the flow log that a monitor would have kept of them, so that simulated wards can train a log model."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from wardwatch import packets
from wardwatch.traffic.export import tables
from wardwatch.traffic.meter import FLAGS, Meter
from wardwatch.traffic.stream import Stream

_TIME = "%Y-%m-%dT%H:%M:%S%.6f%z"


def write_flow_log(captures: Sequence[Path], path: Path) -> None:
    """As Suricata's EVE flow records."""
    stream = Stream(captures)
    with path.open("wb") as file:
        for table in tables(Meter().flows(stream)):
            _events(table.lazy().filter(pl.col("protocol") != packets.ARP)).collect().write_ndjson(file)
    stream.check()


def _events(flows: pl.LazyFrame) -> pl.LazyFrame:
    counts = [
        pl.col(f"{seen}_seen").dt.strftime(_TIME).alias(name) for seen, name in (("first", "start"), ("last", "end"))
    ]
    flags = []
    for side, end in (("fwd", "server"), ("bwd", "client")):
        counts += [pl.col(f"{side}_packets").alias(f"pkts_to{end}"), pl.col(f"{side}_bytes").alias(f"bytes_to{end}")]
        bits = pl.sum_horizontal((pl.col(f"{side}_{flag}") > 0) * getattr(packets, flag.upper()) for flag in FLAGS)
        flags += [bits.replace_strict({value: f"{value:02x}" for value in range(32)}).alias(f"tcp_flags_t{end[0]}")]
    return flows.select(
        pl.lit("flow").alias("event_type"),
        *("src_ip", "src_port", "icmp_type", "icmp_code"),
        dest_ip="dst_ip",
        dest_port="dst_port",
        proto="protocol_name",
        vlan=pl.concat_list("outer_vlan", "vlan").list.eval(pl.element().filter(pl.element() > 0)),
        flow=pl.struct(counts),
        tcp=pl.struct(flags),
    )
