"""The fields of Suricata's EVE flow records."""

import polars as pl

from wardwatch.packets import ACK, ARP, ICMP, ICMPV6, PROTOCOL_NAMES, PSH, RST, TCP
from wardwatch.traffic.logs.records import OTHER_PROTOCOL, seconds, vlan_of, whole

_COUNTS = [f"{count}_to{end}" for count in ("pkts", "bytes") for end in ("server", "client")]
FIELDS = {
    **dict.fromkeys(("src_ip", "dest_ip", "src_port", "dest_port", "proto", "icmp_type", "icmp_code"), pl.String()),
    "event_type": pl.String(),
    "vlan": pl.List(pl.String),
    "flow": pl.Struct(dict.fromkeys((*_COUNTS, "start", "end"), pl.String)),
    "tcp": pl.Struct(dict.fromkeys(("tcp_flags_ts", "tcp_flags_tc"), pl.String)),
}
_PROTOCOLS = {name.upper(): number for number, name in PROTOCOL_NAMES.items() if number != ARP}
_SHORTEST_FRAME, _LONGEST_BARE_SEGMENT = 60, 20


def suricata_flows(fields: pl.LazyFrame) -> pl.LazyFrame:
    """From `FIELDS`. Suricata counts whole frames, which are taken to be Ethernet's."""
    flow, proto, tags = pl.col("flow").struct, pl.col("proto").str.to_uppercase(), pl.col("vlan").list
    named = proto.replace_strict(_PROTOCOLS, default=pl.coalesce(whole(proto), OTHER_PROTOCOL), return_dtype=pl.Int64)
    fields = fields.with_columns(protocol=pl.when(proto.is_not_null()).then(named), start=seconds(flow["start"]))
    is_tcp, is_icmp = pl.col("protocol") == TCP, pl.col("protocol").is_in([ICMP, ICMPV6])
    headers = 42 + 20 * pl.col("src_ip").str.contains(":", literal=True) + 12 * is_tcp
    sides: dict[str, pl.Expr] = {}
    for side, end in (("fwd", "server"), ("bwd", "client")):
        packets = whole(flow[f"pkts_to{end}"])
        frame = whole(flow[f"bytes_to{end}"]) // packets.clip(1) - 4 * tags.len().fill_null(0).cast(pl.Int64)
        size = pl.when(frame > _SHORTEST_FRAME).then(frame - headers).otherwise(0)  # a shorter one is mostly padding
        flags = pl.col("tcp").struct[f"tcp_flags_t{end[0]}"].fill_null("0").str.to_integer(base=16, strict=False)
        # Suricata gives no flags for a connection whose start it did not see.
        guessed = ACK + PSH * (size.fill_null(0) > _LONGEST_BARE_SEGMENT)
        if side == "bwd":  # one or two bare answers to as many bare segments are what an ACK scan gets
            is_probe = (packets <= 2) & (packets == sides["fwd_packets"]) & (sides["fwd_size"] <= 0) & (size <= 0)
            guessed = pl.when(is_probe).then(RST).otherwise(guessed)
        sides[f"{side}_flags"] = pl.when(is_tcp & (flags == 0) & (packets > 0)).then(guessed).otherwise(flags)
        sides[f"{side}_packets"], sides[f"{side}_size"] = packets, size
        sides[f"{side}_bytes"] = size.clip(0, 65535) * packets.clip(0, 2**32)
    return fields.select(
        "line",
        "fault",
        "start",
        "protocol",
        label=pl.lit(None, pl.String),
        duration=(seconds(flow["end"]) - pl.col("start")).clip(0),
        src="src_ip",
        dst="dest_ip",
        src_port=whole(pl.when(is_icmp).then("icmp_type").otherwise("src_port"), 0),
        dst_port=whole(pl.when(is_icmp).then("icmp_code").otherwise("dest_port"), 0),
        vlan=vlan_of(tags.get(0, null_on_oob=True), tags.get(1, null_on_oob=True)),
        has_bad_checksums=pl.lit(False),
        **sides,
    )
