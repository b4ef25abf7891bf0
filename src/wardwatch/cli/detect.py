"""`wardwatch detect`"""

from functools import partial
from typing import Annotated

import typer

from wardwatch.cli import sensing
from wardwatch.cli.store_option import StoreUrl


def detect(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Captures or flow logs; - is standard input.")
    ],
    model: sensing.ModelFile = None,
    output: sensing.Output = sensing.Format.TABLE,
    store: StoreUrl = None,
    assets: sensing.Assets = None,
    sensor: sensing.Name = None,
    config: sensing.Config = None,
    state: sensing.State = None,
) -> None:
    """Find the attacks in captures or flow logs, and say who did what to whom, and why."""
    from dataclasses import replace

    from wardwatch.traffic.stream import Stream

    read = partial(sensing.settings_from, config, model=model, store=store, assets=assets, sensor=sensor, state=state)
    settings = replace(read(), interface=None)
    sensing.sense(Stream(inputs), settings, output, read)
