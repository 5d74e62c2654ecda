"""`run --dry-run`: what a run would send and what it may cost."""

from signsmith.jobs.study_cohort import open_cohort
from signsmith.search.cost import Estimate, estimate_cost, sign_calls
from signsmith.study.settings import Study


def estimate(study: Study) -> Estimate:
    """Work out what `run` would send to its author and what that may cost. Nothing is sent.

    Parameters
    ----------
    study : Study
        From `load_study`.

    Returns
    -------
    Estimate
        The `calls`, tokens and `dollars`, and the first round's `messages`.

    Examples
    --------
    >>> signsmith.estimate(signsmith.load_study("moles/study.toml", {"author.name": "anthropic"})).calls
    24
    """
    cohort, plan = open_cohort(study)
    return estimate_cost(study, [sign_calls(study, cohort.classes)] * (len(plan.folds) + 1))
