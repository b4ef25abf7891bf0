"""A short way from frames to an inventory and its events."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests import frames as f
from wardwatch.incidents import Incident, Notice
from wardwatch.inventory.devices import Contact
from wardwatch.inventory.inventory import Inventory
from wardwatch.model.file import load_model
from wardwatch.sensor.first_stage import detector_of
from wardwatch.sensor.pipeline import Analysis
from wardwatch.traffic.stream import CHUNK_BYTES, Stream
from wardwatch.traffic.tracking.tracker import Tracker

PUMP, SERVER, ROUTER = "10.0.0.5", "10.0.0.9", "10.0.0.1"


class Heard:
    def __init__(self, frames, inventory=None, chunk_bytes=CHUNK_BYTES, detect=False):
        self.inventory, self.observations, self.events = inventory or Inventory(), 0, []
        analysis = Analysis(detector_of(load_model(None))) if detect else None
        with TemporaryDirectory() as folder:
            path = frames if isinstance(frames, Path) else f.write_pcap(Path(folder, "a.pcap"), f.in_order(frames))
            stream = Stream([path], chunk_bytes)
            for rows in Tracker(stream.secret).rows(stream):
                self.observations += len(rows.observations)
                self.events += self.inventory.events(rows)
                self._name(analysis.events(rows) if detect else ())
        self._name(analysis.events(None) if detect else ())
        self.devices = self.inventory.devices
        self.events = [one._replace(key=0) if isinstance(one, Contact) else one for one in self.events]  # a keyed hash
        self.contacts, self.notices, self.incidents = (
            [event for event in self.events if isinstance(event, kind)] for kind in (Contact, Notice, Incident)
        )

    def _name(self, events):
        self.events += [self.inventory.named(event) for event in events if isinstance(event, Incident)]

    def at(self, address):
        return self.devices[id_of(address)]


def id_of(address):
    return f"0/{f.mac_of(address)}"


def visit(client=PUMP, server=SERVER, port=8000, at=0, say=b"hello", answer=b"welcome", **link):
    return (
        f.Connection(client, server, port, 40000 + int(at) % 20000, at, **link)
        .open()
        .send(say)
        .reply(answer)
        .close()
        .frames
    )


def visits(client, times, **options):
    return [frame for at in times for frame in visit(client, at=at, **options)]


def routed(client, server, **options):
    """From a host on the link to one behind the router."""
    frames = visit(client, server, macs=(None, f.mac_of(ROUTER)), **options)
    router = f.mac_bytes(f.mac_of(ROUTER))
    return [(at, frame[:22] + b"\x39" + frame[23:] if frame[6:12] == router else frame) for at, frame in frames]
