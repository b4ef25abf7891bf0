"""Flow records, written as Zeek and Suricata write them."""

import json
from datetime import UTC, datetime

from tests.attacks import ATTACKER, VICTIM
from tests.frames import START

PLAIN = {
    "ts": START,
    "uid": "C1",
    "id.orig_h": "10.0.0.20",
    "id.orig_p": 40000,
    "id.resp_h": "10.0.0.21",
    "id.resp_p": 443,
    "proto": "tcp",
    "duration": 0.5,
    "orig_bytes": 500,
    "resp_bytes": 2000,
    "conn_state": "SF",
    "history": "ShADadFf",
    "orig_pkts": 5,
    "resp_pkts": 4,
    "tunnel_parents": None,
}
REFUSED = {"conn_state": "REJ", "history": "Sr", "orig_pkts": 1, "resp_pkts": 1, "orig_bytes": 0, "resp_bytes": 0}
_EVE_FLAGS = {"ShADadFf": ("1b", "1b"), "Sr": ("02", "14")}


def flow(at=0, src=PLAIN["id.orig_h"], dst=PLAIN["id.resp_h"], sport=40000, port=443, **changes):
    ends = {"id.orig_h": src, "id.resp_h": dst, "id.orig_p": sport, "id.resp_p": port}
    return PLAIN | {"ts": START + at} | ends | changes


def port_scan(ports=200, at=50, **changes):
    return [flow(at + port / 100, ATTACKER, VICTIM, port=1000 + port, **REFUSED | changes) for port in range(ports)]


def as_tsv(flows, before_labels="\t"):
    def line(cells):
        return before_labels.join(["\t".join(cells[: len(PLAIN)]), *cells[len(PLAIN) :]]) + "\n"

    rows = (line(["-" if value is None else str(value) for value in one.values()]) for one in flows)
    return "#separator \\x09\n#path\tconn\n#fields\t" + line(list(flows[0])) + "".join(rows) + "#close\t2025\n"


def as_json(flows):
    return "".join(json.dumps({key: value for key, value in one.items() if value is not None}) + "\n" for one in flows)


def as_eve(flows):
    return "".join(json.dumps(_event(one)) + "\n" for one in flows)


def _event(one):
    times = {"start": one["ts"], "end": one["ts"] + one["duration"]}
    counts = {name: datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f%z") for name, at in times.items()}
    for side, end in (("orig", "server"), ("resp", "client")):
        counts[f"pkts_to{end}"] = one[f"{side}_pkts"]
        counts[f"bytes_to{end}"] = one[f"{side}_bytes"] + 54 * one[f"{side}_pkts"]
    return {
        "event_type": "flow",
        "src_ip": one["id.orig_h"],
        "src_port": one["id.orig_p"],
        "proto": "TCP",
        "dest_ip": one["id.resp_h"],
        "dest_port": one["id.resp_p"],
        "flow": counts,
        "tcp": dict(zip(("tcp_flags_ts", "tcp_flags_tc"), _EVE_FLAGS[one["history"]], strict=True)),
    }


def lookup(at=0, query="www.example.org", answers=("192.0.2.7",), qtype=1, sport=40000, **changes):
    """A line of dns.log."""
    ends = dict(list(flow(at, dst="10.0.0.53", sport=sport, port=53, proto="udp").items())[:7])
    asked = {"trans_id": 7, "query": query, "qtype": qtype, "rcode": 0, "RD": True, "Z": 0}
    return ends | asked | {"answers": list(answers) or None, "TTLs": [60.0] * len(answers) or None} | changes


def as_dns_tsv(lookups):
    def cell(value):
        if isinstance(value, list):
            return ",".join(str(one).replace(",", r"\x2c") for one in value)
        return "-" if value is None else "FT"[value] if isinstance(value, bool) else str(value)

    rows = ("\t".join(map(cell, one.values())) + "\n" for one in lookups)
    return "#separator \\x09\n#path\tdns\n#fields\t" + "\t".join(lookups[0]) + "\n" + "".join(rows)
