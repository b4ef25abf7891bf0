"""The model file: safetensors with a JSON description. Loading runs no code and trusts nothing in the file."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from wardwatch.errors import InputError
from wardwatch.model.agent import Agent
from wardwatch.model.detector import Allowance, Feature, Model, Scorer, SignAllowance
from wardwatch.model.forest import Forest
from wardwatch.model.forest.arrays import ARRAYS as FOREST_ARRAYS
from wardwatch.model.kernel import ARRAYS as KERNEL_ARRAYS
from wardwatch.model.kernel import Kernel
from wardwatch.model.novelty import Novelty
from wardwatch.model.tree import ARRAYS as TREE_ARRAYS
from wardwatch.model.tree import Tree
from wardwatch.writing import whole_file

FORMAT = 1
MAX_BYTES = 256 * 2**20
MAX_HEADER_BYTES = 16 * 2**20
SHIPPED = Path(__file__).with_name("shipped.safetensors")
SHIPPED_FOR_LOGS = SHIPPED.with_name("shipped-flows.safetensors")

# safetensors writes metadata keys in a random order, so equal models give equal bytes only with a single key.
_KEY = "wardwatch"
_LENGTH_BYTES = 8
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_NOVELTY_ARRAYS = dict.fromkeys(("low", "high", "scale"), np.float32)
_AGENT_ARRAYS = {"weights": np.float32}
_AGENT_FIELDS = ("state", "sizes", "threshold", "stake", "gate")
_SCORERS: dict[str, tuple[Any, Mapping[str, Any]]] = {
    "trees": (Tree, TREE_ARRAYS),
    "kernels": (Kernel, KERNEL_ARRAYS),
    "forests": (Forest, FOREST_ARRAYS),
}

Value = TypeVar("Value")


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the file whole or not at all. The same model always gives the same bytes."""
    content = model_to_bytes(model, Path(path))
    with whole_file(Path(path)) as scratch:
        scratch.write_bytes(content)


def model_to_bytes(model: Model, name: Path | str = "the model") -> bytes:
    description: dict[str, Any] = {
        "kind": model.kind,
        "schema": model.schema,
        "features": [asdict(feature) for feature in model.features],
        "trained_on": model.trained_on,
        "settings": model.settings,
        "novelties": list(model.novelties),
        "agent": model.agent and {name: getattr(model.agent, name) for name in _AGENT_FIELDS},
    }
    for group in ("allowances", "sign_allowances"):
        if allowances := getattr(model, group):
            description[group] = [asdict(allowance) for allowance in allowances]
    tensors = _tensors("agent", model.agent, _AGENT_ARRAYS) if model.agent else {}
    for group, (_, arrays) in _SCORERS.items():
        scorers = getattr(model, group)
        description[group] = [{"name": name, "classes": scorer.classes} for name, scorer in scorers.items()]
        for number, scorer in enumerate(scorers.values()):
            tensors |= _tensors(f"{group}.{number}", scorer, arrays)
    for number, novelty in enumerate(model.novelties.values()):
        tensors |= _tensors(f"novelties.{number}", novelty, _NOVELTY_ARRAYS)
    envelope = {"format": FORMAT, "sha256": _checksum(description, tensors), "model": description}
    content = safetensors.numpy.save(tensors, {_KEY: json.dumps(envelope, allow_nan=False)})
    _check_size(name, content)
    return content


def load_model(path: str | os.PathLike[str] | None = None) -> Model:
    """Read a model file, by default the shipped one. Raises InputError for any file that cannot be used."""
    source = SHIPPED if path is None else Path(path)
    return model_from_bytes(_read(source), source)


def model_from_bytes(content: bytes, name: Path | str) -> Model:
    """`name` stands for the file in an error."""
    _check_start(name, content)
    _check_size(name, content)
    try:
        envelope = _envelope(name, content)
        tensors = _load(content)
        description = _field(envelope, "model", dict)
        if _field(envelope, "sha256", str) != _checksum(description, tensors):
            raise ValueError("its checksum does not match")
        return _model(description, tensors)
    except InputError:
        raise
    except (SafetensorError, ValueError, RecursionError) as error:
        raise InputError(f"{name}: the model file is damaged: {error}") from error


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_LENGTH_BYTES + 1)
            _check_start(path, content)
            # In pieces, because one read reserves as much memory as it may return.
            pieces, size = [content], len(content)
            while size <= MAX_BYTES and (piece := file.read(2**20)):
                pieces.append(piece)
                size += len(piece)
    except OSError as error:
        raise InputError(f"{path}: cannot read the model: {error.strerror}") from error
    return b"".join(pieces)


def _check_start(path: Path | str, content: bytes) -> None:
    if content[_LENGTH_BYTES : _LENGTH_BYTES + 1] != b"{":
        raise InputError(f"{path}: not a wardwatch model file")


def _header_bytes(content: bytes) -> int:
    return int.from_bytes(content[:_LENGTH_BYTES], "little")


def _check_size(path: Path | str, content: bytes) -> None:
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: a model file may hold at most {MAX_BYTES // 2**20} MiB")
    if MAX_HEADER_BYTES < _header_bytes(content) <= len(content):
        raise InputError(f"{path}: a model's names and description may take at most {MAX_HEADER_BYTES // 2**20} MiB")


def _envelope(path: Path | str, content: bytes) -> Any:
    """The file's own metadata, once it is known to be ours and of a format that can be read."""
    end = _LENGTH_BYTES + _header_bytes(content)
    if end > len(content):
        raise ValueError("it ends inside its header")
    metadata = json.loads(content[_LENGTH_BYTES:end]).get("__metadata__")
    if not isinstance(metadata, dict) or _KEY not in metadata:
        raise InputError(f"{path}: a safetensors file, but not a wardwatch model")
    envelope = json.loads(_field(metadata, _KEY, str))
    version = _field(envelope, "format", int)
    if version > FORMAT:
        raise InputError(f"{path}: the model has format {version} and this wardwatch reads format {FORMAT}: upgrade it")
    if version != FORMAT:
        raise ValueError(f"there is no format {version}")
    return envelope


def _load(content: bytes) -> dict[str, NDArray[Any]]:
    try:
        return safetensors.numpy.load(content)
    except KeyError as error:  # a type that safetensors has and NumPy lacks
        raise ValueError(f"an array has the type {error}, which no model uses") from error


def _checksum(description: dict[str, Any], tensors: dict[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(json.dumps(description, allow_nan=False).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, tensor.dtype.name, tensor.shape]).encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()


def _model(description: dict[str, Any], tensors: dict[str, NDArray[Any]]) -> Model:
    features = tuple(_feature(entry) for entry in _field(description, "features", list))
    if not features:
        raise ValueError("it has no features")
    kind, schema = _field(description, "kind", str), _field(description, "schema", str)
    parts: dict[str, Any] = {key: [] for key in ("novelties", "kernels", "forests", "allowances", "sign_allowances")}
    parts |= {"settings": {}} | description
    names = _names(parts, "novelties")
    novelties = {name: Novelty(**_arrays(f"novelties.{i}", _NOVELTY_ARRAYS, tensors)) for i, name in enumerate(names)}
    if len(novelties) != len(names):
        raise ValueError("two novelty envelopes have the same name")
    trained_on, settings = _field(parts, "trained_on", dict), _field(parts, "settings", dict)
    agent = None if parts.get("agent") is None else _agent(parts["agent"], tensors)
    allowances = tuple(_allowance(entry) for entry in _field(parts, "allowances", list))
    signs = tuple(_sign_allowance(entry) for entry in _field(parts, "sign_allowances", list))
    scorers = _scorers(parts, tensors)
    return Model(kind, schema, features, scorers, trained_on, settings, novelties, agent, allowances, signs)


def _sign_allowance(entry: Any) -> SignAllowance:
    return SignAllowance(_field(entry, "family", str), _field(entry, "sign", str), _names(entry, "parties"))


def _allowance(entry: Any) -> Allowance:
    view, party = _field(entry, "view", str), _field(entry, "party", str)
    peer, protocol = (None if entry.get(key) is None else _field(entry, key, str) for key in ("peer", "protocol"))
    port = None if entry.get("port") is None else _field(entry, "port", int)
    return Allowance(view, party, peer, protocol, port, _field(entry, "limits", dict))


def _agent(entry: Any, tensors: dict[str, NDArray[Any]]) -> Agent:
    state, sizes = _field(entry, "state", str), tuple(_field(entry, "sizes", list))
    threshold, stake = _field(entry, "threshold", float), _field(entry, "stake", float)
    gate = None if entry.get("gate") is None else _field(entry, "gate", float)
    return Agent(state, sizes, _arrays("agent", _AGENT_ARRAYS, tensors)["weights"], threshold, stake, gate)


def _feature(entry: Any) -> Feature:
    name, unit, wording = (_field(entry, key, str) for key in ("name", "unit", "wording"))
    return Feature(name, unit, wording, _names(entry, "categories"))


def _scorers(description: dict[str, Any], tensors: dict[str, NDArray[Any]]) -> dict[str, Scorer]:
    scorers: dict[str, Scorer] = {}
    for group, (kind, arrays) in _SCORERS.items():
        for number, entry in enumerate(_field(description, group, list)):
            if (name := _field(entry, "name", str)) in scorers:
                raise ValueError(f"two {group} have the same name")
            scorers[name] = kind(_names(entry, "classes"), **_arrays(f"{group}.{number}", arrays, tensors))
    return scorers


def _tensors(prefix: str, part: Any, names: Iterable[str]) -> dict[str, NDArray[Any]]:
    return {f"{prefix}.{name}": getattr(part, name) for name in names}


def _arrays(prefix: str, dtypes: Mapping[str, Any], tensors: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    for name, dtype in dtypes.items():
        key = f"{prefix}.{name}"
        if key not in tensors or tensors[key].dtype != dtype:
            raise ValueError(f"the array {key} is missing or of the wrong type")
    return {name: tensors[f"{prefix}.{name}"] for name in dtypes}


def _field(record: Any, key: str, kind: type[Value]) -> Value:
    value = record.get(key) if isinstance(record, dict) else None
    if not (_is_text(value) if kind is str else isinstance(value, kind)):
        raise ValueError(f"the field {key!r} is missing or of the wrong type")
    return cast(Value, value)


def _is_text(value: Any) -> bool:
    """JSON can spell half of a surrogate pair, which no file or table can then hold."""
    return isinstance(value, str) and not _SURROGATE.search(value)


def _names(record: Any, key: str) -> tuple[str, ...]:
    names = tuple(_field(record, key, list))
    if not all(map(_is_text, names)):
        raise ValueError(f"the field {key!r} holds something other than names")
    return names
