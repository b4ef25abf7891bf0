"""`wardwatch export`"""

import logging
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from wardwatch.errors import InputError

log = logging.getLogger(__name__)


def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model that was trained on a table.")],
    to: Annotated[Literal["c", "onnx"], typer.Option(help="C99 source with no heap, or an ONNX graph.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write into.")],
) -> None:
    """Write a table's model for another runtime, with a note of its inputs."""
    from wardwatch.export.folder import write_files
    from wardwatch.export.parts import parts_of
    from wardwatch.model.file import load_model

    runtime, detector = import_module(f"wardwatch.export.{to}"), load_model(model)
    try:
        files = runtime.files(parts_of(detector))
    except InputError as error:
        raise InputError(f"{model}: {error}") from error
    if model.resolve() in [(output / name).resolve() for name in files]:
        raise InputError(f"{model}: the export would take the place of the model")
    write_files(output, files)
    log.info("wrote %s: %s", output, ", ".join(files))
