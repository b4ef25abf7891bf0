"""What `detect` and `watch` share: their options, and running a sensor."""

import logging
import os
import signal
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from wardwatch.sensor.events import Incident, Notice
    from wardwatch.sensor.outputs.formats import Format as LineFormat
    from wardwatch.sensor.pipeline import Sensor
    from wardwatch.sensor.service.settings import Settings
    from wardwatch.traffic.stream import Stream

log = logging.getLogger(__name__)


class Format(StrEnum):
    TABLE = "table"
    EVE = "eve"
    OCSF = "ocsf"


ModelFile = Annotated[Path | None, typer.Option(help="A model from `train`.", show_default="the shipped one")]
Output = Annotated[Format, typer.Option("--format", help="Text, or JSON lines as Suricata's EVE or as OCSF.")]
Name = Annotated[str | None, typer.Option(help="The sensor's name in its events.", show_default="the host name")]
Assets = Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Devices' names, wards and criticality.")]
Config = Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Settings, such as outputs and site rules.")]
State = Annotated[Path | None, typer.Option(metavar="DIR", help="Where a live sensor keeps events that wait.")]


def settings_from(config: Path | None, **given: Any) -> "Settings":
    """Options take the place of what the file says."""
    from wardwatch.sensor.service.settings import Settings, read_settings

    chosen = {name: value for name, value in given.items() if value is not None}
    return replace(read_settings(config) if config else Settings(), **chosen)


def sense(stream: "Stream", settings: "Settings", output: Format, reread: "Callable[[], Settings]") -> None:
    from wardwatch.sensor.pipeline import Sensor
    from wardwatch.sensor.service.outlets import Announcing, Screen
    from wardwatch.sensor.service.setup import apply_site
    from wardwatch.sensor.trees import model_for

    sensor = Sensor(stream, model_for(stream, settings.model))
    formats: dict[Format, LineFormat] = {Format.EVE: "eve", Format.OCSF: "ocsf"}
    screen, tally = Screen(formats.get(output), settings.name), _Tally()
    if stream.size is not None or any(_is_unreadable(source.path) for source in stream.captures):
        _read_files(sensor, settings, None if output is Format.TABLE else Announcing(screen).send, tally)
    elif settings.store or settings.outputs or settings.metrics:
        from wardwatch.sensor.service.running import Service

        service = Service(sensor, settings, screen, reread)
        _stop_on_signals(sensor)
        tally.count(service.events())
    else:
        apply_site(sensor, settings)
        _stop_on_signals(sensor)
        with _progress(None, has_lines=True) as show:
            for event in sensor.events(show):
                tally.count([event])
                screen.send([event])

    notes = [f"{number:,} skipped as {reason}" for reason, number in stream.skipped.most_common()]
    notes += [f"{stream.duplicates:,} discounted as mirror duplicates"] if stream.duplicates else []
    notes += [f"{number:,} {name} evicted" for name, number in sensor.evictions.items() if number]
    notes += [f"{tally.suppressed:,} more suppressed"] if tally.suppressed else []
    incidents = f"{tally.announced or 'no'} incident{'' if tally.announced == 1 else 's'}"
    log.info("%s in %s %s%s", incidents, f"{stream.packets:,}", stream.unit, f" ({'; '.join(notes)})" if notes else "")


def _progress(size: int | None, has_lines: bool) -> AbstractContextManager[Callable[[float], None]]:
    """A bar would garble lines that go straight to the same terminal."""
    from wardwatch.cli.progress import progress_bar

    return nullcontext(lambda done: None) if has_lines and os.isatty(1) else progress_bar("Reading", size)


def _is_unreadable(path: Path | None) -> bool:
    """Such an input has no size either, and must not start a live sensor."""
    return path is not None and (os.path.isdir(path) or not os.access(path, os.R_OK))  # noqa: PTH112 (`Path` may raise)


class _Tally:
    announced = suppressed = 0

    def count(self, events: "Iterable[Incident | Notice]") -> None:
        from wardwatch.sensor.events import Incident

        for event in events:
            if isinstance(event, Incident) and event.state == "closed":
                self.suppressed += event.suppressed_by is not None
                self.announced += event.suppressed_by is None


def _read_files(sensor: "Sensor", settings: "Settings", send: Callable[[Any], None] | None, tally: _Tally) -> None:
    """With nothing to `send` lines to, a table follows the run, also one that ends in an error."""
    from wardwatch.sensor.events import Incident
    from wardwatch.sensor.service.once import run_once

    found: list[Incident | Notice] = []
    bar = _progress(sensor.stream.size, has_lines=send is not None)
    try:
        with bar as show, closing(run_once(sensor, settings, show)) as events:
            for event in events:
                tally.count([event])
                (send or found.extend)([event])
    finally:
        if found:
            from rich.console import Console

            from wardwatch.sensor.terminal import print_notices, print_table

            print_table([one for one in found if isinstance(one, Incident) and not one.suppressed_by], Console())
            print_notices([one for one in found if not isinstance(one, Incident)], Console())


def _stop_on_signals(sensor: "Sensor") -> None:
    """The first lets it close its incidents and empty its queue. A second ends it at once."""

    numbers = signal.SIGINT, signal.SIGTERM

    def stop(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        sensor.stop()

    for number in numbers:
        signal.signal(number, stop)
