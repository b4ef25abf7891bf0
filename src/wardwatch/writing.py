"""Output that is safe to hand over: whole files, and text that stays text."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wardwatch.errors import InputError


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
    finally:
        scratch.unlink(missing_ok=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """Spell out control characters, so that text from a file cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def for_spreadsheet(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    is_formula = text.startswith(tuple("-=+@\t\r")) and not re.fullmatch(r"[-+]\d+(\.\d+)?", text)
    return "'" * is_formula + text


def state_folder() -> Path:
    """Where the store and a sensor's queue are by default."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "wardwatch")
