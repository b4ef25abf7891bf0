import gzip
import json
from ipaddress import ip_address

import numpy as np
import pytest

from tests.flow_logs import as_eve, as_json, as_tsv, flow, port_scan
from tests.frames import START
from wardwatch import InputError
from wardwatch.packets import ACK, FIN, PSH, RST, SECOND, SYN, to_address
from wardwatch.traffic.logs import lines, log
from wardwatch.traffic.logs.log import FlowLog
from wardwatch.traffic.stream import Stream

FLOWS = [flow(), flow(1, "2001:db8::1", "fe80::2"), *port_scan(3)]


@pytest.fixture
def read(tmp_path):
    def records(content):
        (tmp_path / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
        source = FlowLog(tmp_path / "log")
        return np.sort(np.concatenate(list(source.records())), order="start"), source

    return records


def test_a_record_holds_what_the_line_says(read):
    first, second, refused = read(as_tsv(FLOWS))[0][:3]
    assert (first["start"], first["duration"], first["dst_port"]) == (START * SECOND, SECOND // 2, 443)
    assert (first["packets"].tolist(), first["size"].tolist()) == ([5, 4], [100, 500])
    assert first["flags"].tolist() == [SYN | ACK | PSH | FIN] * 2
    assert refused["flags"].tolist() == [SYN, RST]
    assert [to_address(*one["dst"].item()) for one in (first, second)] == [*map(ip_address, ("10.0.0.21", "fe80::2"))]


@pytest.mark.parametrize(
    "content",
    [
        as_json(FLOWS),
        as_json([one | {"ts": round(one["ts"] * 1000)} for one in FLOWS]),
        as_json([one | {"history": None} for one in FLOWS]),
        gzip.compress(as_tsv(FLOWS).encode()),
        "\ufeff\t" + as_tsv(FLOWS).replace("\n", "\r\n"),
        as_json(FLOWS).rstrip(),
        as_tsv([one | {"label": "Benign", "detailed-label": None} for one in FLOWS], "   "),
        as_tsv(FLOWS[:2]) + as_tsv([dict(reversed(one.items())) for one in FLOWS[2:4]]) + as_tsv(FLOWS[4:]),
        as_tsv(FLOWS).replace("id.", "id_"),
        as_json(FLOWS).replace("id.", "id_"),
    ],
    ids=["json", "milliseconds", "no history", "gzip", "windows", "no last newline", "iot-23", "joined", "_", "json _"],
)
def test_every_form_gives_the_same_records_wherever_a_chunk_ends(read, monkeypatch, content):
    expected = read(as_tsv(FLOWS))[0]
    monkeypatch.setattr(
        FlowLog,
        "_chunks",
        lambda self: (data[at : at + 333] for data in [b"".join(self._pieces())] for at in range(0, len(data), 333)),
    )
    records, source = read(content)
    assert np.array_equal(records, expected)
    assert source.problem() is None


def test_eve_gives_the_same_flows_and_counts_its_other_events(read):
    records, source = read('{"event_type":"dns"}\n' + as_eve(FLOWS))
    fields = ["start", "duration", "src", "dst", "packets", "src_port", "dst_port", "protocol"]
    assert np.array_equal(records[fields], read(as_tsv(FLOWS))[0][fields])
    assert (records["size"][0].tolist(), source.skipped) == ([100, 500], {"other events": 1})


@pytest.mark.parametrize(
    ("write", "line", "fault"),
    [
        (as_tsv, "1\t2\t3", "not the 15 fields that the header names"),
        (as_tsv, as_tsv([flow(src="10.0.0.256")]).splitlines()[3], "no valid source address"),
        (as_json, as_json([flow(port=70000)]).strip(), "no valid destination port"),
        (as_json, as_json([flow(ts="NaN")]).strip(), "no valid time"),
        (as_json, '{"ts":1,"ui{"ts":2}', "broken JSON"),
        (as_json, '{"ts":1},{"ts":2}', "broken JSON"),
        pytest.param(as_json, '{"a":' * 100_000 + "1" + "}" * 100_000, "broken JSON", id="nested"),
        (as_json, "\x1b[2J", "not a flow record"),
        (as_eve, '{"event_type":"flow","flow":3}', "broken JSON"),
    ],
)
def test_a_damaged_line_is_named_and_loses_nothing_else(read, write, line, fault):
    sound = write(FLOWS).splitlines()
    records, source = read("\n".join([*sound[:4], line, *sound[4:], ""]))
    assert np.array_equal(records, read(write(FLOWS))[0])
    assert source.problem() == f"{source.name}, line 5: {fault}; the line was skipped, and the rest were read"


def test_a_log_that_is_still_being_written_is_not_damaged(read):
    records, source = read(as_json(FLOWS)[:-20])
    assert (len(records), source.cut_short, source.problem()) == (4, True, None)


def test_an_endless_line_is_cut(read, monkeypatch):
    monkeypatch.setattr(log, "LONGEST_LINE", 1000)
    records, source = read("{" + "x" * (9 << 20) + "\n" + as_json(FLOWS))
    assert len(records) == len(FLOWS)
    assert "line 1: broken JSON" in source.problem()


def test_what_costs_much_for_each_line_has_a_limit(read, monkeypatch):
    monkeypatch.setattr(lines, "MOST_HEADERS", 2)
    monkeypatch.setattr(lines, "MOST_BROKEN", 2)
    logs = [as_tsv([flow() | {extra: 1}]) for extra in "abc"]
    assert len(read((logs[0] + logs[1]) * 500 + "{x}\n" * 2)[0]) == 1000
    with pytest.raises(InputError, match="limit of 2 different lists of fields"):
        read("".join(logs))
    with pytest.raises(InputError, match="limit of 2 lines of broken JSON"):
        read("{x}\n" * 3)


def test_other_logs_are_refused(read):
    with pytest.raises(InputError, match="not separated by tabs"):
        read(as_tsv(FLOWS).replace("\t", ","))
    with pytest.raises(InputError, match=r"it is not Zeek's conn\.log or dns\.log: it has no field id\.orig_h"):
        read("#separator \\x09\n#fields\tts\tquery\n")
    assert "it holds no flow records" in read('{"ts":1,"query":"a"}\n')[1].problem()


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("ctu-sme-11.conn.log.labeled", 766),
        ("eve.json", 3512),
        ("horizontal-scan.conn.tsv.log", 41),
        ("mixed.conn.json.log", 576),
        ("mixed.conn.tsv.log", 141),
        ("vertical-scan.conn.json.log", 50),
    ],
)
def test_real_logs_are_read_whole_and_in_order(data, name, count):
    stream = Stream([data / "captures/logs/slips" / name])
    times = np.concatenate([batch.packets["time"] for batch in stream])
    stream.check()
    assert (stream.packets, stream.unit, stream.duplicates) == (count, "flow records", 0)
    assert (np.diff(times) >= 0).all()


@pytest.mark.parametrize(("tags", "vlan"), [([], 0), ([7], 7), ([7, 300], 7 << 12 | 300)])
def test_vlan_tags_are_numbered_as_a_packets_are(read, tags, vlan):
    zeek, eve = (json.loads(write(FLOWS[:1]).splitlines()[-1]) for write in (as_json, as_eve))
    for record in (zeek | dict(zip(("vlan", "inner_vlan"), tags, strict=False)), eve | {"vlan": tags}):
        assert read(json.dumps(record) + "\n")[0]["vlan"].tolist() == [vlan]
