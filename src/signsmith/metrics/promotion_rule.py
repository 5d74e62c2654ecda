"""Whether a challenger replaces the champion: a paired test by patient, whose error is controlled across nights.

The test is Gaffke's for a bounded mean (see arXiv 1905.06208). Each patient's share of the gain in balanced
accuracy gets a random exponential weight, beside one imagined patient who lost the most that any could. With classes of
equal size it is McNemar's exact test. Unlike a bootstrap or a sign-flip test, it does not take a rare class in which no
loss happened to be seen for one in which there is none.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from signsmith.boundary.feedback import SMALLEST_CLASS
from signsmith.storage import Record

ERROR = 0.05
FEWEST_OF_A_CLASS = 5  # patients, for a test to be worth an opening


@dataclass(frozen=True)
class Pairs:
    """One row a held-back image."""

    labels: np.ndarray
    patients: np.ndarray
    sites: np.ndarray
    champion: np.ndarray  # whether it called the image rightly
    challenger: np.ndarray


class PairedTest(Record):
    champion: float  # balanced accuracy, with each patient counted once in a class
    challenger: float
    p: float
    level: float
    worse_at: tuple[int, ...]  # sites

    @property
    def is_better(self) -> bool:
        return self.p <= self.level and not self.worse_at


def next_level(spent: Sequence[float], planned: int) -> float:
    """The level of a champion's next test, given those of its earlier ones. However many follow, they sum to `ERROR`.

    The `planned` tests get equal shares, and all later ones divide one more share between them.
    """
    shares = planned - len(spent) + 1 if len(spent) < planned else len(spent) + 1
    return max(ERROR - sum(spent), 0) / shares


def paired_test(pairs: Pairs, level: float) -> PairedTest:
    """The caller sees to it that every class is among the pairs."""
    gains = pairs.challenger.astype(float) - pairs.champion
    weights, sites = _weights(pairs.labels, pairs.patients), np.unique(pairs.sites)
    worse_at = []
    for site in sites:
        here = pairs.sites == site
        # A site's one patient of some class must not drown out a loss among all its others.
        local = _weights(pairs.labels[here], pairs.patients[here], SMALLEST_CLASS)
        if _p_value(-gains[here], local, pairs.patients[here]) <= ERROR / len(sites):
            worse_at.append(int(site))
    return PairedTest(
        champion=round(float(weights @ pairs.champion), 4),
        challenger=round(float(weights @ pairs.challenger), 4),
        p=float(f"{_p_value(gains, weights, pairs.patients):.4g}"),
        level=level,
        worse_at=tuple(worse_at),
    )


def _weights(labels: np.ndarray, patients: np.ndarray, as_if_at_least: int = 1) -> np.ndarray:
    """For each image: classes count alike, patients alike within a class, and images alike within a patient."""
    count = labels.max() + 1
    cases, case, images = np.unique(patients * count + labels, return_inverse=True, return_counts=True)
    class_patients = np.bincount(cases % count)
    return 1 / (images[case] * np.maximum(class_patients, as_if_at_least)[labels] * np.count_nonzero(class_patients))


def _p_value(gains: np.ndarray, weights: np.ndarray, patients: np.ndarray) -> float:
    patient = np.unique(patients, return_inverse=True)[1]
    shares = np.bincount(patient, gains * weights) / np.bincount(patient, weights).max()
    return _chance_of_no_gain(np.append(shares[shares != 0], -1))


def _chance_of_no_gain(shares: np.ndarray) -> float:
    """P(shares · E ≤ 0) for independent exponentials E, by Lugannani and Rice's saddle point; 1 if over a half."""
    from scipy.optimize import brentq

    if shares.sum() < 1e-3:
        return 1.0
    tilt = brentq(lambda t: np.sum(shares / (1 + t * shares)), 0, 1 - 1e-12)
    w = math.sqrt(2 * np.log1p(tilt * shares).sum())
    u = tilt * math.sqrt(np.sum((shares / (1 + tilt * shares)) ** 2))
    return math.erfc(w / math.sqrt(2)) / 2 + math.exp(-w * w / 2) / math.sqrt(2 * math.pi) * (1 / u - 1 / w)
