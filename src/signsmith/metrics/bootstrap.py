"""The bootstrap of patients within each held-out site or fold: a part.

A statistic's *draws* are its value as observed, followed by its value on each resample.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from signsmith.metrics.scores import mean_of_known
from signsmith.storage import Record

RESAMPLES = 2000
CELLS_AT_ONCE = 2_000_000  # resamples × images held in memory
RESAMPLES_AT_ONCE = 250  # each has a confusion matrix, which with many classes is larger than its weights

Name = TypeVar("Name")


class Interval(Record):
    value: float
    low: float  # a 95% interval
    high: float


def by_appearance(groups: np.ndarray) -> np.ndarray:
    """Each image's patient, numbered from 0 as they first appear, so that the cohort's numbering does not matter."""
    _, first, patient = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[patient]


def patient_weights(groups: np.ndarray, part: int, resamples: int = RESAMPLES) -> Iterator[np.ndarray]:
    """Blocks of rows of how often each image counts: once each, and then as in each resample.

    The same `groups` and number of `part` give the same rows, which pairs methods.
    """
    yield np.ones((1, len(groups)))
    random, patient = np.random.default_rng((0, part)), by_appearance(groups)
    patients, block = patient.max() + 1, max(1, min(CELLS_AT_ONCE // len(groups), RESAMPLES_AT_ONCE))
    for start in range(0, resamples, block):
        counts = random.multinomial(patients, np.full(patients, 1 / patients), min(block, resamples - start))
        yield counts[:, patient].astype(float)


def bootstrap(
    statistics: Callable[[np.ndarray], Mapping[Name, np.ndarray]], weights: Iterable[np.ndarray]
) -> dict[Name, np.ndarray]:
    """The draws of each statistic. `statistics` takes a block of `weights`, and gives a value of each for each row."""
    blocks = [statistics(block) for block in weights]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def mean_over_parts(draws: Sequence[Mapping[Name, np.ndarray]]) -> dict[Name, np.ndarray]:
    """Unweighted, and without the parts in which a statistic is undefined."""
    return {name: mean_of_known(np.stack([part[name] for part in draws]), 0) for name in draws[0]}


def interval(draws: np.ndarray) -> tuple[float, float]:
    """The 95% percentile interval."""
    low, high = np.nanpercentile(draws[1:], (2.5, 97.5))
    return float(low), float(high)


def estimates(draws: Mapping[str, np.ndarray]) -> dict[str, Interval]:
    """Rounded, as they are stored. A statistic that is undefined as observed is left out."""
    found = {}
    for name, values in draws.items():
        if not np.isnan(values[0]):
            value, low, high = np.round((values[0], *interval(values)), 4)
            found[name] = Interval(value=value, low=low, high=high)
    return found
