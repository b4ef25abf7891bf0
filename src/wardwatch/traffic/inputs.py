"""Opening a file or a pipe as what its first bytes say that it is: a capture or a flow log."""

from pathlib import Path

from wardwatch.traffic.capture import Capture
from wardwatch.traffic.logs.opening import starts_as_log
from wardwatch.traffic.source import Source


def source_at(path: str | Path) -> Source:
    """On a pipe, this waits for the first bytes."""
    capture = Capture(path)
    try:
        opened = open(capture.path or 0, "rb", closefd=capture.path is not None)  # noqa: SIM115
        is_log = starts_as_log(opened)
    except OSError:
        return capture  # which says why, when it is read
    if capture.is_file:
        opened.close()
    if not is_log:
        return capture if capture.is_file else Capture(path, opened)

    from wardwatch.traffic.logs.log import FlowLog

    return FlowLog(capture.path, None if capture.is_file else opened)
