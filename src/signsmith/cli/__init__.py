"""The command line: thin calls to the Python API. Each command imports what it needs only when it runs."""

import atexit
import errno
import gc
import io
import signal
import sqlite3
import sys

import typer

from signsmith.cli import (
    assistant,
    audit,
    benchmark,
    check,
    evolve,
    predict,
    refine,
    run,
    serve,
    stack,
)
from signsmith.cli.output import fail
from signsmith.errors import InputError, SignsmithError

INTERRUPTED = 130
COLLECT_EVERY = 50_000  # allocations. At Python's usual 700, a fifth of the time that imports take is spent collecting

app = typer.Typer(
    help="Auditable medical image classifiers, built from named and cited clinical signs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables: keys and patients' data
    rich_markup_mode=None,
)
for command in (
    *(run.demo, check.init, check.check, run.run, predict.predict, predict.evaluate),
    *(audit.audit, audit.review, audit.replay, benchmark.benchmark, evolve.evolve, stack.stack),
    *(assistant.index, assistant.ask, assistant.expert_sheet, assistant.expert_results, serve.serve),
    *(refine.refine, refine.status, refine.approve, refine.rollback, check.doctor),
):
    app.command()(command)


def main() -> None:
    gc.set_threshold(COLLECT_EVERY)
    atexit.register(gc.freeze)  # or the way out collects every library, object by object
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot spell must not lose a result
    try:
        code = app(prog_name="signsmith", standalone_mode=False)
    except SignsmithError as error:
        fail(str(error), error.exit_code)
    except OSError as error:
        advice = " Free some space, and run the same command to resume." if error.errno == errno.ENOSPC else ""
        fail(f"{error}.{advice}", SignsmithError.exit_code)
    except sqlite3.OperationalError as error:
        fail(f"A cache or the registry cannot be written: {error}. Free some space, and run the same command.", 1)
    except typer.TyperException as error:
        fail(error.format_message(), InputError.exit_code)
    if code == INTERRUPTED:
        fail("Interrupted. The same command resumes.", INTERRUPTED)
    sys.exit(code)
