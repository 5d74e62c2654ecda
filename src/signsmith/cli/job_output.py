"""What `run`, `stack`, `evolve` and `benchmark` all say: the cost before they start, and caveats and files after."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from signsmith.cli.output import UNGROUNDED, progress
from signsmith.errors import InputError

if TYPE_CHECKING:
    from signsmith.evals import BenchmarkResult
    from signsmith.jobs.evaluate import Evaluation
    from signsmith.metrics.subgroups import SubgroupScores
    from signsmith.reports.results import JobResult
    from signsmith.search.cost import Estimate


def confirm_cost(expected: "Estimate", yes: bool) -> None:
    progress(cost_line(expected))
    asks = expected.dollars != 0 and not yes and sys.stdin.isatty()
    if asks and not typer.confirm("`run --dry-run` shows the text that will leave. Go on?", err=True):
        raise InputError("Nothing was sent.")


def cost_line(expected: "Estimate") -> str:
    if not expected.calls:
        return f"The author is the {expected.author.removeprefix('the ')}, so no model is called and nothing is paid."
    price = "an unknown price" if expected.dollars is None else f"about ${expected.dollars:.2f}"
    limits = f"{expected.tokens_limit:,} tokens" + (
        "" if expected.dollars is None else f" or ${expected.dollars_limit:g}"
    )
    return (
        f"{expected.calls} calls to {expected.destination or 'the exchange folder'}: "
        f"about {expected.input_tokens:,} tokens in and {expected.output_tokens:,} out, at {price}. "
        f"The run stops calling at {limits}."
    )


def caveats(result: "JobResult | BenchmarkResult | Evaluation", ungrounded: str = UNGROUNDED) -> list[str]:
    return [ungrounded] * result.ungrounded + [f"Note: {note}" for note in result.notes]


def subgroup_lines(columns: "list[SubgroupScores]") -> Iterator[str]:
    for column in columns:
        yield from (f"  {column.column} {each.value}: {each.balanced_accuracy.value:.1%}" for each in column.groups)
        if column.withheld:
            yield f"  {column.column}: values too rare to show: {column.withheld}"


def files(result: "JobResult", *others: str) -> list[str]:
    model = [f"Model:  {result.model}"] if result.model else []
    anchor = f"Anchor: {result.anchor} (give it to an auditor apart from the run)"
    return [*model, f"Report: {result.report}", *others, anchor]
