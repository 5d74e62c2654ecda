"""`check`: looks at a cohort before any run."""

from pathlib import Path

from signsmith.cohort.aliases import unconfirmed
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.splits import plan_folds
from signsmith.cohort.summary import CohortSummary, summarise
from signsmith.jobs.study_cohort import may_show
from signsmith.progress import Progress, silent
from signsmith.runs import registry
from signsmith.study.loading import cohort_of


class Check(CohortSummary):
    test_openings: int
    details: list[str]  # these name files
    unconfirmed: list[str]  # classes, sites and subgroups that a run would give aliases

    @property
    def plain_task(self) -> str:
        """For a user who gave none. A task is sent as it stands, so it holds no unconfirmed name."""
        named = [name for name in self.classes if name not in self.unconfirmed]
        others = ["other classes"] * (len(named) < len(self.classes))
        return " versus ".join(named + others) if named else "tell the classes apart"


def check(cohort: CohortSettings | Path | str, seed: int = 0, progress: Progress = silent, task: str = "") -> Check:
    """Count a cohort's classes, duplicates, leaks and confounds. It fails on whatever would stop a run.

    Parameters
    ----------
    cohort : path
        A table of labels, a folder of images or a study's file; or a study's `cohort`.
    seed : int, optional
        Of the folds.
    progress : callable, optional
        Given each line of progress.
    task : str, optional
        The names in it need no confirming.

    Returns
    -------
    Check
        Counts by class, site and fold, with `warnings`. It is for your own eyes: it has every name and count.

    Examples
    --------
    >>> signsmith.check("moles/labels.csv").split
    'sites'
    """
    data = load_cohort(settings := cohort_of(cohort), progress, to_split=True)
    return Check(
        **dict(summarise(data, plan_folds(data, seed, settings.site_folds))),
        test_openings=registry.total("opening", data.digests),
        details=data.private_notes,
        unconfirmed=unconfirmed(data, may_show(settings, task)),
    )
