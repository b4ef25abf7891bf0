"""Output that is safe to hand over: whole files, and text that stays text."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wardwatch.errors import InputError

_NO_ROOM = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
# The start of the text, or of what a separator would split off it. A comma and a space before a number are prose.
_BEFORE_FORMULA = re.compile(r'(^|[;|\t\r\n]|,(?! [-+]\d))(?=[\s"]*[-=+@])|^(?=[\t\r])')


@contextmanager
def whole_file(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: cannot write here: it is not a regular file")
    scratch = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        scratch.unlink(missing_ok=True)
        scratch.touch(mode)
    except OSError as error:
        raise InputError(f"{path}: cannot write here: {error.strerror}") from error
    try:
        yield scratch
        scratch.replace(target)
    except OSError as error:
        if cause := next((words for words in _NO_ROOM if words in str(error)), None):  # Polars gives no number
            raise OSError(f"{path}: cannot write here: {cause}") from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """Spell out control characters, so that text from a file cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def for_spreadsheet(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula.

    One that is set to another separator splits a cell in spite of its quotes, so each piece is guarded.
    """
    return text if re.fullmatch(r"[-+]\d+(\.\d+)?", text) else _BEFORE_FORMULA.sub(r"\1'", text)


def state_folder() -> Path:
    """Where the store and a sensor's queue are by default."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "wardwatch")
