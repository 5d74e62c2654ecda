"""`run --dry-run`: what a run would send and what it may cost."""

from signsmith.cohort.loading import load_cohort
from signsmith.cohort.splits import plan_folds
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
    cohort = load_cohort(study.cohort)
    searches = len(plan_folds(cohort, study.seed).folds) + 1
    return estimate_cost(study, [sign_calls(study, cohort.classes)] * searches)
