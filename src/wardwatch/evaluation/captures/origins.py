"""Finding labelled captures, and dividing their origins into folds. No label and no packet has a say in a fold."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from wardwatch.errors import InputError
from wardwatch.tables.formats import is_capture, visible_files
from wardwatch.traffic.logs.opening import is_flow_log
from wardwatch.training.labelled import check_labels, labels_file

MOST_FOLDS = 5


class Origins(NamedTuple):
    captures: dict[str, list[Path]]  # by origin, in order of name
    by_folder: bool  # or else each capture is its own origin

    def of(self, names: Sequence[str]) -> list[Path]:
        return [capture for name in names for capture in self.captures[name]]


class Fold(NamedTuple):
    name: str
    training: list[str]
    test: list[str]


def find_origins(paths: Sequence[str | os.PathLike[str]]) -> Origins:
    # A link to a capture stays in the folder of the link, beside its labels.
    captures = sorted({found.parent.resolve() / found.name for path in paths for found in _captures_in(Path(path))})
    if not captures:
        raise InputError("nothing to evaluate on: give labelled captures")
    labelled: dict[Path, Path] = {}
    for capture in captures:
        check_labels(capture)
        if (other := labelled.setdefault(labels_file(capture), capture)) != capture:
            raise InputError(f"{capture}: it shares its labels file with {other.name}; keep one of the two")
    folders = {capture.parent for capture in captures}
    shared, by_folder = Path(os.path.commonpath(folders)), len(folders) > 1
    origins: dict[str, list[Path]] = {}
    for capture in captures:
        origin = capture.parent if by_folder else capture
        origins.setdefault(origin.relative_to(shared).as_posix(), []).append(capture)
    return Origins(origins, by_folder)


def refuse_copies(digests: Mapping[str, str]) -> None:
    """A capture that is there twice could lie on both sides of a split, and would count twice in any case."""
    seen: dict[str, str] = {}
    for name, digest in digests.items():
        if (other := seen.setdefault(digest, name)) != name:
            raise InputError(f"{name}: it is a copy of {other}; keep one of the two")


def into_folds(origins: Sequence[str], folds: int | None) -> list[Fold]:
    if folds is not None and not min(2, len(origins)) <= folds <= len(origins):
        raise InputError(
            f"cannot make {folds} folds: there must be at least 2, and no more than the {len(origins)} origins"
        )
    count = folds or min(len(origins), MOST_FOLDS)
    tests = [list(origins[at::count]) for at in range(count)]
    return [
        Fold(test[0] if count == len(origins) else str(number), [name for name in origins if name not in test], test)
        for number, test in enumerate(tests, 1)
    ]


def _captures_in(path: Path) -> Iterator[Path]:
    if path.is_dir():
        files = visible_files(path)
        # Captures come first, since a folder of them often holds what other programs made of them.
        if not (found := list(filter(is_capture, files)) or list(filter(is_flow_log, files))):
            raise InputError(f"{path}: the folder holds no capture or flow log")
        yield from found
    elif path.is_file():
        yield path
    else:
        raise InputError(f"{path}: no such file")
