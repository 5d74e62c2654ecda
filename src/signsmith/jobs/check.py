"""`check`: looks at a cohort before any run."""

from signsmith.cohort.loading import load_cohort
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.splits import plan_folds
from signsmith.cohort.summary import CohortSummary, summarise
from signsmith.progress import Progress, silent
from signsmith.runs import registry


class Check(CohortSummary):
    test_openings: int
    details: list[str]  # these name files


def check(cohort: CohortSettings, seed: int = 0, progress: Progress = silent) -> Check:
    """Counts, duplicates, leaks and confounds. It fails on whatever in the cohort would stop a run."""
    data = load_cohort(cohort, progress)
    summary = summarise(data, plan_folds(data, seed))
    return Check(**dict(summary), test_openings=registry.total("opening", data.digests), details=data.private_notes)
