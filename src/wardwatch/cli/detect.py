"""`wardwatch detect`"""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)


class Format(StrEnum):
    TABLE = "table"
    EVE = "eve"


def detect(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Captures, or - for standard input.")],
    model: Annotated[Path | None, typer.Option(help="A model from `train`.", show_default="the shipped one")] = None,
    output: Annotated[Format, typer.Option("--format", help="A table, or Suricata's EVE JSON lines.")] = Format.TABLE,
    sensor: Annotated[str | None, typer.Option(help="The sensor's name in EVE.", show_default="the host name")] = None,
) -> None:
    """Find the attacks in captures, and say who did what to whom, and why."""
    import platform

    from wardwatch.cli.progress import progress_bar
    from wardwatch.model.file import load_model
    from wardwatch.sensor.eve import eve_line, notice_line
    from wardwatch.sensor.events import Incident, Notice
    from wardwatch.sensor.pipeline import Sensor
    from wardwatch.traffic.stream import Stream

    stream = Stream(inputs)
    running = Sensor(stream, load_model(model))
    size, name, found = stream.size, sensor or platform.node(), 0
    closed: list[Incident] = []
    notices: list[Notice] = []
    try:
        with progress_bar("Reading", size) as show:
            for event in running.events(show):
                found += isinstance(event, Incident) and event.state == "closed"
                if isinstance(event, Notice):
                    if output is Format.TABLE:
                        notices.append(event)
                    else:
                        print(notice_line(event, name), flush=True)
                elif output is Format.TABLE:
                    closed += [event] if event.state == "closed" else []
                elif event.state == "closed" or size is None:
                    print(eve_line(event, name), flush=True)
    finally:
        if closed or notices:
            from rich.console import Console

            from wardwatch.sensor.terminal import print_notices, print_table

            print_table(closed, Console())
            print_notices(notices, Console())

    notes = [f"{number:,} skipped as {reason}" for reason, number in stream.skipped.most_common()]
    notes += [f"{stream.duplicates:,} discounted as mirror duplicates"] if stream.duplicates else []
    notes += [f"{number:,} {name} evicted" for name, number in running.tracker.evictions.items() if number]
    incidents = f"{found or 'no'} incident{'' if found == 1 else 's'}"
    log.info("%s in %s packets%s", incidents, f"{stream.packets:,}", f" ({'; '.join(notes)})" if notes else "")
