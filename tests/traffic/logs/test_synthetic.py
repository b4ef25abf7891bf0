"""What the shipped model makes of records that lack a side, or that stand for very many packets."""

import json

import pytest

from tests.attacks import ATTACKER, VICTIM
from tests.flow_logs import as_eve, as_json, flow
from tests.frames import START
from wardwatch.incidents import Incident
from wardwatch.sensor.first_stage import model_for
from wardwatch.sensor.pipeline import Sensor
from wardwatch.traffic.logs.synthetic import MOST_REPEATS
from wardwatch.traffic.stream import Stream

CLIENT, SERVER = "10.0.0.30", "9.9.9.9"


@pytest.fixture
def found(tmp_path):
    def events(text):
        (tmp_path / "log").write_text(text)
        stream = Stream([tmp_path / "log"])
        return [
            one
            for one in Sensor(stream, model_for(stream, None)).events()
            if (one.state == "closed" if isinstance(one, Incident) else one.kind == "anomaly")
        ]

    return events


def answers(history, port, packets, size, server=lambda number: SERVER):
    proto = "udp" if history == "d" and port != 443 else "tcp"
    counts = {"orig_pkts": 0, "orig_bytes": 0, "resp_pkts": packets, "resp_bytes": size * packets}
    # Ten minutes at an easy pace, and then a hundred a second, or ten whole connections.
    times = [*range(0, 600, 2), *(600 + n / (10 if "a" in history else 100) for n in range(3000))]
    return [
        flow(at, CLIENT, server(n), 32768 + n * 7919 % 28000, port, proto=proto, history="^" + history, **counts)
        for n, at in enumerate(times)
    ]


def as_one_sided_eve(flows):
    """Suricata takes whoever it hears first for the client."""
    lines = []
    for one in flows:
        event = json.loads(as_eve([one | {"history": "Sr"}]))
        event |= {"src_ip": event["dest_ip"], "dest_ip": event["src_ip"], "proto": one["proto"].upper()}
        event |= {"src_port": event["dest_port"], "dest_port": event["src_port"]}
        for count in ("pkts", "bytes"):
            event["flow"] |= {f"{count}_toserver": event["flow"][f"{count}_toclient"], f"{count}_toclient": 0}
        flags = 16 | sum(bit for letter, bit in zip("fhrd", (1, 2, 4, 8), strict=True) if letter in one["history"])
        lines.append(event | {"tcp": {"tcp_flags_ts": f"{flags:02x}", "tcp_flags_tc": "00"}})
    return as_json(lines)


@pytest.mark.parametrize("write", [as_json, as_one_sided_eve])
@pytest.mark.parametrize(
    "kind",
    [
        ("d", 53, 1, 90),
        ("d", 53, 1, 600),
        ("d", 161, 30, 1300),
        ("hadf", 8443, 9, 900),
        ("hdar", 443, 9, 900),
        ("d", 443, 1, 900),
        ("h", 80, 1, 0),
        ("r", 80, 1, 0),
        ("f", 80, 1, 0),
    ],
    ids=str,
)
def test_a_server_whose_clients_packets_are_missing_is_not_named(found, write, kind):
    flows = answers(*kind)
    assert [one.reason for one in found(write(flows))] == []


@pytest.mark.parametrize("write", [as_json, as_one_sided_eve])
def test_answers_of_many_reflectors_are_still_a_flood(found, write):
    flows = answers("d", 123, 1, 440, lambda number: f"{20 + number % 80}.51.100.{number % 250}")[300:]
    assert [(one.family, str(one.victim)) for one in found(write(flows))] == [("flood", CLIENT)]


def heavy(proto, rate, seconds, flows, size=0):
    packets = rate * seconds // flows
    counts = {"orig_pkts": packets, "orig_bytes": size * packets, "resp_pkts": 0, "resp_bytes": 0, "duration": seconds}
    history = "S" if proto == "tcp" else "D"
    return as_json(flow(0, ATTACKER, VICTIM, 50000 + n, proto=proto, history=history, **counts) for n in range(flows))


def test_one_fast_udp_stream_is_only_a_notice(found):
    assert [one.kind for one in found(heavy("udp", 8000, 600, 1, 512))] == ["anomaly"]


@pytest.mark.parametrize(
    ("proto", "rate", "seconds", "flows"),
    [
        *(("tcp", rate, *shape) for rate in (1000, 50_000) for shape in ((4, 2), (600, 1), (60, 6))),
        *(("udp", rate, *shape) for rate in (8000, 50_000) for shape in ((4, 2), (600, 3), (60, 6))),
    ],
)
def test_thousands_of_unanswered_packets_a_second_on_a_few_flows_are_a_flood(found, proto, rate, seconds, flows):
    (one,) = found(heavy(proto, rate, seconds, flows, 512 * (proto == "udp")))
    assert (one.family, str(one.attacker), str(one.victim)) == ("flood", ATTACKER, VICTIM)
    assert one.last_seen.timestamp() - START == pytest.approx(seconds, abs=2)


def test_a_few_records_cannot_stand_for_endless_packets(tmp_path):
    (tmp_path / "log").write_text(heavy("tcp", 1000, 10**7, 9))
    assert sum(len(batch.packets) for batch in Stream([tmp_path / "log"])) < 1100 * MOST_REPEATS
