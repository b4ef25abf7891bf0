"""What the commands that run a study share: their outputs, and going on after an interruption."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wardwatch.errors import InputError

if TYPE_CHECKING:
    from wardwatch.evaluation.checkpoints import Checkpoints
    from wardwatch.evaluation.report import Document

log = logging.getLogger(__name__)

Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a report that needs no other file.")]
Files = Annotated[Path | None, typer.Option(metavar="DIR", help="Write tables as CSV and LaTeX, plots as PNG and PDF.")]


def check_outputs(outputs: Sequence[Path | None], folder: Path | None, inputs: Sequence[Path]) -> None:
    """Before the work, not after it."""
    sources = [path.resolve() for path in inputs]
    for path in filter(None, outputs):
        if path.resolve() in sources:
            raise InputError(f"{path}: the output would take the place of an input")
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise InputError(f"{path}: cannot write here: it is a folder, or its folder does not exist")
    if folder and folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: cannot write here: it is not a folder")
    for path in filter(None, [folder, *(path for path in outputs if path and path.suffix != ".html")]):
        if any(path.resolve().is_relative_to(source) for source in sources):
            raise InputError(f"{path}: this is inside a folder of data, where the next run would read it as a table")


@contextmanager
def resumable() -> "Iterator[Checkpoints | None]":
    """Finished fits are kept in the user's cache until the block succeeds."""
    from wardwatch.compile_cache import cache_root
    from wardwatch.evaluation.checkpoints import Checkpoints

    root = cache_root()
    checkpoints = Checkpoints(root / "runs") if root else None
    try:
        yield checkpoints
    except KeyboardInterrupt:
        log.info("interrupted; the same command goes on from the last finished fit")
        raise
    if checkpoints:
        checkpoints.clear()


def write_document(document: "Document", report: Path | None, files: Path | None) -> None:
    from wardwatch.evaluation.report import write_files, write_html

    if report:
        write_html(document, report)
        log.info("wrote %s", report)
    if files:
        write_files(document, files)
        log.info("wrote the tables and plots to %s", files)
