"""Compiling with Numba, into a cache that is private to the user and never stale."""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import event
from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserProvidedCacheLocator
from numba.extending import intrinsic
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

LINE = 64
"""The bytes that the processor's cache loads at once."""

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from (wardwatch[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# With Numba's runtime off, compiled code cannot allocate, and is spared all reference counting.
_OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    dispatcher = numba.njit(function, **_OPTIONS)
    if cache_root():
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return _inner(function)


def inlined(function: Function) -> Function:
    """A `step` that is always inlined into its callers."""
    return _inner(function, forceinline=True)


def _inner(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(function, no_cpython_wrapper=True, **_OPTIONS, **options)
    # Numba would compile the function again for each constant that it is called with, which only costs time.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda given, named: template(tuple(map(types.unliteral, given)), named)
    return cast(Function, dispatcher)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Numba compiles anew for each layout and for read-only arrays, so it is only ever shown one kind."""
    view = (array if array.flags.c_contiguous and array.flags.aligned else array.copy()).view()
    view.setflags(write=False)
    return view


def _prefetch(typing: Any, place: Any, offset: Any) -> Any:
    """Start loading into the processor's cache the line `offset` bytes into a record or an array. It cannot fault."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, pointer, start = ir.IntType(32), ir.IntType(8).as_pointer(), arguments[0]
        if isinstance(place, types.Array):
            start = context.make_array(place)(context, builder, start).data
        shape = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        address = builder.gep(builder.bitcast(start, pointer), [arguments[1]])
        to_read, into_every_cache, as_data = word(0), word(3), word(1)
        builder.call(function, [address, to_read, into_every_cache, as_data])
        return context.get_dummy_value()

    return types.void(place, types.int64), build


prefetch = intrinsic(_prefetch)


class _Locator(UserProvidedCacheLocator):  # type: ignore[misc]
    """Finds compiled code by its sources alone, so that it serves any copy of the package, wherever that lies."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        self._module = function.__module__

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        return f"{cache_root()}/{_digest(self._module)}"


class _Layout(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(FunctionCache):  # type: ignore[misc]
    _impl_class = _Layout

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first load all that it needs to compile, SciPy included: a third of a short run."""
        context.refresh = lambda: None
        try:
            return super().load_overload(signature, context)
        finally:
            del context.refresh


@cache
def _digest(module: str) -> str:
    """Numba notices a change only in a function's own file, so this covers all that the file imports."""
    sources: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in sources:
            sources[name], imports = _source(name)
            pending += imports
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for name in sorted(sources):
        digest.update(sources[name])
    return digest.hexdigest()[:20]


@cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """A module's text and the package's modules that it imports."""
    path = _PACKAGE.joinpath(*module.split(".")[1:])
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not path.exists():  # it was a name in a package, and no module
        return b"", []
    text = path.read_bytes()
    imports = []
    for parent, names in _IMPORT.findall(text):
        imports.append(parent.decode())
        if _PACKAGE.joinpath(*imports[-1].split(".")[1:]).is_dir():
            imports += [f"{parent.decode()}.{name}" for name in re.findall(r"\w+", names.decode())]
    return text, imports


@cache
def cache_root() -> Path | None:
    """Cached code is run as it is found, so a folder that others can write to is not used."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wardwatch"
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        root.chmod(0o700)
        if os.name == "posix" and root.stat().st_uid != os.geteuid():
            raise PermissionError("it belongs to another user")
    except OSError as error:
        logging.getLogger(__name__).warning(
            "%s: cannot keep compiled code here (%s), so every run compiles; set XDG_CACHE_HOME", root, error
        )
        return None
    return root


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why the first run is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("wardwatch."):
            self.said = True
            logging.getLogger(__name__).info("compiling for this machine; this takes up to a minute, once")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
