"""What a call of the benchmark would pay language models, worked out before anything leaves."""

from pathlib import Path

from signsmith.boundary.ledger import FILE_NAME, read_entries
from signsmith.evals.arm_selection import Lineup
from signsmith.evals.plan import Plan
from signsmith.evals.sign_arms import SignArm
from signsmith.evals.sign_searches import ArmSearches
from signsmith.jobs.study_cohort import open_cohort
from signsmith.runs.folder import PRIVATE
from signsmith.search.cost import Estimate, SearchCalls, estimate_cost, sign_calls
from signsmith.study.settings import Study


def _no_searches() -> ArmSearches:
    raise AssertionError("an estimate fits nothing")


def estimate(study: Study, out: Path | str, plan: Plan) -> list[Estimate]:
    """One for each language model, over the searches that `out` still lacks. Each search has the study's budget."""
    (cohort, planned), ledger = open_cohort(study, out), Path(out) / FILE_NAME
    folds, lineup = planned.folds, Lineup(study, plan, cohort, Path(out) / PRIVATE, _no_searches)
    counted = {entry.key for entry in read_entries(ledger) if entry.kind == "searched"} if ledger.exists() else set()
    by_author: dict[str, list[tuple[Study, SearchCalls]]] = {}
    for arm in lineup.arms:
        if isinstance(arm, SignArm) and (variant := arm.variant).study.uses_language_model:
            due = {variant.search_name(lineup.basis, unit) for unit in lineup.units(arm, folds)} - counted
            counted |= due
            if due:
                calls = sign_calls(variant.study, cohort.classes)
                by_author.setdefault(variant.study.author.name, []).extend([(variant.study, calls)] * len(due))
    return [
        estimate_cost(runs[0][0], [calls for _, calls in runs] * len(folds), len(runs)) for runs in by_author.values()
    ]
