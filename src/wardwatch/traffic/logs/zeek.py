"""The fields of Zeek's conn.log."""

import polars as pl

from wardwatch.packets import ACK, FIN, ICMP, ICMPV6, PSH, RST, SYN, TCP, UDP
from wardwatch.traffic.logs.records import OTHER_PROTOCOL, seconds, vlan_of, whole

ENDS = ("ts", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto")
NEEDED = (*ENDS, "conn_state")
FIELDS = (
    *NEEDED,
    *("duration", "history", "vlan", "inner_vlan", "ip_proto", "label", "detailedlabel"),
    *(f"{side}_{count}" for side in ("orig", "resp") for count in ("pkts", "bytes", "ip_bytes")),
)

# A history has capitals for the originator's packets, and small letters for the responder's.
_LETTERS = {SYN: "SHQ", ACK: "HADT", PSH: "DT", FIN: "FIQ", RST: "RI"}
_HISTORIES = {
    "S0": "S",
    "REJ": "Sr",
    "RSTOS0": "SR",
    "SH": "SF",
    "RSTRH": "hr",
    "SHR": "hf",
    "OTH": "A",
    "S1": "ShA",
    "S2": "ShAF",
    "S3": "ShAf",
    "SF": "ShAFf",
    "RSTO": "ShAR",
    "RSTR": "ShAr",
}
"""What each state implies, for logs that have no history."""


def ends() -> dict[str, pl.Expr]:
    """When a record of any of Zeek's logs began, and between whom."""
    number = pl.col("ts").cast(pl.Float64, strict=False)
    return {
        # JSON logs can be set to give milliseconds or ISO 8601.
        "start": pl.coalesce(pl.when(number > 1e11).then(number / 1000).otherwise(number), seconds(pl.col("ts"))),
        "src": pl.col("id.orig_h"),
        "dst": pl.col("id.resp_h"),
        "src_port": whole(pl.col("id.orig_p")),
        "dst_port": whole(pl.col("id.resp_p")),
        "vlan": vlan_of(pl.col("vlan"), pl.col("inner_vlan")),
    }


def zeek_flows(fields: pl.LazyFrame) -> pl.LazyFrame:
    """From `FIELDS` as text, with nulls for those that are unset."""
    proto, state = pl.col("proto"), pl.col("conn_state")
    is_ipv6 = pl.col("id.orig_h").str.contains(":", literal=True)
    icmp = pl.when(is_ipv6).then(ICMPV6).otherwise(ICMP)
    named = proto.replace_strict({"tcp": TCP, "udp": UDP, "unknown_transport": OTHER_PROTOCOL}, default=None)
    implied = state.replace_strict(_HISTORIES, default=None)
    headers = pl.when(is_ipv6).then(48).otherwise(28)
    sides, uncounted = {}, []
    for side, theirs, case in (("fwd", "orig", str.upper), ("bwd", "resp", str.lower)):
        payload, history = whole(pl.col(f"{theirs}_bytes"), 0), pl.coalesce("history", implied)
        has = {flag: history.str.contains(f"[{case(letters)}]") for flag, letters in _LETTERS.items()}
        has[PSH] |= pl.col("history").is_null() & (payload > 0)
        is_heard = history.str.contains(case("[A-Z]")).cast(pl.Int64)
        packets = pl.when(pl.col(f"{theirs}_pkts").is_null()).then(is_heard).otherwise(whole(pl.col(f"{theirs}_pkts")))
        sides[f"{side}_flags"] = pl.sum_horizontal(seen.cast(pl.Int64) * flag for flag, seen in has.items())
        sides[f"{side}_packets"], sides[f"{side}_size"] = packets, payload // packets.clip(1)
        # Zeek leaves the payload of a flow of one packet unset.
        in_datagrams = pl.when(proto != "tcp").then(whole(pl.col(f"{theirs}_ip_bytes")) - packets * headers)
        sides[f"{side}_bytes"] = pl.coalesce(whole(pl.col(f"{theirs}_bytes")), in_datagrams)
        uncounted.append(history.str.contains(case("C")) & (packets == 0))
    answer = (sides["bwd_bytes"] // sides["bwd_packets"].clip(1)).fill_null(1)  # which tells it from an empty probe
    is_unset = (proto == "udp") & pl.col("resp_bytes").is_null() & (sides["bwd_packets"] > 0)
    sides["bwd_size"] = pl.when(is_unset).then(answer).otherwise(sides["bwd_size"])
    return fields.select(
        "line",
        "fault",
        label=pl.when(pl.col("label").is_not_null()).then(
            pl.concat_str("label", "detailedlabel", separator=" ", ignore_nulls=True)
        ),
        **ends(),
        duration=pl.col("duration").fill_null("0").cast(pl.Float64, strict=False).clip(0),
        protocol=pl.when(proto == "icmp").then(icmp).otherwise(pl.coalesce(whole(pl.col("ip_proto")), named)),
        has_bad_checksums=pl.any_horizontal(uncounted),
        **sides,
    )
