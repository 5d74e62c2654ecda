"""The command line: thin calls to the Python API. Each command imports what it needs only when it runs."""

import atexit
import gc
import io
import signal
import sys
from importlib import metadata
from typing import Annotated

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
from signsmith.cli.crash_report import report_crash
from signsmith.cli.output import answer, fail
from signsmith.errors import InputError, SignsmithError
from signsmith.failed_writes import cause_and_fix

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


@app.callback(invoke_without_command=True)
def _version(
    context: typer.Context,
    wanted: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    if wanted:
        version = metadata.version("signsmith")
        answer({"version": version}, as_json, [f"signsmith {version}"])
        raise typer.Exit
    if as_json or not context.invoked_subcommand:
        context.fail("Give a command first, and its options after it.")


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
        fail(f"Cannot use {error.filename or 'a file'}: {cause_and_fix(error)}", SignsmithError.exit_code)
    except typer.TyperException as error:
        fail(error.format_message(), InputError.exit_code)
    except typer.Abort as error:  # Ctrl-C or Ctrl-D at a question, but also what typer makes of any EOFError
        if error.__cause__:
            fail(report_crash(error.__cause__), SignsmithError.exit_code)
        code = INTERRUPTED
    except KeyboardInterrupt:
        code = INTERRUPTED
    except SystemExit:
        raise
    except BaseException as error:  # a panic in a library written in Rust is no Exception
        fail(report_crash(error), SignsmithError.exit_code)
    if code == INTERRUPTED:
        fail("Interrupted. The same command resumes.", INTERRUPTED)
    sys.exit(code)
