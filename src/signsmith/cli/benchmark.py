"""`benchmark`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signsmith.cli import options
from signsmith.cli.job_output import caveats, confirm_cost, cost_line
from signsmith.cli.output import answer, progress

if TYPE_CHECKING:
    from signsmith.evals import BenchmarkResult

Names = list[str] | None
LISTS = ("arms", "fractions", "encoders", "authors", "subgroups")


def benchmark(
    context: typer.Context,
    source: options.Source,
    task: options.Task = None,
    out: Annotated[Path | None, typer.Option(help="The benchmark's folder. By default benchmarks/NAME.")] = None,
    arms: Annotated[
        Names,
        typer.Option(
            help="Arms, or groups: signs, baselines, controls, ablations, learners, deletion. All by default."
        ),
    ] = None,
    seeds: Annotated[int | None, typer.Option(help="How many; 5 by default.")] = None,
    fractions: Annotated[
        Names, typer.Option(help="Shares of the development data; 0.1,0.25,0.5,0.75,1 by default, or 1 for no curve.")
    ] = None,
    shifts: Annotated[bool, typer.Option(help="Also test under brightness, contrast, JPEG and blur.")] = True,
    encoders: Annotated[Names, typer.Option(help="Encoders to probe: names on Hugging Face, or folders.")] = None,
    vlm: Annotated[str | None, typer.Option(help="The local vision-language model: a name or a folder.")] = None,
    finetuning: Annotated[str | None, typer.Option(help="quick or full. By default quick on a CPU.")] = None,
    authors: Annotated[Names, typer.Option(help="Further authors, to compare with the study's own.")] = None,
    subgroups: Annotated[Names, typer.Option(help="Columns to report results by. They are never inputs.")] = None,
    resamples: Annotated[int | None, typer.Option(help="Bootstrap resamples; 10,000 by default.")] = None,
    permutations: Annotated[int | None, typer.Option(help="Label permutations; 1,000 by default.")] = None,
    validation_only: Annotated[
        bool, typer.Option("--validation-only", help="Open no test data: for choosing between designs.")
    ] = False,
    author: options.Author = None,
    literature: options.Literature = None,
    public_names: options.PublicNames = None,
    offline: options.Offline = False,
    ungrounded: options.Ungrounded = False,
    sandbox: options.SandboxKind = None,
    positive: options.Positive = None,
    label_column: options.LabelColumn = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what the searches would cost, and stop.")] = False,
    yes: options.Yes = False,
    no_wait: options.NoWait = False,
    as_json: options.Json = False,
) -> None:
    """Baselines, controls, ablations and statistics. The same command resumes; another adds arms or seeds.

    Lists are separated by commas.
    """
    from signsmith import evals

    given = context.params | {name: _items(context.params[name]) for name in LISTS}
    study = options.study_from(given)
    plan = evals.Plan.from_options(**{name: given[name] for name in evals.Plan.model_fields})
    out = out or Path("benchmarks") / source.absolute().stem
    if dry_run or study.uses_language_model or plan.authors:
        expected = evals.estimate(study, out, plan)
        if dry_run:
            lines = [cost_line(each) for each in expected] or ["No language model would be called."]
            return answer({"estimates": expected}, as_json, lines)
        for each in expected:
            if each.destination:
                confirm_cost(each, yes)
    result = evals.benchmark(study, out, plan, progress)
    return answer(result, as_json, _lines(result))


def _items(given: Names) -> list[str] | None:
    return [item.strip() for text in given for item in text.split(",") if item.strip()] if given else None


def _lines(result: "BenchmarkResult") -> Iterator[str]:
    yield from caveats(result)
    yield "Validation  Held out (95% interval)   Balanced accuracy of"
    for arm in result.arms:
        validation = "" if arm.validation is None else f"{arm.validation:.1%}"
        ends = " to ".join(f"{end:.1%}" for end in arm.interval or ())
        held_out = f"{arm.balanced_accuracy:.1%} ({ends})" if ends else ""
        yield f"{validation:>10}  {held_out:<25} {arm.label}"
    yield from (f"Not run: {name}. {cause}" for name, cause in result.not_run.items())
    yield f"Report: {result.report}"
    yield f"Anchor: {result.anchor} (give it to an auditor apart from the folder)"
