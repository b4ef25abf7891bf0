"""A short way from timed frames to their rows, candidates and incidents."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import wardwatch
from tests.frames import START, write_pcap
from wardwatch.detections import FAMILIES
from wardwatch.packets import to_address
from wardwatch.traffic.features import COLUMNS, SENDER
from wardwatch.traffic.stream import CHUNK_BYTES, Stream
from wardwatch.traffic.tracking.tracker import Tracker

NAMES = [column.name for column in COLUMNS]


class Tracked:
    def __init__(self, frames, chunk_bytes=CHUNK_BYTES, **options):
        with TemporaryDirectory() as folder:
            stream = Stream([write_pcap(Path(folder, "frames.pcap"), frames, **options)], chunk_bytes)
            self.tracker = Tracker(stream.secret)
            parts = [[array.copy() for array in rows[:3]] for rows in self.tracker.rows(stream)]
        self.values, self.keys, self.candidates = map(np.concatenate, zip(*parts, strict=True))

    def device(self, address, vlan=None):
        """The device that an address belongs to at the end."""
        hosts = self.tracker.hosts[["address", "vlan", "is_link", "device"]].tolist()
        (device,) = (
            device
            for own, tag, is_link, device in hosts
            if not is_link and vlan in (None, tag) and str(to_address(*own)) == address
        )
        return device

    def column(self, name, address, role=SENDER):
        """One device's values, by second."""
        own = (self.keys["device"] == self.device(address)) & (self.keys["role"] == role)
        seconds, values = self.keys["second"][own] - START, self.values[own, NAMES.index(name)]
        return dict(zip(seconds.tolist(), values.tolist(), strict=True))

    def last(self, name, address, role=SENDER):
        return [*self.column(name, address, role).values()][-1]

    def total(self, count, role=SENDER):
        """A count over all devices and seconds."""
        return self.values[self.keys["role"] == role, NAMES.index(f"{count}_1s")].sum()

    def parties(self, family):
        """The suspects and victims that a family's candidates name."""
        parties = self.candidates["parties"][self.candidates["trail"] == FAMILIES[family].modelled.trail]
        return {(str(to_address(*src)), str(to_address(*dst))) for src, dst in parties[["src", "dst"]].tolist()}


def incidents(frames):
    with TemporaryDirectory() as folder:
        return list(wardwatch.detect(write_pcap(Path(folder, "frames.pcap"), frames)))
