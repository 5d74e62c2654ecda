"""Counts as files outside `private/` may hold them.

As in feedback, the count of a class with few patients, overall or at a site, is withheld. The others are then rounded,
since exact ones would give it away by subtraction.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from signsmith.boundary.feedback import COUNT_STEP, SMALLEST_CLASS
from signsmith.cohort.cohort import Cohort

WITHHELD = (
    f"Counts of a class with under {SMALLEST_CLASS} patients, overall or at a site, are withheld, and the others are "
    "rounded to fives. `signsmith check` shows them all."
)


def scarce_classes(cohort: Cohort, sites: ArrayLike | None = None) -> np.ndarray:
    rows = np.arange(len(cohort)) if sites is None else np.flatnonzero(np.isin(cohort.sites, sites))
    return cohort.patients_by_class(rows) < SMALLEST_CLASS


def has_small_counts(cohort: Cohort) -> bool:
    return any(scarce_classes(cohort, site).any() for site in np.unique(cohort.sites))


def shown(counts: ArrayLike, withheld: np.ndarray, is_rounded: bool) -> list[Any]:
    """`counts` has a number or a row for each class."""
    step = COUNT_STEP if is_rounded else 1
    rounded = step * np.rint(np.array(counts) / step).astype(int)
    return [None if is_withheld else each for each, is_withheld in zip(rounded.tolist(), withheld, strict=True)]
