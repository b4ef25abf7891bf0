"""The `wardwatch` command: its subcommands, messages and exit status."""

import gc
import logging
import sys

import typer

from wardwatch.cli import audit, detect, evaluate, explain, flows, inspect, predict, reproduce, simulate, train
from wardwatch.errors import InputError
from wardwatch.extras import MissingExtraError, naming_extras
from wardwatch.output import printable

app = typer.Typer(
    help="A passive intrusion detector for medical-device networks.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    add_completion=False,
)
for command in (
    detect.detect,
    inspect.inspect,
    flows.flows,
    simulate.simulate,
    train.train,
    predict.predict,
    explain.explain,
    audit.audit,
    evaluate.evaluate,
    reproduce.reproduce,
):
    app.command()(command)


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
            app(prog_name="wardwatch")
    except (InputError, MissingExtraError) as error:
        log.error("%s", error)
        sys.exit(2)
    except Exception as error:
        log.error("%s: %s", type(error).__name__, error)
        sys.exit(1)
    finally:
        gc.freeze()
