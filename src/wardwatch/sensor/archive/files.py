"""Which files make up an archive."""

import os
from collections.abc import Sequence
from pathlib import Path

from wardwatch.errors import InputError
from wardwatch.tables.formats import is_capture
from wardwatch.traffic.capture import STANDARD_INPUT
from wardwatch.traffic.folders import files_in, note_passed_over
from wardwatch.traffic.logs.opening import log_kind


def archive_files(inputs: Sequence[str]) -> list[Path]:
    """In the order given, and a folder's by name. A file that is there twice, as through a link, counts once."""
    files: dict[str, Path] = {}
    for name in inputs:
        is_folder = os.path.isdir(name)  # noqa: PTH112 (`Path` may raise)
        if name == STANDARD_INPUT or not (is_folder or os.path.isfile(name) or not os.path.exists(name)):  # noqa: PTH110, PTH113
            raise InputError(f"{name}: a pipe is one stream, so it cannot go with --each, --jobs or --cluster")
        for path in _in_folder(Path(name)) if is_folder else [Path(name)]:
            files.setdefault(os.path.realpath(path), path)
    return list(files.values())


def _in_folder(folder: Path) -> list[Path]:
    """What cannot be read stays in, since it may be a capture, and so is reported as a fault."""
    found, others = list[Path](), list[Path]()
    for path in sorted(files_in(folder)):
        is_wanted = not os.access(path, os.R_OK) or (path.is_file() and (is_capture(path) or bool(log_kind(path))))
        (found if is_wanted else others).append(path)
    if not found:
        raise InputError(f"{folder}: the folder holds no capture or flow log")
    note_passed_over(others, "capture or flow log")
    return found
