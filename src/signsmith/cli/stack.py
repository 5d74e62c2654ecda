"""`stack`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import signsmith
from signsmith.cli import options
from signsmith.cli.job_output import caveats, confirm_cost, files
from signsmith.cli.output import answer, progress

if TYPE_CHECKING:
    from signsmith.reports.stack import StackResult


def stack(
    context: typer.Context,
    source: options.Source,
    task: options.Task = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default runs/NAME-stack.")] = None,
    base: Annotated[Path | None, typer.Option("--from", help="A model from `evolve`, whose ViT to start from.")] = None,
    recipe: Annotated[str | None, typer.Option(help="default, or paper for StackNet as published.")] = None,
    author: options.Author = None,
    literature: options.Literature = None,
    public_names: options.PublicNames = None,
    offline: options.Offline = False,
    ungrounded: options.Ungrounded = False,
    weights: options.Weights = None,
    sandbox: options.SandboxKind = None,
    ray: options.Ray = None,
    positive: options.Positive = None,
    label_column: options.LabelColumn = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    yes: options.Yes = False,
    no_wait: options.NoWait = False,
    as_json: options.Json = False,
) -> None:
    """Stack a ViT, a ResNet and signs; freeze, test once and report. The same command resumes."""
    study = options.study_from(context.params)
    if study.author.server:
        confirm_cost(signsmith.estimate(study), yes)
    result = signsmith.stack(study, out or Path("runs") / f"{source.absolute().stem}-stack", progress)
    answer(result, as_json, _lines(result))


def _lines(result: "StackResult") -> Iterator[str]:
    yield from caveats(result)
    low, high = result.interval
    yield f"Held-out balanced accuracy: {result.balanced_accuracy:.1%} (95% interval {low:.1%} to {high:.1%})"
    for name in ("stack", "single", *(f"only-{each}" for each in result.inputs)):
        if compared := result.comparisons.get(name):
            accuracy, f1 = (compared.scores[each].value for each in ("balanced_accuracy", "macro_f1"))
            label = "one multi-class ViT" if name == "single" else name.replace("-", " ")
            yield f"  {label}: {accuracy:.1%}, macro-F1 {f1:.3f}"
    yield from files(result)
