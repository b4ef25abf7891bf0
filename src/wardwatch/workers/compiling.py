"""Workers that share a cache compile one at a time, so the later ones find the code there."""

import fcntl
import threading
from pathlib import Path
from typing import Any

from numba.core import event

from wardwatch.compile_cache import cache_root


def compile_in_turn() -> None:
    if root := cache_root():
        event.register("numba:compiler_lock", _CompileLock(root / "compiling"))


class _CompileLock(event.Listener):  # type: ignore[misc]
    def __init__(self, path: Path) -> None:
        self._file, self._depth, self._counting = path.open("a"), 0, threading.Lock()

    def on_start(self, started: Any) -> None:
        with self._counting:
            self._depth += 1
            if self._depth == 1:
                fcntl.flock(self._file, fcntl.LOCK_EX)

    def on_end(self, ended: Any) -> None:
        with self._counting:
            self._depth -= 1
            if not self._depth:
                fcntl.flock(self._file, fcntl.LOCK_UN)
