"""A search index gives each field the type of its first value, and rejects a record in which it has another.

The messages are built from the classes' annotations, so a new field, family or kind of notice is covered unasked.
"""

import json
import re
from collections import defaultdict
from dataclasses import is_dataclass, replace
from datetime import datetime
from itertools import product
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

import pytest

from tests.outputs.samples import START
from wardwatch.detections import FAMILIES
from wardwatch.incidents import Message
from wardwatch.outputs.formats import line

# A float's place may be given a whole number.
PLAIN = {str: ["10.0.0.1", ""], int: [2, 0], float: [0.5, 1], bool: [True, False], datetime: [START], NoneType: [None]}
BY_NAME = {"family": list(FAMILIES), "protocol": ["TCP", None], "attacker": ["10.0.0.1"], "victim": ["10.0.0.2"]}


def values(kind):
    """Each shape that an annotation allows, the fullest first."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return list(parts)
    if origin in (Union, UnionType):
        return [value for part in parts for value in values(part)]
    if origin is dict:
        return [{values(parts[0])[0]: value} for value in values(parts[1])]
    if origin is tuple and parts[-1] is not ...:
        return [tuple(values(part)[0] for part in parts)]
    if origin in (tuple, list, set, frozenset):
        each = values(parts[0])
        return [origin(each * 2), origin(each[:1]), origin()]
    return instances(kind) if is_dataclass(kind) else PLAIN[kind]


def instances(kind):
    """Each field in each of its shapes, for each `kind` or `state`."""
    shapes = {name: BY_NAME.get(name) or values(hint) for name, hint in get_type_hints(kind).items()}
    full = kind(**{name: each[0] for name, each in shapes.items()})
    sorts = [replace(full, **{name: value}) for name in shapes.keys() & {"kind", "state"} for value in shapes[name]]
    return [replace(one, **{name: value}) for one, name in product(sorts or [full], shapes) for value in shapes[name]]


def typed(value, path=""):
    """Each field's path and type. An index takes a key with a dot for a path too."""
    is_time = isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value)
    yield path, "time" if is_time else type(value).__name__
    if isinstance(value, dict):
        for key, inner in value.items():
            assert "." not in key
            yield from typed(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from typed(inner, f"{path}[]")


@pytest.mark.parametrize(("format", "own"), [("eve", ".wardwatch"), ("ocsf", ".unmapped")])
def test_each_field_has_one_type_in_all_messages(format, own):
    types = defaultdict(set)
    for message in values(Message):
        for path, name in typed(json.loads(line(message, format, "ward 3"))):
            types[path].add(name)
    assert {path: names for path, names in types.items() if len(names) > 1} == {}
    assert [types[f"{own}.{name}"] for name in ("devices", "device_count", "score")] == [{"list"}, {"int"}, {"float"}]
