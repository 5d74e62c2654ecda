"""A study's cohort as every job takes it: with aliases for names that may not be shown, and with its folds."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from signsmith.boundary.ledger import FILE_NAME as LEDGER
from signsmith.boundary.ledger import read_entries
from signsmith.cohort.aliases import is_public, with_aliases
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.splits import FoldPlan, plan_folds
from signsmith.models.loading import frozen_scale
from signsmith.progress import Progress, silent
from signsmith.runs.aliases import read_aliases
from signsmith.study.settings import Study


def open_cohort(study: Study, out: Path | str | None = None, progress: Progress = silent) -> tuple[Cohort, FoldPlan]:
    scale = frozen_scale(Path(out)) if out else None
    cohort = aliased(load_cohort(study.cohort, progress, scale=scale, to_split=True), study, out)
    return cohort, folds_of(cohort, study, out)


def aliased(cohort: Cohort, study: Study, out: Path | str | None, named: Iterable[str] = ()) -> Cohort:
    """A job that goes on in `out` keeps the names and aliases that it began with."""
    shown = [name for each in _recorded(out) for name in (*each["classes"], *each.get("sites", ()))]
    earlier = read_aliases(Path(out)) if out else {}
    return with_aliases(cohort, may_show(study.cohort, study.task, [*named, *shown]), earlier)


def folds_of(cohort: Cohort, study: Study, out: Path | str | None) -> FoldPlan:
    """A job that goes on in `out` has no fewer than it began with."""
    begun = [len(each["folds"]) for each in _recorded(out) if each.get("split") == "sites"]
    return plan_folds(cohort, study.seed, max([study.cohort.site_folds, *begun]))


def may_show(settings: CohortSettings, task: str, named: Iterable[str] = ()) -> Callable[[str], bool]:
    return is_public(task, [*settings.public_names, settings.positive or "", *named])


def _recorded(out: Path | str | None) -> list[dict[str, Any]]:
    """What a ledger says of its cohort: a run's summary, or each night's intake."""
    entries = read_entries(Path(out, LEDGER)) if out and Path(out, LEDGER).is_file() else []
    return [entry.data for entry in entries if entry.kind in ("cohort", "intake")]
