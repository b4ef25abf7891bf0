"""The option that says where the store is, for each command that uses one."""

from typing import Annotated

import typer

StoreUrl = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="URL",
        envvar="WARDWATCH_STORE",
        help="The store: a SQLite file's path, or a postgresql:// URL.",
        show_default=False,
    ),
]
