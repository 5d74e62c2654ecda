"""`refine`, `status`, `approve` and `rollback`."""

import getpass
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import signsmith
from signsmith.cli import options
from signsmith.cli.output import answer, progress

if TYPE_CHECKING:
    from signsmith.jobs.refine.approval import Status

EXIT_CODES = {"kept": 0, "promoted": 10, "needs_attention": 11}
Folder = Annotated[Path, typer.Argument(help="The folder that refine writes to.")]
Person = Annotated[str | None, typer.Option(help="Who decides. By default, your user name.")]


def refine(
    context: typer.Context,
    source: options.Source,
    task: options.Task = None,
    out: Annotated[Path | None, typer.Option(help="By default runs/NAME-refined, beside the study.")] = None,
    champion: Annotated[Path | None, typer.Option(help="A finished run, whose model is the first champion.")] = None,
    author: options.Author = None,
    literature: options.Literature = None,
    public_names: options.PublicNames = None,
    offline: options.Offline = False,
    ungrounded: options.Ungrounded = False,
    sandbox: options.SandboxKind = None,
    settings: options.Settings = None,
    as_json: options.Json = False,
) -> None:
    """One night of keeping a model up to date. Exits with 0 if kept, 10 if promoted, 11 if it needs attention."""
    from signsmith.reports.digest import digest_lines

    study, source = options.study_from(context.params), source.expanduser().absolute()
    # Not the working directory, which a scheduler chooses: a refinement started anew there would hold back others.
    out = out or source.parent / "runs" / f"{source.stem}-refined"
    result = signsmith.refine(study, out, progress, champion=champion)
    lines = [*digest_lines(result), *([f"Model: {result.model}"] if result.model else [])]
    answer(result, as_json, lines, EXIT_CODES[result.status])


def status(folder: Folder, as_json: options.Json = False) -> None:
    """A refinement's last night, its champions so far, and any challenger that waits for approval."""
    from signsmith.jobs.refine import approval
    from signsmith.reports.digest import digest_lines

    result = approval.status(folder)
    answer(result, as_json, [*(digest_lines(result.last_night) if result.last_night else ()), *_lines(result)])


def approve(
    folder: Folder,
    decline: Annotated[bool, typer.Option("--decline", help="Keep the champion instead.")] = False,
    by: Person = None,
    as_json: options.Json = False,
) -> None:
    """Promote the challenger that has won and is waiting."""
    from signsmith.jobs.refine import approval

    result = approval.approve(folder, by or getpass.getuser(), decline=decline)
    answer(result, as_json, _lines(result))


def rollback(folder: Folder, by: Person = None, as_json: options.Json = False) -> None:
    """Bring back the champion before this one."""
    from signsmith.jobs.refine import approval

    result = approval.roll_back(folder, by or getpass.getuser())
    answer(result, as_json, _lines(result))


def _lines(result: "Status") -> Iterator[str]:
    from signsmith.reports.digest import REASONS, test_in_words

    yield f"Champions, the last of which {'is suspended' if result.suspended else 'reigns'}:"
    for change in result.champions:
        person = f" ({change['by']})" if "by" in change else ""
        yield f"  {change['time']}  {change['model'] or 'none'}: {REASONS[change['reason']]}{person}"
    if result.waiting and result.waiting_test:
        yield f"Waiting for approval: {result.waiting.path}. {test_in_words(result.waiting_test)}"
