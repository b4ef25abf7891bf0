"""A piece of work, and what can become of it."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

T = TypeVar("T")

Slot = tuple[str, int]
"""Room for one task at a time: a machine's worker, and a number there."""


@dataclass(frozen=True)
class Task(Generic[T]):
    """It may be run more than once, in any process, so it must change nothing and give the same result each time."""

    name: str
    call: Callable[[], T]
    files: Sequence[Path] = ()  # those that it reads


class WorkerError(RuntimeError):
    """Workers failed, through no known fault of the input."""


class Lost(Exception):
    """A worker died with its task."""


class Once(Generic[T]):
    """A value that neighbouring tasks need. A process makes it when it is first called for, and keeps the latest."""

    def __init__(self, make: Callable[[], T], key: str | None = None) -> None:
        self._make, self._key, self._made = make, key or uuid.uuid4().hex, cache(make)

    def __call__(self) -> T:
        return self._made()

    def __reduce__(self) -> tuple[Any, ...]:
        return _revived, (self._make, self._key)


_latest: dict[str, Once[Any]] = {}


def _revived(make: Callable[[], T], key: str) -> Once[T]:
    if key not in _latest:
        _latest.clear()
        _latest[key] = Once(make, key)
    return _latest[key]
