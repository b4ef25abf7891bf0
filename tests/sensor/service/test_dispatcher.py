import threading
from datetime import UTC, datetime

from tests import attacks
from tests.frames import write_pcap
from tests.sensor.store.records import incident
from wardwatch import detect
from wardwatch.incidents import Notice
from wardwatch.outputs import Refused
from wardwatch.sensor.service.dispatcher import Dispatcher


def notice(reason):
    return Notice("sensor", datetime(2027, 1, 1, tzinfo=UTC), None, None, reason)


class Collector:
    def __init__(self, before=lambda events: None):
        self.events, self._before = [], before

    def send(self, events):
        self._before(events)
        self.events += events

    def close(self):
        pass


def test_an_incident_comes_through_whole(tmp_path):
    events = [*detect(write_pcap(tmp_path / "scan.pcap", attacks.port_scan())), notice("\udc80 \0 ü")]
    dispatcher = Dispatcher(tmp_path / "queue", 2**20, {"a": (output := Collector())})
    for event in events:
        dispatcher.send(event)
    assert dispatcher.close(5) == 0
    assert output.events == events
    assert events[0].evidence.rows


def test_a_stuck_output_holds_up_nobody_and_its_events_go_out_in_the_next_run(tmp_path):
    def fail(events):
        raise ConnectionRefusedError

    released, events = threading.Event(), [notice(str(number)) for number in range(500)]
    outputs = {"stuck": Collector(lambda events: released.wait()), "dead": Collector(fail), "live": Collector()}
    dispatcher = Dispatcher(tmp_path / "queue", 2**20, outputs)
    for event in events:
        dispatcher.send(event)
    assert dispatcher.close(1) == 500
    assert (outputs["live"].events, dispatcher.failing, dispatcher.lost) == (events, ("dead",), 0)
    (tmp_path / "copy").write_bytes((tmp_path / "queue").read_bytes())
    released.set()

    again = {name: Collector() for name in outputs}
    assert Dispatcher(tmp_path / "copy", 2**20, again).close(5) == 0
    assert [output.events for output in again.values()] == [events, events, []]


def test_an_event_that_is_refused_is_counted_and_the_rest_go_on(tmp_path):
    def refuse(events):
        if notice("bad") in events:
            raise Refused("too long")

    dispatcher = Dispatcher(tmp_path / "queue", 2**20, {"a": (output := Collector(refuse))})
    for reason in ("1", "bad", "2"):
        dispatcher.send(notice(reason))
    dispatcher.close(5)
    assert ([event.reason for event in output.events], dispatcher.lost) == (["1", "2"], 1)


def test_a_run_that_fails_closes_what_it_had_open(tmp_path):
    dispatcher = Dispatcher(tmp_path / "queue", 2**20, {"a": (output := Collector())})
    for id, state in (("a", "open"), ("b", "open"), ("a", "closed")):
        dispatcher.send(incident(id, state=state))
    assert dispatcher.close(5) == 0
    assert [(event.id, event.state) for event in output.events[3:]] == [("b", "closed")]
