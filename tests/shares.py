"""SMB's messages as frames, and what the tracker and the detection make of a capture of them."""

from itertools import chain

import numpy as np

from tests.frames import Connection
from wardwatch.protocols import smb
from wardwatch.protocols.messages import MESSAGE, Messages
from wardwatch.sensor.detecting import Detections
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Tracker

CLIENT, SERVER = "10.0.0.5", "10.0.0.9"


def framed(exchanges, port=445, client=CLIENT, **options):
    link = Connection(client, SERVER, port, **options).open()
    for exchange in exchanges:
        for message, send in zip(exchange, (link.send, link.reply), strict=True):
            for at in range(0, len(message), 1460):
                send(message[at : at + 1460])
    return link.frames


def batch(*messages):
    records, lengths = np.zeros(len(messages), MESSAGE), [len(message) for message in messages]
    records["length"], records["end"] = lengths, np.cumsum(lengths)
    records["start"] = records["end"] - lengths
    return Messages(records, np.frombuffer(bytearray().join(messages), np.uint8))


def _rows(path):
    stream = Stream([path])
    return Tracker(stream.secret, False, [smb.PROTOCOL]).rows(stream)


def commands(path):
    """Each with its name."""
    batches = (smb.parse(rows.messages.get(smb.PROTOCOL) or Messages()) for rows in _rows(path))
    return [(event, parsed.name(event)) for parsed in batches for event in parsed.events]


def findings(path):
    detections = Detections(families=["ransomware"])
    return [found for rows in chain(_rows(path), [None]) for found in detections.findings(rows)]
