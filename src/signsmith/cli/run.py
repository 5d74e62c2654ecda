"""`run` and `demo`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import signsmith
from signsmith.cli import options
from signsmith.cli.job_output import caveats, confirm_cost, cost_line, files, subgroup_lines
from signsmith.cli.output import answer, progress
from signsmith.errors import NO_MODEL


def run(
    context: typer.Context,
    source: options.Source,
    task: options.Task = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default runs/NAME.")] = None,
    author: options.Author = None,
    literature: options.Literature = None,
    public_names: options.PublicNames = None,
    offline: options.Offline = False,
    ungrounded: options.Ungrounded = False,
    program: Annotated[
        Path | None,
        typer.Option(help="Your own @tk.sign functions or extract(image) -> dict: alone, or with --author catalogue."),
    ] = None,
    verify_citations: Annotated[
        bool, typer.Option("--verify-citations", help="Put your program's signs through the evidence gate.")
    ] = False,
    sandbox: options.SandboxKind = None,
    ray: options.Ray = None,
    recipe: Annotated[str | None, typer.Option(help="default, or paper for ScaFE as published.")] = None,
    positive: options.Positive = None,
    label_column: options.LabelColumn = None,
    rounds: Annotated[int | None, typer.Option(help="Rounds of the search; 3 by default.")] = None,
    programs: Annotated[int | None, typer.Option(help="Programs in each round; 4 by default.")] = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the cost and the text that would leave, and stop.")
    ] = False,
    yes: options.Yes = False,
    no_wait: options.NoWait = False,
    as_json: options.Json = False,
) -> None:
    """Search for signs, freeze, test once and report. The same command resumes."""
    study = options.study_from(context.params)
    if dry_run or study.author.server:
        expected = signsmith.estimate(study)
        if dry_run:
            lines = [f"{text}\n{'-' * 80}" for text in expected.messages]
            return answer(expected, as_json, [*lines, cost_line(expected)])
        confirm_cost(expected, yes)
    return _run(study, out or Path("runs") / source.absolute().stem, as_json)


def demo(
    out: Annotated[Path, typer.Option(help="The run's folder.")] = Path("demo-run"),
    sandbox: options.SandboxKind = None,
    as_json: options.Json = False,
) -> None:
    """The whole main job on drawn images. It needs no key, network or Docker."""
    from signsmith.jobs.demo import write_demo
    from signsmith.runs.folder import DEMO, PRIVATE
    from signsmith.runs.sharing import require_place

    require_place(out)
    progress(f"Drawing the images into {out / PRIVATE / DEMO}")
    _run(write_demo(out / PRIVATE / DEMO).changed({"sandbox.kind": sandbox}), out, as_json)


def _run(study: "signsmith.Study", out: Path, as_json: bool) -> None:
    result = signsmith.run(study, out, progress)
    answer(result, as_json, _lines(result), NO_MODEL if result.model is None else 0)


def _lines(result: "signsmith.RunResult") -> Iterator[str]:
    yield from caveats(result)
    if result.scores and result.interval:
        low, high = result.interval
        yield f"Classes: {', '.join(result.classes)}"
        yield f"Held-out balanced accuracy: {result.balanced_accuracy:.1%} (95% interval {low:.1%} to {high:.1%})"
        yield from (f"  {part.name}: {part.metrics['balanced_accuracy'].value:.1%}" for part in result.scores.parts)
    yield from subgroup_lines(result.subgroups)
    if result.model:
        leading = ", ".join(sign.name for sign in result.signs[:3])
        yield f"{len(result.signs)} signs by {result.author}, led by {leading}"
    else:
        ran, asked = sum(each.ran for each in result.rounds), sum(each.asked for each in result.rounds)
        yield f"No model: {ran} of {asked} programs ran."
    yield from files(result)
