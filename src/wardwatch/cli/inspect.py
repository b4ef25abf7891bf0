"""`wardwatch inspect`."""

import json
import logging
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from wardwatch.traffic.summary import Summary

_SHARES = {
    "duplicate": ("Duplicates", "packets"),
    "one_way": ("One-way", "packets of TCP connections"),
    "broadcast_only": ("Broadcast-only", "packets"),
}


def inspect(
    captures: Annotated[list[str], Argument(metavar="CAPTURE...", help="Captures, or - for standard input.")],
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Say what captures hold, and what the way they were taken hides from detection."""
    from wardwatch.cli.progress import progress_bar
    from wardwatch.traffic.stream import Stream
    from wardwatch.traffic.summary import summarise

    stream = Stream(captures)
    stream.refuse_logs()
    with progress_bar("Reading", stream.size) as show:
        summary = summarise(stream, show)
    print(json.dumps(asdict(summary), indent=2) if as_json else "\n".join(_lines(summary)), flush=True)
    for capture in stream.captures:
        if not capture.damage and (problem := capture.problem()):
            logging.getLogger(__name__).warning("%s", problem)
    stream.check(allow_empty=True, allow_undecodable=True)


def _lines(summary: "Summary") -> Iterator[str]:
    yield _fact("Packets", f"{summary.packets:,}")
    for reason, count in summary.skipped.items():
        yield _fact("  skipped", f"{count:,} as {reason}")
    yield _fact("Flows", f"{summary.flows:,}")
    yield _fact("Devices", f"{summary.devices:,}")
    if not summary.flows:
        return
    yield _fact("First seen", str(summary.first_seen))
    yield _fact("Last seen", f"{summary.last_seen} ({summary.duration_s:,.3f} s later)")
    for owner, tables in summary.evictions.items():
        if counts := [f"{count:,} {name}" for name, count in tables.items() if count]:
            yield _fact("Evicted", f"{', '.join(counts)} from the full {owner}")

    yield f"\n{'Protocol':<10}{'Packets':>14}{'Bytes':>20}{'Flows':>14}"
    for name, volume in summary.protocols.items():
        yield f"{name:<10}{volume.packets:>14,}{volume.bytes:>20,}{volume.flows:>14,}"

    yield ""
    for name, (title, whole) in _SHARES.items():
        share = summary.shares[name]
        yield _fact(title, f"{share.share:.1%} ({share.packets:,} of {share.of:,} {whole})")
        if share.blinds:
            yield textwrap.indent(textwrap.fill(share.blinds, 76), "  ")


def _fact(name: str, value: str) -> str:
    return f"{name:<16}{value}"
