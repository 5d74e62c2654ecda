"""`check`: looks at a cohort before any run."""

from pathlib import Path

from signsmith.cohort.loading import load_cohort
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.splits import plan_folds
from signsmith.cohort.summary import CohortSummary, summarise
from signsmith.progress import Progress, silent
from signsmith.runs import registry
from signsmith.study.loading import cohort_of


class Check(CohortSummary):
    test_openings: int
    details: list[str]  # these name files


def check(cohort: CohortSettings | Path | str, seed: int = 0, progress: Progress = silent) -> Check:
    """Count a cohort's classes, duplicates, leaks and confounds. It fails on whatever would stop a run.

    Parameters
    ----------
    cohort : path
        A table of labels, a folder of images or a study's file; or a study's `cohort`.
    seed : int, optional
        Of the folds.
    progress : callable, optional
        Given each line of progress.

    Returns
    -------
    Check
        Counts by class, site and fold, with `warnings`. Only its `details` name files.

    Examples
    --------
    >>> signsmith.check("moles/labels.csv").split
    'sites'
    """
    data = load_cohort(cohort_of(cohort), progress)
    summary = summarise(data, plan_folds(data, seed))
    return Check(**dict(summary), test_openings=registry.total("opening", data.digests), details=data.private_notes)
