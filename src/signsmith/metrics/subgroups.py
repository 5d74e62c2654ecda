"""Held-out scores within the subgroups that a study names."""

import numpy as np

from signsmith.boundary.feedback import SMALLEST_CLASS, rounded
from signsmith.cohort.cohort import Cohort
from signsmith.metrics import scores
from signsmith.metrics.bootstrap import Interval, bootstrap, estimates, patient_weights
from signsmith.storage import Record


class SubgroupScore(Record):
    value: str
    images: int  # rounded to fives
    classes: int
    balanced_accuracy: Interval  # over all folds together, on the classes with enough patients in the subgroup


class SubgroupScores(Record):
    column: str
    groups: list[SubgroupScore]
    withheld: int  # values too rare to show


def subgroups_of(cohort: Cohort, column: str, tested: np.ndarray) -> tuple[dict[str, np.ndarray], int]:
    """For each value with two classes of enough patients, a mask of their rows in the cohort; and how many have not."""
    values, masks = cohort.subgroups[column], {}
    distinct, counts = np.unique(values[tested], return_counts=True)
    for value in distinct[counts >= 2 * SMALLEST_CLASS].tolist():
        large = np.flatnonzero(cohort.patients_by_class(tested[values[tested] == value]) >= SMALLEST_CLASS)
        if len(large) > 1:
            masks[value] = (values == value) & np.isin(cohort.labels, large)
    return masks, len(distinct) - len(masks)


def score_subgroups(cohort: Cohort, tested: np.ndarray, calls: np.ndarray) -> list[SubgroupScores]:
    """`calls` are for the `tested` rows."""

    def score(value: str, members: np.ndarray) -> SubgroupScore:
        labels, own, count = cohort.labels[tested[members]], calls[members], len(cohort.classes)
        draws = bootstrap(
            lambda weights: {value: scores.balanced_accuracy(scores.confusion(labels, own, count, weights))},
            patient_weights(cohort.groups[tested[members]], 0),
        )
        sizes = {"images": rounded(len(labels)), "classes": len(set(labels))}
        return SubgroupScore(value=value, balanced_accuracy=estimates(draws)[value], **sizes)

    found = {column: subgroups_of(cohort, column, tested) for column in cohort.subgroups}
    return [
        SubgroupScores(
            column=column, groups=[score(value, mask[tested]) for value, mask in masks.items()], withheld=few
        )
        for column, (masks, few) in found.items()
    ]
