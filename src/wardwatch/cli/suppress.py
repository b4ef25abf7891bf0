"""`wardwatch suppress`"""

import getpass
import logging
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer
from typer import Option

from wardwatch.cli.store_option import StoreUrl, open_store
from wardwatch.errors import InputError
from wardwatch.times import as_utc
from wardwatch.writing import printable

log = logging.getLogger(__name__)
app = typer.Typer(help="Record some incidents without announcing them.", no_args_is_help=True)

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@app.command()
def add(
    reason: Annotated[str, Option(help="Why these incidents are expected.")],
    expires: Annotated[str, Option(help="A span such as 12h or 30d, or an ISO 8601 date or time (UTC if no zone).")],
    source: Annotated[str | None, Option(help="The attacker's address, network or MAC.", show_default="any")] = None,
    target: Annotated[str | None, Option(help="The victim's address, network or MAC.", show_default="any")] = None,
    family: Annotated[str | None, Option(help="Such as scan or policy.", show_default="any")] = None,
    owner: Annotated[str | None, Option(help="Who answers for it.", show_default="your login")] = None,
    store: StoreUrl = None,
) -> None:
    """Add a suppression, and print its id."""
    from wardwatch.sensor.suppressions import new_suppression

    now = datetime.now(UTC)
    owner = getpass.getuser() if owner is None else owner
    suppression = new_suppression(source, target, family, owner, reason, now, _expiry(expires, now))
    with open_store(store) as opened:
        opened.add_suppression(suppression)
    typer.echo(suppression.id)


@app.command("list")
def list_all(store: StoreUrl = None) -> None:
    """List the suppressions that nobody has ended."""
    with open_store(store) as opened:
        suppressions = opened.suppressions()
    for each in suppressions:
        scope = f"{each.family or 'any family'} from {each.source or 'anyone'} to {each.target or 'anyone'}"
        until = f"{'until' if each.expires > datetime.now(UTC) else 'EXPIRED'} {each.expires:%Y-%m-%d %H:%M %Z}"
        typer.echo(printable(f"{each.id}  {scope}  {until}  {each.owner}: {each.reason}"))
    if not suppressions:
        log.info("there are no suppressions")


@app.command()
def end(id: Annotated[str, typer.Argument(help="As `list` shows it.")], store: StoreUrl = None) -> None:
    """End a suppression before it expires."""
    with open_store(store) as opened:
        opened.end_suppression(id, getpass.getuser())


def _expiry(text: str, now: datetime) -> datetime:
    try:
        if span := re.fullmatch(r"(\d+) ?([mhdw])", text.strip()):
            return now + timedelta(**{_UNITS[span[2]]: int(span[1])})
        return as_utc(datetime.fromisoformat(text.strip()))
    except (ValueError, OverflowError):
        raise InputError(
            f"the expiry {text!r} is neither a span such as 12h or 30d nor a date such as 2030-01-31"
        ) from None
