"""Where a store is."""

import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from wardwatch.errors import InputError
from wardwatch.writing import state_folder

_FORMS = "give a file's path, sqlite:///PATH or postgresql://USER:PASSWORD@HOST/DATABASE"


def default_url() -> str:
    return f"sqlite:///{state_folder() / 'store.db'}"


def locate(given: str | Path) -> tuple[URL, str]:
    """The URL to connect to, and a name for messages. No message repeats what could hold a password."""
    text = str(given)
    if text.startswith("sqlite:///") or not re.match(r"[\w+]{2,}:/|.*\bpassword=|[^/]*:.*@", text):
        file = text.removeprefix("sqlite:///")
        if file in ("", ":memory:"):
            raise InputError(f"the store needs a file: {_FORMS}")
        path = Path(file).expanduser().absolute()
        return URL.create("sqlite", database=str(path)), str(path)
    if not text.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise InputError(f"the store's URL is of no known kind: {_FORMS}")
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise InputError(f"the store's URL cannot be read: {_FORMS}") from None
    if "@" in f"{url.host}{url.database}" or (url.password and text.count("@") > 1 + f"{url.username}".count("@")):
        raise InputError("the store's URL cannot be read: write an @ in its password as %40")
    shown = URL.create("postgresql", url.username, None, url.host, url.port, url.database)
    return url.set(drivername="postgresql+psycopg"), str(shown)
