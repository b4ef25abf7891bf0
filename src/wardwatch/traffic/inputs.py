"""Opening a file or a pipe as what its first bytes say that it is: a capture or a flow log."""

from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

from wardwatch.errors import InputError
from wardwatch.traffic.capture import Capture
from wardwatch.traffic.logs.opening import starts_as_log, unpacked
from wardwatch.traffic.packets import Batch
from wardwatch.traffic.source import Source


class _PipedCapture(Capture):
    """A pipe cannot be opened twice, so this goes on with the reader that holds its first bytes."""

    def __init__(self, path: str | Path, opened: BufferedReader) -> None:
        super().__init__(path)
        self._opened = opened

    def _read(self, chunk_bytes: int) -> Iterator[Batch]:
        try:
            with self._opened:
                yield from self._decode(unpacked(self._opened), chunk_bytes)
        except OSError as error:
            raise InputError(f"{self.name}: cannot be read: {error.strerror}") from error


def source_at(path: str | Path) -> Source:
    """On a pipe, this waits for the first bytes."""
    capture = Capture(path)
    try:
        opened = open(capture.path or 0, "rb", closefd=capture.path is not None)  # noqa: SIM115
        is_log = starts_as_log(opened)
    except OSError:
        return capture  # which says why, when it is read
    if capture.is_file:
        opened.close()
    if not is_log:
        return capture if capture.is_file else _PipedCapture(path, opened)

    from wardwatch.traffic.logs.log import FlowLog

    return FlowLog(capture.path, None if capture.is_file else opened)
