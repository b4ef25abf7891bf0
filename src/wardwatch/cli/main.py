"""The `wardwatch` command: its messages and exit status."""

import gc
import io
import logging
import os
import sys

import typer

from wardwatch.cli.commands import command_line
from wardwatch.errors import InputError
from wardwatch.extras import MissingExtraError, naming_extras
from wardwatch.writing import printable


class _Messages(logging.Handler):
    """Looks standard error up for each message, because a progress bar takes it over while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        print(f"wardwatch: {level}{printable(record.getMessage())}", file=sys.stderr)


def _allow_any_name() -> None:
    """Where the locale is ASCII, arguments and paths are taken as UTF-8. What cannot be printed is spelled out."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        # Python settles the encoding of paths as it starts.
        environment = {"PYTHONIOENCODING": "ascii", **os.environ, "PYTHONUTF8": "1"}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def main() -> None:
    _allow_any_name()
    # Loading Numba makes very many objects and no garbage. Searching them, then and at exit, is much of a short run.
    gc.set_threshold(100_000)
    log = logging.getLogger("wardwatch")
    log.handlers = [_Messages()]
    log.setLevel(logging.INFO)
    try:
        with naming_extras():
            status = command_line(*sys.argv[1:2])(prog_name="wardwatch", standalone_mode=False)
    except typer.TyperException as error:
        # With no arguments the error is the help, which has been printed.
        # Typer checks a choice with Pydantic, and passes on its prefix.
        if message := " ".join(error.format_message().split()).replace(": Value error, ", ": ", 1):
            context = getattr(error, "ctx", None)
            log.error("%s. See `%s --help`", message.rstrip("."), context.command_path if context else "wardwatch")
        sys.exit(error.exit_code)
    except (InputError, MissingExtraError) as error:
        log.error("%s", error)
        sys.exit(2)
    except Exception as error:
        log.error("%s", error if type(error) is OSError else f"{type(error).__name__}: {error}")
        sys.exit(1)
    finally:
        gc.freeze()
    if status:
        sys.exit(status)
