"""Finished fits, kept on disk until their run ends, so that an interrupted run goes on where it stopped."""

import json
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from wardwatch.output import whole_file

log = logging.getLogger(__name__)

_PLAIN = "plain"


class Checkpoints:
    """Results are dictionaries of arrays and of what JSON can hold. Reading one back runs no code."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._used, self._has_resumed = folder, set[Path](), False

    def get_or_run(self, key_parts: object, function: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """`key_parts` must hold all that the result depends on, apart from this package's own code."""
        path = self._folder / f"{joblib.hash((_source_hash(), key_parts))}.npz"
        is_own = path in self._used
        self._used.add(path)
        if path.exists():
            if not self._has_resumed and not is_own:
                log.info("resuming an interrupted run")
                self._has_resumed = True
            with np.load(path) as stored:
                return dict(
                    json.loads(stored[_PLAIN].tobytes()), **{key: stored[key] for key in stored if key != _PLAIN}
                )
        result = function()
        arrays: dict[str, Any] = {key: value for key, value in result.items() if isinstance(value, np.ndarray)}
        plain = json.dumps({key: value for key, value in result.items() if key not in arrays}, default=repr)
        with whole_file(path) as scratch, scratch.open("wb") as file:
            np.savez(file, plain=np.frombuffer(plain.encode(), np.uint8), **arrays)
        return result

    def clear(self) -> None:
        """Forget this run's results, and no other's."""
        for path in self._used:
            path.unlink(missing_ok=True)


@cache
def _source_hash() -> str:
    return str(joblib.hash([path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]))
