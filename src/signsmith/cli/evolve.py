"""`evolve`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signsmith.agents import providers
from signsmith.cli import options
from signsmith.cli.job_output import caveats, confirm_cost, cost_line, files
from signsmith.cli.output import answer, progress

if TYPE_CHECKING:
    from signsmith.reports.evolution import EvolveResult

TASK_OF_A_COHORT = "name what each image shows"


def evolve(
    context: typer.Context,
    source: options.Source,
    task: options.Task = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default runs/NAME-evolved.")] = None,
    recipe: Annotated[str | None, typer.Option(help="default, for a CPU; or paper, for ETAS at full size.")] = None,
    strategy: Annotated[str | None, typer.Option(help="halving, ga or random.")] = None,
    author: Annotated[str | None, typer.Option(help=f"The genome agent's: {providers.usage()}.")] = None,
    literature: options.Literature = None,
    public_names: options.PublicNames = None,
    offline: options.Offline = False,
    ungrounded: options.Ungrounded = False,
    weights: options.Weights = None,
    stack: Annotated[Path | None, typer.Option(help="A study or cohort to build StackNet on, from the winner.")] = None,
    sandbox: options.SandboxKind = None,
    ray: options.Ray = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the time, the cost and what would leave, and stop.")
    ] = False,
    yes: options.Yes = False,
    no_wait: options.NoWait = False,
    as_json: options.Json = False,
) -> None:
    """Evolve a vision transformer for a cohort's concepts or classes. The same command resumes."""
    from signsmith.jobs.evolve import EvolveJob

    task = task or (None if source.suffix.lower() == ".toml" else TASK_OF_A_COHORT)
    study = options.study_from(context.params | {"task": task})
    job = EvolveJob(study, out or Path("runs") / f"{source.absolute().stem}-evolved", progress)
    if dry_run:
        time, calls = job.time(), job.calls()
        lines = [*calls.messages, *[cost_line(calls)] * bool(calls.calls), f"{time}."]
        return answer({"time": time, "calls": calls}, as_json, lines)
    if study.author.server:
        confirm_cost(job.calls(), yes)
    result = job.run_and_stack()
    return answer(result, as_json, _lines(result))


def _lines(result: "EvolveResult") -> Iterator[str]:
    from signsmith.reports.evolution_plots import describe

    yield from caveats(result, "UNGROUNDED: the author's reasons were not checked against the literature.")
    yield "Held-out macro-F1: {:.3f} (95% interval {:.3f} to {:.3f})".format(result.macro_f1, *result.interval)
    yield from (f"  {each.name}: {each.f1:.2f}" for each in result.scores.targets if each.f1 is not None)
    yield f"Genome: {describe(result.genome)}"
    yield from files(result, *[f"StackNet: {result.stack}"] * bool(result.stack))
