"""Payload bytes, kept apart from the packets so that a long or repeated payload costs no memory."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from wardwatch.simulation.wire.addresses import Array
from wardwatch.simulation.wire.packets import SPAN, Packets

LARGEST_PAYLOAD = 1480
FILL_STARTS = 1 << 20


class Padded(NamedTuple):
    """Messages that begin with `head` and run on to `length` bytes: random ones, the same ones each time, or zeros."""

    head: bytes | Sequence[bytes] | Array
    length: int | Array
    fill: Literal["random", "constant", "zeros"] = "random"


# One message for all packets, or one each: as a list, as the rows of a byte matrix, or as stored spans.
Text = bytes | Sequence[bytes] | Array | Padded


def stamped(template: bytes, *fields: tuple[int, int, Array]) -> Array:
    """Copies of a message that differ in big-endian fields, each given as (offset, width, values)."""
    rows = np.empty((len(fields[0][2]), len(template)), np.uint8)
    rows[:] = np.frombuffer(template, np.uint8)
    for offset, width, values in fields:
        rows[:, offset : offset + width] = values.astype(">u8").view(np.uint8).reshape(-1, 8)[:, 8 - width :]
    return rows


def digits(values: Array) -> Array:
    """The last four decimal digits, as a field for `stamped`."""
    packed: Array = (values[:, None] // [1000, 100, 10, 1] % 10 + ord("0")) @ [1 << 24, 1 << 16, 1 << 8, 1]
    return packed


def prefixed(body: bytes, width: int = 2) -> bytes:
    """A field after its big-endian length."""
    return len(body).to_bytes(width) + body


class PayloadStore:
    def __init__(self, rng: np.random.Generator) -> None:
        self.text = bytearray()
        self.filler = np.frombuffer(bytes(LARGEST_PAYLOAD) + rng.bytes(FILL_STARTS + LARGEST_PAYLOAD), np.uint8)

    def put(self, rng: np.random.Generator, text: Text, count: int = 1) -> Array:
        """Store messages and return their spans, `count` of them where one message stands for all."""
        if isinstance(text, np.ndarray) and text.dtype.names:
            return text
        head = text.head if isinstance(text, Padded) else text
        lengths: Array | int
        offsets: Array | int
        if isinstance(head, bytes):
            data, lengths, offsets = head, len(head), 0
        elif isinstance(head, np.ndarray):
            data, lengths, offsets = head.tobytes(), head.shape[1], np.arange(len(head)) * head.shape[1]
        else:
            data, lengths = b"".join(head), np.array([len(message) for message in head], int)
            offsets = np.cumsum(lengths) - lengths
        total = np.maximum(text.length, lengths) if isinstance(text, Padded) else lengths
        spans = np.zeros(np.broadcast(offsets, total).shape or count, SPAN)
        spans["offset"], spans["literal"], spans["length"] = offsets + len(self.text), lengths, total
        if isinstance(text, Padded) and text.fill != "zeros":
            draws = len(spans) if text.fill == "random" else 1
            spans["fill"] = LARGEST_PAYLOAD + rng.random(draws) * FILL_STARTS
        self.text += data
        return spans

    def keep_only(self, packets: Packets) -> None:
        """Forget all text but that of the packets that are still to be written."""
        spans = packets["payload"]
        pieces, which = np.unique(spans["offset"].astype(np.int64) << 16 | spans["literal"], return_inverse=True)
        lengths = pieces & 0xFFFF
        starts = np.cumsum(lengths) - lengths
        sources = np.repeat((pieces >> 16) - starts, lengths) + np.arange(lengths.sum())
        self.text = bytearray(np.frombuffer(self.text, np.uint8)[sources].tobytes())
        spans["offset"] = starts[which]
