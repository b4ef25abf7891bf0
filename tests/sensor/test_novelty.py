import json
from dataclasses import replace

import pytest

from tests import attacks
from tests.attacks import ATTACKER, ROUTER, VICTIM
from tests.frames import Connection, arp_request, in_order, udp_frame, write_pcap
from wardwatch import Incident, load_model
from wardwatch.model.file import save_model
from wardwatch.model.tree import Tree
from wardwatch.sensor.pipeline import Sensor
from wardwatch.sensor.traffic_models import widened
from wardwatch.traffic.features import COLUMNS
from wardwatch.traffic.stream import Stream

HOUR = 3600


def without(*families):
    model = load_model()
    return replace(model, scorers={name: tree for name, tree in model.trees.items() if not name.startswith(families)})


def judged(stream, model):
    """All but the inventory's word of new devices."""
    return [event for event in Sensor(stream, model).events() if getattr(event, "kind", None) != "new_device"]


@pytest.fixture
def events(tmp_path):
    """The closed incidents and the notices."""

    def run(frames, model):
        capture = write_pcap(tmp_path / "test.pcap", in_order(frames))
        found = judged(Stream([capture]), model)
        closed = [event for event in found if isinstance(event, Incident) and event.state == "closed"]
        return closed, [event for event in found if not isinstance(event, Incident)]

    return run


def acquainted():
    return Connection(ATTACKER, VICTIM, 443).open().send(b"hello").reply(b"hello").close().frames


@pytest.mark.parametrize("family", attacks.BY_FAMILY)
def test_a_family_with_no_tree_surfaces_as_an_anomaly(events, family):
    router = [(HOUR + time, arp_request(ROUTER, VICTIM)) for time in range(1, 30, 4)]
    (incident,), notices = events(acquainted() + router + attacks.BY_FAMILY[family](at=HOUR), without(family))
    assert (incident.family, incident.attacker, incident.victim, notices) == ("anomaly", ATTACKER, VICTIM, [])
    assert "What is known of benign traffic and of this device goes up to about" in incident.reason


def test_a_known_family_is_not_an_anomaly_as_well(events):
    for attack in attacks.BY_FAMILY.values():
        incidents, notices = events(acquainted() + attack(at=HOUR), load_model())
        assert ([incident.family for incident in incidents].count("anomaly"), notices) == (0, [])


def test_an_anomaly_escalates_under_its_own_id_once_a_tree_knows_it(tmp_path):
    capture = write_pcap(tmp_path / "a.pcap", acquainted() + attacks.ftp_guessing(at=HOUR, guesses=90))
    model, column = widened(load_model()), [column.name for column in COLUMNS].index("guesses_run")
    late = Tree(("benign", "brute_force"), [column, -1, -1], [60, 0, 0], [2, 0, 0], [[9, 9], [9, 0], [0, 9]])
    found = judged(Stream([capture]), replace(model, scorers={"brute_force/sender": late}))
    stages = [("anomaly", "open"), ("brute_force", "open"), ("brute_force", "closed")]
    assert [(event.family, event.state) for event in found] == stages
    assert [event.escalated for event in found] == [False, True, True]
    assert len({(event.id, event.first_seen) for event in found}) == 1


def test_a_new_device_gets_a_notice_and_is_then_taken_as_it_is(events):
    frames = attacks.port_scan() + attacks.port_scan(at=20 * HOUR)
    incidents, (notice,) = events(frames, without("scan"))
    assert (incidents, notice.kind, notice.device) == ([], "anomaly", ATTACKER)
    (incident,), _ = events(frames + attacks.port_scan(at=40 * HOUR, ports=3000, gap=0.001), without("scan"))
    assert incident.family == "anomaly"


def test_an_attack_never_becomes_the_baseline(events):
    scans = [frame for turn in range(1, 31) for frame in attacks.port_scan(at=turn * 5 * HOUR)]
    incidents, _ = events(acquainted() + scans, without("scan"))
    assert [incident.family for incident in incidents] == ["anomaly"] * 30


def test_anomalies_do_not_depend_on_where_batches_end(events, monkeypatch):
    frames = acquainted() + attacks.port_scan(at=HOUR) + attacks.syn_flood(at=2 * HOUR) + attacks.slowloris(at=3 * HOUR)
    model = without("scan", "slow_dos")
    whole = events(frames, model)
    monkeypatch.setattr("wardwatch.sensor.pipeline._PACKETS_GATHERED", 7)
    assert events(frames, model) == whole


def reports(start_hours, end_hours, period):
    return [
        (time, udp_frame("10.0.0.30", VICTIM, 5000, 514, b"reading %d" % time))
        for time in range(start_hours * HOUR, end_hours * HOUR, period)
    ]


@pytest.mark.parametrize(("period", "hours", "drifts"), [(2, 12, 1), (20, 12, 0), (2, 0, 0)])
def test_only_a_lasting_change_is_drift(events, period, hours, drifts):
    burst = [(40 * HOUR + time / 10, frame) for time, frame in reports(0, 1, 2)]
    frames = reports(0, 40, 30) + (reports(40, 40 + hours, period) if hours else burst + reports(41, 52, 30))
    incidents, notices = events(frames, load_model())
    assert (incidents, [(notice.kind, notice.device) for notice in notices]) == ([], [("drift", "10.0.0.30")] * drifts)


def test_the_aftermath_of_an_attack_is_not_drift(events):
    flood = attacks.syn_flood(at=40 * HOUR, seconds=40, source=lambda number: "10.0.0.30")
    incidents, notices = events(reports(0, 52, 30) + flood, load_model())
    assert ([incident.family for incident in incidents], notices) == (["flood"], [])


def test_notices_are_not_alerts_in_the_output(wardwatch, tmp_path):
    save_model(without("scan"), tmp_path / "model")
    arguments = "detect", write_pcap(tmp_path / "a.pcap", attacks.port_scan()), "--model", tmp_path / "model"
    record = json.loads(wardwatch(*arguments, "--format", "eve").stdout)
    assert (record["event_type"], record["src_ip"], record["wardwatch"]["kind"]) == ("notice", ATTACKER, "anomaly")
    table = wardwatch(*arguments)
    assert table.stdout.startswith(f"Notice: anomaly at {ATTACKER}, 2023-11-14")
    assert "no incidents" in table.stderr
