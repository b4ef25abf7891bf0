"""The `wardwatch` command: its messages and exit status."""

import gc
import logging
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


def main() -> None:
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
        log.error("%s: %s", type(error).__name__, error)
        sys.exit(1)
    finally:
        gc.freeze()
    if status:
        sys.exit(status)
