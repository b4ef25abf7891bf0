"""What detections are given of a log."""

import pytest

from tests.flow_logs import as_tsv, flow
from wardwatch.detections.findings import Detection
from wardwatch.protocols import dns
from wardwatch.protocols.flows import ANSWERED, BEGAN, ENDED
from wardwatch.sensor.detecting import Detections
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Tracker

DATAGRAMS = {"proto": "udp", "history": "Dd"}


class Batches(Detection):
    def findings(self, events):
        yield events


def batches(*paths):
    stream = Stream(paths)
    detections = Detections(stream.schema, families=())
    detections._all = {"batches": Batches()}
    tracker = Tracker(stream.secret, False, [dns.PROTOCOL])
    found = [events for rows in tracker.rows(stream) for events in detections.candidates(rows)]
    stream.check()
    return found


def flow_events(*paths):
    return [event for events in batches(*paths) for event in events.flows]


@pytest.mark.parametrize(
    "changes",
    [{}, {"port": 22}, {"port": 21}, {"port": 23}, {"duration": 40_000}, {"history": "ShADadr"}, {"history": "DadAFf"}],
    ids=str,
)
def test_a_closed_connection_ends_with_its_true_totals(tmp_path, changes):
    (tmp_path / "log").write_text(as_tsv([flow(orig_bytes=7001, resp_bytes=3_000_001, **changes)]))
    events = flow_events(tmp_path / "log")
    assert [event["kind"] for event in events] == [BEGAN, ANSWERED, ENDED]
    assert events[-1]["sent"].tolist() == [7001, 3_000_001]
    assert events[-1]["milliseconds"] == 1000 * changes.get("duration", 0.5)


def test_a_long_record_has_no_turns(tmp_path):
    (tmp_path / "log").write_text(as_tsv([flow(duration=3000, orig_pkts=200, resp_pkts=200, **DATAGRAMS)]))
    events = flow_events(tmp_path / "log")
    assert [(event["kind"], event["sent"].tolist()) for event in events] == [(BEGAN, [0, 0]), (ANSWERED, [500, 2000])]
