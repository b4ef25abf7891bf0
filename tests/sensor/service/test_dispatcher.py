import shutil
import threading
import time
from datetime import UTC, datetime

import pytest

from tests import attacks
from tests.formats.fixtures import V1
from tests.frames import write_pcap
from tests.sensor.store.records import incident
from wardwatch import detect
from wardwatch.incidents import Notice
from wardwatch.outputs import Refused
from wardwatch.sensor.service.dispatcher import Dispatcher
from wardwatch.sensor.service.outlets import STANDARD_OUTPUT, Announcing


def notice(reason):
    return Notice("sensor", datetime(2027, 1, 1, tzinfo=UTC), None, None, reason)


def fail(events):
    raise ConnectionRefusedError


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


def test_a_stuck_output_holds_up_nobody_and_its_events_go_out_in_the_next_run(tmp_path, caplog):
    released, events = threading.Event(), [notice(str(number)) for number in range(500)]
    outputs = {"stuck": Collector(lambda events: released.wait()), "dead": Collector(fail), "live": Collector()}
    dispatcher = Dispatcher(tmp_path / "queue", 2**20, outputs)
    for event in events:
        dispatcher.send(event)
    assert dispatcher.close(1) == 500
    assert (outputs["live"].events, dispatcher.failing, dispatcher.lost) == (events, ("dead",), 0)
    assert f"stuck: it hangs, which leaves 500 events kept in {tmp_path} for this sensor's next run" in caplog.messages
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
    for reason in ("1", "bad", *["bad"] * 150, "2", "bad", "3"):
        dispatcher.send(notice(reason))
    dispatcher.close(5)
    assert ([event.reason for event in output.events], dispatcher.lost) == (["1", "2", "3"], 152)


def refuse_all(events):
    raise Refused("status 400")


def run(path, outputs, events=(), **options):
    """Gives how many events were lost. The queue is left as a process that ends leaves it."""
    dispatcher = Dispatcher(path, 2**20, outputs, **options)
    for event in events:
        dispatcher.send(event)
    if dispatcher.close(5):
        shutil.copy(path, path.with_name("unlocked")).replace(path)
    return dispatcher.lost


@pytest.mark.parametrize("mended_name", ["webhook a", "webhook b"])
def test_events_outlast_refusals_of_everything_and_a_corrected_address(tmp_path, mended_name):
    events, mended, added = [notice(str(number)) for number in range(150)], Collector(), Collector()
    assert run(tmp_path / "queue", {"webhook a": Collector(refuse_all)}, events, is_named=False) == 0
    assert run(tmp_path / "queue", {"file c": added, mended_name: mended}, is_named=False) == 0
    assert (mended.events, added.events) == (events, [])


@pytest.mark.parametrize("refusals", range(1, 8))
def test_a_receiver_that_is_mended_at_any_moment_ends_up_with_all_in_order(tmp_path, refusals):
    answers, events = [refuse_all] * refusals, [notice(str(number)) for number in range(8)]
    output = Collector(lambda events: answers and answers.pop()(events))
    run(tmp_path / "queue", {"a": Collector(fail)}, events)
    assert run(tmp_path / "queue", {"a": output}) == 0
    assert output.events[-8:] == events
    assert len(output.events) <= 9


def test_an_event_that_no_output_is_shown_proves_no_refusal_final(tmp_path):
    events = [notice("1"), incident("a", state="closed", suppressed_by="audit")]
    assert run(tmp_path / "queue", {"a": Announcing(Collector(refuse_all))}, events) == 0


@pytest.mark.parametrize("is_named", [False, True])
def test_only_a_named_sensor_prints_or_stores_elsewhere_what_a_killed_run_left(tmp_path, is_named):
    killed = Dispatcher(tmp_path / "killed", 2**20, {STANDARD_OUTPUT: Collector(fail), "store a": Collector(fail)})
    killed.send(incident("a", state="open"))
    while len(killed.failing) < 2:
        time.sleep(0.01)
    outputs = {STANDARD_OUTPUT: Collector(), "store b": Collector()}
    run(shutil.copy(tmp_path / "killed", tmp_path / "queue"), outputs, is_named=is_named)
    killed.close(5)
    assert [[event.state for event in one.events] for one in outputs.values()] == [["open", "closed"] * is_named] * 2


def test_a_renamed_output_takes_over_in_a_queue_of_the_first_release(tmp_path):
    (queue,) = V1.glob("queue-*")
    assert run(shutil.copy(queue, tmp_path / "queue"), {"webhook b": (output := Collector())}) == 0
    assert len(output.events) == 3


def test_an_output_that_hangs_is_failing(tmp_path, monkeypatch):
    monkeypatch.setattr("wardwatch.sensor.service.dispatcher._HANGING_SECONDS", 0.0)
    entered, released = threading.Event(), threading.Event()
    dispatcher = Dispatcher(tmp_path / "queue", 2**20, {"a": Collector(lambda _: (entered.set(), released.wait()))})
    dispatcher.send(notice("1"))
    entered.wait()
    assert dispatcher.failing == ("a",)
    released.set()
    assert (dispatcher.close(5), dispatcher.failing) == (0, ())


def test_a_run_that_fails_closes_what_it_had_open(tmp_path):
    dispatcher = Dispatcher(tmp_path / "queue", 2**20, {"a": (output := Collector())})
    for id, state in (("a", "open"), ("b", "open"), ("a", "closed")):
        dispatcher.send(incident(id, state=state))
    assert dispatcher.close(5) == 0
    assert [(event.id, event.state) for event in output.events[3:]] == [("b", "closed")]
