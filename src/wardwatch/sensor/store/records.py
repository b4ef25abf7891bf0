"""Records as JSON, and values in forms that both databases take."""

import hashlib
import json
import time
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from wardwatch.incidents import moment

MAX_TEXT = 10_000
MAX_KEY = 200  # PostgreSQL refuses an index entry of over 2,700 bytes

T = TypeVar("T")


def now() -> int:
    return time.time_ns() // 1000


def microseconds(when: datetime) -> int:
    """A time without a zone is in UTC."""
    return (when.replace(tzinfo=when.tzinfo or UTC) - moment(0)) // timedelta(microseconds=1)


def storable(text: str, limit: int = MAX_TEXT) -> str:
    """Spell out NUL and lone surrogates, and cut long text so that different texts stay different."""
    if len(text) <= limit and text.isprintable():
        return text
    text = text.encode(errors="backslashreplace").decode().replace("\0", r"\x00")
    if len(text) <= limit:
        return text
    return f"{text[: limit - 17]}…{digest(text)[:16]}"


def key(text: str | None) -> str | None:
    return text and storable(text, MAX_KEY)


def bounded(number: int) -> int:
    """An id or a count from outside, within what PostgreSQL takes for an integer."""
    return max(0, min(number, 2**31 - 1))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def dump(record: object, without: str | None = None) -> str:
    plain = _plain(record) if without is None else _fields(record, without)
    return json.dumps(plain, separators=(",", ":"))


def load(kind: type[T], body: str) -> T:
    record: T = _adapter(kind).validate_json(body)  # type: ignore[arg-type]
    return record


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cache
def _names(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]


def _fields(record: object, without: str | None = None) -> dict[str, object]:
    kind: type = type(record)
    return {name: _plain(getattr(record, name)) for name in _names(kind) if name != without}


def _plain(value: Any) -> object:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {storable(name): _plain(item) for name, item in value.items()}
    if isinstance(value, datetime):
        return value.isoformat()
    return value.item() if hasattr(value, "dtype") else _fields(value)
