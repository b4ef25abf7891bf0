"""A progress bar on standard error, for runs that a person waits for."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from wardwatch.writing import printable

log = logging.getLogger(__name__)

_DELAY_SECONDS, _LOG_SECONDS = 0.3, 60


@contextmanager
def progress_bar(title: str, total: float | None, is_long: bool = False) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes how much is done. A short run loads and shows nothing.

    With no terminal there is no bar, and a run that `is_long` logs a line a minute.
    """
    with ExitStack() as stack:
        update: Callable[[float], None] | None = None
        due = time.monotonic() + _DELAY_SECONDS if sys.stderr.isatty() else float("inf")
        logged = time.monotonic()

        def show(done: float) -> None:
            nonlocal update, logged
            if is_long and total and not sys.stderr.isatty() and time.monotonic() > logged + _LOG_SECONDS:
                log.info("%s: %.0f%% done", title, 100 * done / total)
                logged = time.monotonic()
            if update is None and time.monotonic() > due:
                from rich.console import Console
                from rich.markup import escape
                from rich.progress import Progress

                # Results that go to the same terminal must be printed above the bar; any others are left alone.
                console = Console(stderr=True, soft_wrap=True)
                bar = stack.enter_context(
                    Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty())
                )
                task = bar.add_task(escape(printable(title)), total=total)
                update = lambda done: bar.update(task, completed=done)  # noqa: E731
            if update:
                update(done)

        yield show
