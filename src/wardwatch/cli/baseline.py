"""`wardwatch baseline`"""

import getpass
import logging
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wardwatch.cli.store_option import StoreUrl
from wardwatch.output import printable

if TYPE_CHECKING:
    from wardwatch.sensor.policy.baseline import Baseline
    from wardwatch.sensor.policy.rules import Rule

log = logging.getLogger(__name__)
app = typer.Typer(help="Review and accept what the devices usually do.", no_args_is_help=True)

_ID = re.compile(r"\d+/[0-9a-f:.]*[0-9a-f]")

Config = Annotated[Path | None, typer.Option(help="A sensor's settings, for their store and deny rules.")]


@app.command()
def show(
    store: StoreUrl = None,
    config: Config = None,
    proposed: Annotated[bool, typer.Option("--proposed", help="What `accept` would take in now.")] = False,
    full: Annotated[bool, typer.Option("--full", help="List every entry.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="The whole baseline as JSON.")] = False,
) -> None:
    """Show the accepted baseline or, while there is none, the one that has been learned."""
    from wardwatch.sensor.policy.acceptance import accepted_baseline, proposed_baseline
    from wardwatch.sensor.store import Store

    url, rules = _site(store, config)
    with Store(url, create=False) as opened:
        accepted = None if proposed else accepted_baseline(opened)
        baseline = accepted or proposed_baseline(opened, "nobody", rules)
        names = {device.id: device.name or next(iter(device.addresses), "") for device in opened.devices()}
    if not accepted:
        log.info("this is a proposal; `wardwatch baseline accept` puts it in force")
    if as_json:
        typer.echo(baseline.to_json())
    else:
        _print(baseline, bool(accepted), None if full else 10, names)


@app.command()
def accept(
    store: StoreUrl = None,
    config: Config = None,
    by: Annotated[str | None, typer.Option(help="Who accepts it.", show_default="your login")] = None,
) -> None:
    """Accept all that the stored devices have done, but for what incidents showed. Departures are then incidents."""
    from wardwatch.sensor.policy.acceptance import accept_baseline, proposed_baseline
    from wardwatch.sensor.store import Store

    url, rules = _site(store, config)
    with Store(url, create=False) as opened:
        baseline = proposed_baseline(opened, getpass.getuser() if by is None else by, rules)
        accept_baseline(opened, baseline)
    _print(baseline, True, 0, {})
    if baseline.until - baseline.since < 86400 * 0.95:
        log.warning("it rests on less than a day, so nightly and weekly habits will show as incidents")


def _site(store: str | None, config: Path | None) -> tuple[str, tuple["Rule", ...]]:
    from wardwatch.sensor.service.settings import Settings, read_settings
    from wardwatch.sensor.store import default_url

    settings = read_settings(config) if config else Settings()
    return store or settings.store or default_url(), settings.rules


def _print(baseline: "Baseline", is_accepted: bool, most: int | None, names: dict[str, str]) -> None:
    since, until = (
        f"{datetime.fromtimestamp(second, UTC):%Y-%m-%d %H:%M}" for second in (baseline.since, baseline.until)
    )
    if is_accepted:
        typer.echo(printable(f"Accepted by {baseline.by} on {baseline.accepted:%Y-%m-%d %H:%M} UTC"))
    typer.echo(f"Learned from {len(baseline.devices):,} devices, {since} to {until} UTC")
    for title, entries in _sections(baseline):
        typer.echo(f"{title}: {len(entries):,}")
        for entry in entries[:most]:
            typer.echo(printable(f"  {_ID.sub(lambda id: _named(id[0], names), entry)}"))
        if most and len(entries) > most:
            typer.echo(f"  and {len(entries) - most:,} more (--full lists them)")


def _named(id: str, names: dict[str, str]) -> str:
    name = names.get(id)
    return f"{name} ({id})" if name and name not in id else id


def _sections(baseline: "Baseline") -> Iterator[tuple[str, list[str]]]:
    yield "SMB, RDP, SSH and Telnet peers", sorted("{} to {}: {}".format(*each) for each in baseline.remote_access)
    yield "File servers", sorted(baseline.file_servers)
    yield "DICOM hosts", sorted(baseline.dicom_hosts)
    yield "Devices' uses of the internet", sorted(map(": ".join, baseline.outbound))
    yield "Internet peers of medical devices", sorted(map(": ".join, baseline.clouds))
    yield "Services open to the internet", sorted(map(": ".join, baseline.inbound))
    uploads = sorted((-size, key) for key, size in baseline.uploads.items() if not key.startswith("to "))
    yield "Uploads", [f"{key}: {-size / 1e6:,.0f} MB in 10 minutes" for size, key in uploads]
