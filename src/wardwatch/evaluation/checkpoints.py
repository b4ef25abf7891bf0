"""Finished fits, kept on disk until their run ends, so that an interrupted run goes on where it stopped."""

import json
import logging
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from wardwatch.workers import Task, Workers
from wardwatch.workers.versions import source_hash
from wardwatch.writing import whole_file

log = logging.getLogger(__name__)

Result = dict[str, Any]

_PLAIN = "plain"
_source_hash = cache(source_hash)


class Checkpoints:
    """Results are dictionaries of arrays and of what JSON can hold. Reading one back runs no code."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._used, self._has_resumed = folder, set[Path](), False

    def place(self, key_parts: object) -> Path:
        """`key_parts` must hold all that the result depends on, apart from this package's own code."""
        return self._folder / f"{joblib.hash((_source_hash(), key_parts))}.npz"

    def read(self, path: Path) -> Result | None:
        is_own = path in self._used
        self._used.add(path)
        if not path.exists():
            return None
        if not self._has_resumed and not is_own:
            log.info("resuming an interrupted run")
            self._has_resumed = True
        with np.load(path) as stored:
            return dict(json.loads(stored[_PLAIN].tobytes()), **{key: stored[key] for key in stored if key != _PLAIN})

    def write(self, path: Path, result: Result) -> None:
        arrays: Result = {key: value for key, value in result.items() if isinstance(value, np.ndarray)}
        plain = json.dumps({key: value for key, value in result.items() if key not in arrays}, default=repr)
        with whole_file(path) as scratch, scratch.open("wb") as file:
            np.savez(file, plain=np.frombuffer(plain.encode(), np.uint8), **arrays)

    def clear(self) -> None:
        """Forget this run's results, and no other's."""
        for path in self._used:
            path.unlink(missing_ok=True)


def kept_results(
    keyed: Iterable[tuple[object, Task[Result]]],
    workers: Workers,
    checkpoints: Checkpoints | None,
    step: Callable[[], object] = lambda: None,
) -> list[Result]:
    """Each task's result, in order. Only this process reads and writes checkpoints, so workers need no shared disk."""
    found: dict[int, Result] = {}
    sent: list[tuple[int, Path | None]] = []

    def missing() -> Iterable[Task[Result]]:
        for at, (key, task) in enumerate(keyed):
            path = checkpoints.place(key) if checkpoints else None
            if checkpoints and path and (stored := checkpoints.read(path)) is not None:
                found[at] = stored
                step()
            else:
                sent.append((at, path))
                yield task

    for number, result in workers.finished(missing()):
        at, path = sent[number]
        found[at] = result
        if checkpoints and path:
            checkpoints.write(path, result)
        step()
    return [found[at] for at in range(len(found))]
