"""Records to store."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from wardwatch.incidents import Evidence, Exchange, Health, Incident, Named, Notice
from wardwatch.inventory.devices import Device, Link, Service

START = datetime(2020, 3, 1, 12, 0, 0, 123456, UTC)
PUMP = "20/00:09:fb:00:00:01"
BROKER = Service("20/00:09:fb:00:00:02", "TCP", 1883)
HOSTILE = "a\0b\ud800\x1b[2J'; DROP TABLE incidents; -- %s [/bold]" + "".join(map(chr, range(0x4E00, 0x9000)))


def at(seconds):
    return START + timedelta(seconds=seconds)


def incident(id="a", start=0, **changes):
    evidence = Evidence(
        exchanges=(Exchange("10.0.0.9", "10.0.0.1", "TCP", None, 80, 2.5),),
        schema="1",
        view="flood/receiver",
        rows=({"syn": 900.0},),
        trace=((1583064000, 0.9, 900.0),),
    )
    usual = Incident(
        *(id, "closed", "flood", 0.97, at(start), at(start + 10), at(start + 1)),
        *("10.0.0.9", "02:00:00:00:00:09", 1, "10.0.0.1", 1, None, 20, "TCP", None, 80, "Too many SYNs."),
        victim_device=Named(PUMP, "Pump 7", "Philips", "ICU", "high"),
        evidence=evidence,
    )
    return replace(usual, **changes)


def notice(start=0, **changes):
    return replace(Notice("new_device", at(start), "10.0.0.1", 20, "It is new.", devices=(Named(PUMP),)), **changes)


def health(start=0, **changes):
    return Health(at(start), START, "eth1", "abc123", **changes)


def device(**changes):
    usual = Device(PUMP, 100, 200, PUMP[3:], 20, ("10.0.0.1",), "Philips", links={BROKER: Link(100, 200, "MQTT", 5)})
    return replace(usual, **changes)
