"""`wardwatch explain`: a model's features and rules."""

from pathlib import Path
from typing import Annotated

import typer

from wardwatch.errors import InputError
from wardwatch.writing import whole_file


def explain(
    model: Annotated[Path | None, typer.Argument(help="A model file. With none, the shipped model.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.svg", help="Draw the trees instead.")
    ] = None,
    flow_logs: Annotated[bool, typer.Option("--flow-logs", help="With no file: the shipped model for logs.")] = False,
) -> None:
    """Show what a model was trained on, the features that it uses, and its rules."""
    if output is not None and output.suffix.lower() != ".svg":
        raise InputError(f"{output}: the picture is SVG, so its name must end in .svg")

    from wardwatch.model.file import SHIPPED_FOR_LOGS, load_model
    from wardwatch.model.picture import draw
    from wardwatch.model.rules import describe

    loaded = load_model(model or (SHIPPED_FOR_LOGS if flow_logs else None))
    if output is None:
        for line in describe(loaded):
            print(line)
    elif not loaded.trees:
        fault = "an ensemble has too many trees" if loaded.forests else "a kernel model has no tree"
        raise InputError(f"{model}: {fault} to draw; leave --output out")
    else:
        with whole_file(output) as scratch:
            scratch.write_text(draw(loaded), encoding="utf-8")
