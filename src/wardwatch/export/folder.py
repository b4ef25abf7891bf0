"""Putting an export's files into a folder that may hold others."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from wardwatch.errors import InputError
from wardwatch.writing import whole_file

MARK = b"Written by `wardwatch export`"
"""On the first line of a file with a common name, such as example.c. It tells ours from the user's own."""


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """No file takes its place until all are written."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        for name, content in files.items():
            _check_ours(folder / name, content)
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            for name, content in files.items():
                stack.enter_context(whole_file(folder / name)).write_bytes(content)
    except OSError as error:
        for path in filter(Path.is_dir, made):
            path.rmdir()
        raise InputError(f"{folder}: cannot write here: {error.strerror}") from error


def _check_ours(path: Path, content: bytes) -> None:
    if MARK in content.partition(b"\n")[0] and path.is_file():
        with path.open("rb") as file:
            if MARK not in file.readline(200):
                raise InputError(f"{path}: this file is not from an export, and would be lost; choose another folder")
