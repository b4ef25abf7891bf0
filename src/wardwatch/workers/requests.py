"""A task as it travels: its large arrays apart, so that each goes to a worker once, and the user's own code."""

import hashlib
import io
import os
import pickle
import site
import sys
import sysconfig
import uuid
import weakref
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from wardwatch.errors import InputError
from wardwatch.workers.tasks import Task

_LEAST_SHARED_BYTES = 32 << 10
_STAMPED_BYTES = 64 << 10


class Module(NamedTuple):
    file: str
    source: bytes


class Environment(NamedTuple):
    """What a new process needs to be like the one that sends it tasks."""

    folder: str
    path: list[str]
    modules: dict[str, Module]  # those that are not installed, such as a file that holds an estimator


class Request(NamedTuple):
    call: bytes
    arrays: Mapping[str, Any]  # by the keys that `call` has in their place
    alive: frozenset[str]  # the arrays that a later task may still need
    stamps: dict[Path, str | None]
    environment: Environment


class Reply(NamedTuple):
    outcome: bytes  # the pickled result or error
    messages: list[tuple[str, int, str]]  # what the task logged: the logger's name, the level and the text


class Packer:
    """An array is known by its identity, so it must not be changed once a task has held it."""

    def __init__(self, is_remote: bool) -> None:
        self._is_remote = is_remote
        self._keys: dict[int, str] = {}
        self._environment: Environment | None = None

    def packed(self, task: Task[Any]) -> Request:
        pickler = _Pickler(file := io.BytesIO(), self._keys)
        try:
            pickler.dump(task.call)
            pickler.dump(dict(pickler.of_main))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"{task.name} cannot be sent to a worker: {error}") from error
        self._environment = self._environment or _environment(self._is_remote)
        stamps = {path: stamp(path) for path in task.files if self._is_remote}
        return Request(
            file.getvalue(), pickler.arrays, frozenset(self._keys.copy().values()), stamps, self._environment
        )


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, keys: dict[int, str]) -> None:
        super().__init__(file)
        self._keys, self.arrays, self.of_main = keys, dict[str, Any](), dict[str, Any]()

    def persistent_id(self, part: Any) -> str | None:
        if isinstance(part, type | FunctionType) and getattr(sys.modules["__main__"], name := part.__name__, 0) is part:
            self.of_main[name] = part
        if type(part) is not np.ndarray or part.nbytes < _LEAST_SHARED_BYTES or part.dtype.hasobject:
            return None
        if id(part) not in self._keys:
            self._keys[id(part)] = uuid.uuid4().hex
            weakref.finalize(part, self._keys.pop, id(part))
        self.arrays[key := self._keys[id(part)]] = part
        return key


class _Unpickler(pickle.Unpickler):
    arrays: Mapping[str, Any]

    def persistent_load(self, key: str) -> Any:
        return self.arrays[key]


def opened_call(call: bytes, arrays: Mapping[str, Any]) -> Any:
    """A script's or a notebook's classes get their names back, or a fitted model of theirs could not be measured."""
    unpickler = _Unpickler(io.BytesIO(call))
    unpickler.arrays = arrays
    function = unpickler.load()
    vars(sys.modules["__main__"]).update(unpickler.load())
    return function


def stamp(path: Path) -> str | None:
    """Tells a file from another of the same name, by its size and its two ends."""
    try:
        with path.open("rb") as file:
            head, size = file.read(_STAMPED_BYTES), file.seek(0, os.SEEK_END)
            file.seek(max(size - _STAMPED_BYTES, 0))
            return f"{size} {hashlib.sha256(head + file.read(_STAMPED_BYTES)).hexdigest()}"
    except OSError:
        return None


def _environment(is_remote: bool) -> Environment:
    """Another machine has its own libraries, wherever it keeps them."""
    libraries = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())

    def is_own(file: str) -> bool:
        return not file.startswith(libraries) and not {"site-packages", "dist-packages"} & set(Path(file).parts)

    modules = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        is_other = name.partition(".")[0] not in ("wardwatch", "__main__", "__mp_main__")
        if is_other and isinstance(file, str) and file.endswith(".py") and is_own(file) and Path(file).is_file():
            modules[name] = Module(file, Path(file).read_bytes())
    path = [str(folder) for folder in sys.path if not is_remote or is_own(str(folder))]
    return Environment(str(Path.cwd()), path, modules)
