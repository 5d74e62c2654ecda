"""What a call of the benchmark would pay language models, worked out before anything leaves."""

from pathlib import Path

from signsmith.boundary.ledger import FILE_NAME, read_entries
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.splits import plan_folds
from signsmith.evals.lineup import Lineup
from signsmith.evals.plan import Plan
from signsmith.evals.sign_searches import SignSearches
from signsmith.jobs import estimate as one_run
from signsmith.jobs.estimate import Estimate
from signsmith.runs.folder import PRIVATE
from signsmith.study.settings import Study

ADDED_UP = ("calls", "input_tokens", "output_tokens")
LIMITS = ("dollars_limit", "tokens_limit")


def _no_searches() -> SignSearches:
    raise AssertionError("an estimate fits nothing")


def estimate(study: Study, out: Path | str, plan: Plan) -> list[Estimate]:
    """One for each language model, over the searches that `out` still lacks. Each search has the study's budget."""
    cohort, ledger = load_cohort(study.cohort), Path(out) / FILE_NAME
    folds, lineup = plan_folds(cohort, study.seed).folds, Lineup(study, plan, cohort, Path(out) / PRIVATE, _no_searches)
    counted = {entry.key for entry in read_entries(ledger) if entry.kind == "searched"} if ledger.exists() else set()
    by_author: dict[str, list[Estimate]] = {}
    for arm in lineup.arms:
        variant = lineup.variants.get(arm.description.name)
        if variant and variant.study.uses_language_model:
            due = {variant.search_name(lineup.basis, unit) for unit in lineup.units(arm, folds)} - counted
            counted |= due
            if due:
                by_author.setdefault(variant.study.author.name, []).extend([one_run.estimate(variant.study)] * len(due))
    return [_total(runs, len(folds) / (len(folds) + 1)) for runs in by_author.values()]


def _total(runs: list[Estimate], share: float) -> Estimate:
    """`share` leaves out a run's search on all the data, which a benchmark does not make."""
    totals: dict[str, object] = {name: round(share * sum(getattr(run, name) for run in runs)) for name in ADDED_UP}
    totals |= {name: sum(getattr(run, name) for run in runs) for name in LIMITS}
    prices = [run.dollars for run in runs]
    totals["dollars"] = None if None in prices else round(share * sum(filter(None, prices)), 2)
    return runs[0].model_copy(update=totals)
