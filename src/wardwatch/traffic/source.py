"""What a stream reads packets from."""

from collections import Counter
from collections.abc import Generator
from pathlib import Path
from typing import Protocol

import numpy as np

from wardwatch.bits import Records
from wardwatch.packets import PACKET, Batch
from wardwatch.traffic.layers import REASONS


class Source(Protocol):
    """A capture, a flow log or an interface, and what reading it has found so far."""

    name: str
    path: Path | None
    is_file: bool
    position: int  # bytes read from a file
    packets: int
    skipped: Counter[str]
    cut_short: bool
    damage: str | None

    def batches(self, chunk_bytes: int) -> Generator[Batch, None, None]: ...

    def stop(self) -> None:
        """End `batches` early. A signal handler may call this."""

    def problem(self) -> str | None:
        """After reading: why the results do not stand for the whole source."""


def tick(until: int) -> Batch:
    """Word that no more packets will come from before a time."""
    return Batch(np.empty(0, np.uint8), np.empty(0, PACKET), until)


def skipped_by(decoder: Records) -> Counter[str]:
    counts = decoder["skipped"][0].tolist()
    return Counter({name: counts[code] for code, name in REASONS.items() if counts[code]})
