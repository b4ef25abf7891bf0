"""What a stream reads packets from."""

from collections import Counter
from collections.abc import Generator
from pathlib import Path
from typing import Protocol

from wardwatch.traffic.packets import Batch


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

    def problem(self) -> str | None:
        """After reading: why the results do not stand for the whole source."""
