"""A file of JSON lines. It is opened anew for each batch, so log rotation needs no signal."""

import errno
import fcntl
import json
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from wardwatch.errors import InputError
from wardwatch.incidents import Message
from wardwatch.outputs.formats import LONGEST_LINE, Format, line

_OUR_STARTS = b'{"timestamp": "', b'{"time": '


class FileOutput:
    def __init__(self, path: Path, format: Format, sensor: str) -> None:
        self._path, self._format, self._sensor = path, format, sensor
        try:
            with self._opened():
                pass
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):  # a full disk is an outage, and no reason not to start
                raise InputError(f"{path}: cannot write here: {error.strerror}") from error

    def send(self, events: Sequence[Message]) -> None:
        lines = "".join(line(event, self._format, self._sensor) + "\n" for event in events).encode()
        with self._opened() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # another sensor's line in the making is no half line
            _end_last_line(file)
            is_new = os.fstat(file).st_size == 0
            _append(file, lines)
            if is_new:
                with _descriptor(self._path.parent, os.O_RDONLY) as folder:
                    os.fsync(folder)
            if os.fstat(file).st_nlink == 0:
                raise OSError(errno.ENOENT, "it was deleted during the write")

    def close(self) -> None:
        """Nothing stays open between batches."""

    @contextmanager
    def _opened(self) -> Iterator[int]:
        with _descriptor(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK) as file:
            mode = os.fstat(file).st_mode
            if not stat.S_ISREG(mode):
                raise OSError(errno.EINVAL, "it is not a regular file")
            if mode & stat.S_IRWXO:
                with suppress(PermissionError):  # another user's file is theirs to share
                    os.fchmod(file, stat.S_IMODE(mode) & ~stat.S_IRWXO)
            yield file


@contextmanager
def _descriptor(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o640)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _append(file: int, lines: bytes) -> None:
    """All of them or none, since a batch that fails comes again."""
    written = 0
    try:
        while written < len(lines):
            written += os.write(file, lines[written:])
        os.fsync(file)
    except OSError:
        os.ftruncate(file, max(os.fstat(file).st_size - written, 0))
        raise


def _end_last_line(file: int) -> None:
    """Take away the half line that a kill left. Anything else that lacks its newline is given one."""
    size = os.fstat(file).st_size
    tail = os.pread(file, LONGEST_LINE + 1, max(size - LONGEST_LINE - 1, 0)).rpartition(b"\n")[2]
    if not tail:
        return
    if _is_half_line(tail):
        os.ftruncate(file, size - len(tail))
    else:
        os.write(file, b"\n")


def _is_half_line(tail: bytes) -> bool:
    try:
        json.loads(tail)
    except ValueError:
        tail = tail.rstrip(b"\0")  # which a power cut may leave
        return any(tail.startswith(start) or start.startswith(tail) for start in _OUR_STARTS)
    return False
