"""Options that several commands have: how to read a table, and where to do the work."""

from collections.abc import Callable
from typing import Annotated, Any

import typer


def panel(title: str, **shared: Any) -> Callable[..., Any]:
    """Makes options that the help lists under one title."""
    return lambda text, *names, **more: typer.Option(*names, help=text, rich_help_panel=title, **shared | more)


_reading, _working = panel("Reading a table", metavar="COL"), panel("Workers")

Label = Annotated[str | None, _reading("The column of classes.")]
Benign = Annotated[str | None, _reading("The class that is no attack.", metavar="CLASS")]
Classes = Annotated[int | None, _reading("2, or one of a known data set's groupings of its classes.", metavar="N")]
Time = Annotated[str | None, _reading("The rows are a stream, in order of this column.")]
Device = Annotated[str | None, _reading("The column that says whose stream each row is.")]
Keep = Annotated[list[str] | None, _reading("Use a column that would be left out. Repeat for more.")]
Drop = Annotated[list[str] | None, _reading("Leave a column out. Repeat for more.")]


Jobs = Annotated[int | None, _working("Share the work among this many processes.", metavar="N")]
Cluster = Annotated[str | None, _working("Share it among the workers of a trusted Dask scheduler.", metavar="ADDRESS")]
