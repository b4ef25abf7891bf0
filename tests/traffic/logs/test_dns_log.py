"""Zeek's dns.log, alone, beside conn.log, and in a folder."""

import gzip
import hashlib

import numpy as np
import pytest

import wardwatch
from tests.attacks import ATTACKER
from tests.flow_logs import PLAIN, as_dns_tsv, as_eve, as_json, as_tsv, flow, lookup, port_scan
from tests.traffic.logs.test_events import DATAGRAMS, batches, flow_events
from wardwatch.packets import address_text
from wardwatch.protocols import dns
from wardwatch.protocols.flows import BEGAN
from wardwatch.sensor.archive.files import archive_files
from wardwatch.traffic.folders import with_folders_opened
from wardwatch.traffic.logs import log
from wardwatch.traffic.logs.log import FlowLog
from wardwatch.traffic.logs.sorting import by_start, in_order
from wardwatch.traffic.logs.zeek_dns import without_twins

LOOKUPS = [
    lookup(0, "a.example.co.uk", ["cdn.example.net", "192.0.2.7", "2001:db8::1", "RRSIG 1 example.net"]),
    lookup(1, r"x\xe9\x2ey.example.org", ["TXT 900 a," + "b" * 898], 16, RD=False),
    lookup(2, "none.example.org", [], rcode=3),
    lookup(3, "lost.example.org", [], rcode=None),
    lookup(4, "printer.local", **{"id.resp_p": 5353}),
]
TUNNEL = [
    lookup(n, f"{hashlib.sha224(bytes([n])).hexdigest()}.t.example.org", [f"TXT 80 {n:080}"], 16, 40000 + n)
    for n in range(100)
]


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


@pytest.mark.parametrize("name", ["dns.log", "dns.log.gz"])
@pytest.mark.parametrize("form", [as_dns_tsv, as_json])
def test_lines_give_events(tmp_path, monkeypatch, form, name):
    monkeypatch.setattr(log, "CHUNK_BYTES", 100)
    parts = [events.of(dns.PROTOCOL) for events in batches(written(tmp_path / name, form(LOOKUPS)))]
    shown = ["kind", "id", "type", "code", "answer_bytes", "is_iterative"]
    assert [
        (part.domain(one), one["below"]["length"], *one[shown].item()) for part in parts for one in part.events
    ] == [
        ("example.co.uk", 1, dns.QUESTION, 7, 1, 0, 0, False),
        ("example.co.uk", 1, dns.ANSWER, 7, 1, 0, 35, False),
        ("example.org", 4, dns.QUESTION, 7, 16, 0, 0, True),
        ("example.org", 4, dns.ANSWER, 7, 16, 0, 901, True),
        ("example.org", 4, dns.QUESTION, 7, 1, 0, 0, False),
        ("example.org", 4, dns.ANSWER, 7, 1, 3, 0, False),
        ("example.org", 4, dns.QUESTION, 7, 1, 0, 0, False),
    ]
    answered = [(address_text(*one["address"].item()), one["seconds"]) for part in parts for one in part.answered]
    assert answered == [("192.0.2.7", 60), ("2001:db8::1", 60)]


def twins():
    """Each look-up has a flow, over TCP a little earlier. The last two flows have no look-up."""
    kinds = [DATAGRAMS, {"ts": PLAIN["ts"] + 0.9}] + [DATAGRAMS] * 100
    return [flow(n, dst="10.0.0.53", sport=40000 + n, port=53, **kind) for n, kind in enumerate(kinds)]


def test_a_flow_in_both_logs_counts_once(tmp_path):
    logs = written(tmp_path / "conn.log", as_tsv(twins())), written(tmp_path / "dns.log", as_dns_tsv(TUNNEL))
    began = [event["client_port"] for event in flow_events(*logs) if event["kind"] == BEGAN]
    assert began == list(range(40000, 40102))
    parts = [piece for path in logs for part in FlowLog(path).records() for piece in np.array_split(part, 9)]
    for run_records in (30, 10_000):
        left = in_order(list(without_twins(by_start(parts, run_records))))
        assert left["has_message"].tolist() == [True] * 100 + [False] * 2


def test_a_folder_is_one_stream(tmp_path):
    folder, scan = tmp_path / "logs", port_scan()
    wanted = [
        written(folder / "2025-01-01/conn.00:00:00-01:00:00.log.gz", as_tsv(scan[:100] + twins())),
        written(folder / "2025-01-01/dns.00:00:00-01:00:00.log.gz", as_dns_tsv(TUNNEL[:50])),
        written(tmp_path / "spool/conn.log", as_json(scan[100:])),
        written(tmp_path / "spool/dns.log", as_json(TUNNEL[50:])),
    ]
    written(tmp_path / "spool/dns.log.gz", as_json(TUNNEL[50:]))
    written(folder / "http.log", "#separator \\x09\n#fields\tts\tid.orig_h\turi\n1\t10.0.0.1\t/\n")
    written(folder / "weird.log", '{"ts": 1, "name": "bad_TCP_checksum"}\n')
    written(folder / "conn_long.log", as_tsv(scan).replace("\tconn\n", "\tconn_long\n"))
    written(folder / "eve.json", as_eve(scan))
    written(folder / "stderr.log", "")
    (folder / "current").symlink_to(tmp_path / "spool")
    (folder / "loop").symlink_to(folder)
    assert [path.resolve() for path in map(type(folder), with_folders_opened([str(folder)]))] == wanted
    incidents = sorted((one.family, one.attacker) for one in wardwatch.detect(folder) if one.family != "beaconing")
    assert incidents == [("scan", ATTACKER), ("tunnel", PLAIN["id.orig_h"])]
    assert archive_files([str(folder / "2025-01-01")]) == wanted[:2]


def test_a_folder_without_logs_is_refused(tmp_path):
    with pytest.raises(wardwatch.InputError, match="a directory with no flow log"):
        wardwatch.detect(tmp_path)
