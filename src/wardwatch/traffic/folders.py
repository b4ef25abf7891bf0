"""Which files a folder holds."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from wardwatch.errors import InputError
from wardwatch.traffic.logs.opening import log_kind

log = logging.getLogger(__name__)


def files_in(folder: Path, entered: set[str] | None = None) -> Iterator[Path]:
    """At any depth, without hidden ones. A folder that cannot be read is given itself.

    So is a link to a folder, unless there is a set for the folders that have been `entered`.
    """
    if entered is not None:
        if os.path.realpath(folder) in entered:
            return
        entered.add(os.path.realpath(folder))
    try:
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError:
        yield folder
        return
    for path in entries:
        is_entered = os.path.isdir(path) and (entered is not None or not path.is_symlink())  # noqa: PTH112
        yield from files_in(path, entered) if is_entered else [path]


def note_passed_over(others: Sequence[Path], wanted: str) -> None:
    if others:
        more = f", and {len(others) - 1:,} more" if others[1:] else ""
        log.info("passed over as no %s: %s%s", wanted, others[0], more)


def with_folders_opened(inputs: Iterable[str]) -> list[str]:
    """The inputs of one stream, with each folder's logs in its place."""
    return [str(one) for name in inputs for one in (_logs_in(Path(name)) if os.path.isdir(name) else [name])]  # noqa: PTH112


def _logs_in(folder: Path) -> list[Path]:
    """One sensor's: Zeek's conn and dns logs or, failing those, Suricata's. Zeek's `current` is a link to a folder."""
    files = {os.path.realpath(path): path for path in files_in(folder, set()) if os.path.exists(path)}  # noqa: PTH110
    if closed := [path for path in files.values() if not os.access(path, os.R_OK)]:
        raise InputError(f"{closed[0]}: cannot be read: Permission denied")
    copies = {f"{name}.gz" for name in files}  # while a log is being compressed, it is there twice
    kinds = {path: log_kind(path) for name, path in files.items() if name not in copies}
    wanted = ("conn", "dns") if "conn" in kinds.values() else ("eve", "dns")
    if not (logs := [path for path, kind in kinds.items() if kind in wanted]):
        raise InputError(
            f"{folder}: it is a directory with no flow log; name its files as one stream, or judge each with --each"
        )
    note_passed_over([path for path, kind in kinds.items() if kind not in wanted], "conn.log or dns.log")
    return logs
