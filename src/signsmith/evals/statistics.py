"""Paired bootstrap comparisons, Holm's correction, permutation tests and agreement."""

from collections.abc import Sequence

import numpy as np

from signsmith.metrics import scores
from signsmith.metrics.held_out import FoldPredictions, metrics, patient_resamples


class Bootstrap:
    """One set of resamples of patients within each held-out part, for every arm and seed, so that all are paired.

    Draws are shaped (..., 1 + resamples): the value as observed, then on each resample.
    """

    def __init__(
        self, labels: Sequence[np.ndarray], groups: Sequence[np.ndarray], classes: int, resamples: int
    ) -> None:
        self._labels, self._groups, self._classes = labels, groups, classes
        self._blocks = [
            [np.ones((1, len(part)), np.uint8)]
            + [block.astype(np.uint8) for block in patient_resamples(part, resamples, (0, number))]
            for number, part in enumerate(groups)
        ]

    def _totals(self, part: int, columns: np.ndarray) -> np.ndarray:
        return np.concatenate([block.astype(np.float32) @ columns.astype(np.float32) for block in self._blocks[part]])

    def _hits_and_sizes(self, part: int, calls: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
        labels = self._labels[part]
        members = np.eye(self._classes)[labels] * np.reshape(among, (-1, 1))
        right = (np.atleast_2d(calls) == labels).mean(0)
        return self._totals(part, np.hstack([members * right[:, None], members])).astype(float)

    def balanced_accuracy(self, calls: Sequence[np.ndarray]) -> np.ndarray:
        """By part. A part's calls may have several rows, such as seeds: the result is the mean of their scores."""
        return np.stack([_mean_recall(self._hits_and_sizes(part, each)) for part, each in enumerate(calls)])

    def balanced_accuracy_among(self, calls: Sequence[np.ndarray], members: Sequence[np.ndarray]) -> np.ndarray:
        """For a subgroup, whose members in all the parts are pooled."""
        pairs = enumerate(zip(calls, members, strict=True))
        return _mean_recall(np.sum([self._hits_and_sizes(part, *pair) for part, pair in pairs], 0))

    def metrics(
        self, part: int, probabilities: np.ndarray, calls: np.ndarray, positive: int | None, resampled: bool
    ) -> dict[str, np.ndarray]:
        scored = FoldPredictions("", self._labels[part], self._groups[part], probabilities, calls)
        blocks = [
            metrics(scored, positive, block.astype(float)) for block in self._blocks[part][: None if resampled else 1]
        ]
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def _mean_recall(hits_and_sizes: np.ndarray) -> np.ndarray:
    hits, sizes = np.hsplit(hits_and_sizes, 2)
    return scores.mean_of_known(hits / np.where(sizes > 0, sizes, np.nan))


def interval(draws: np.ndarray) -> tuple[float, float]:
    """The 95% percentile interval."""
    low, high = np.nanpercentile(draws[1:], (2.5, 97.5))
    return float(low), float(high)


def bootstrap_p(differences: np.ndarray) -> float:
    """Two-sided, for no difference: the level at which the percentile interval would just reach zero."""
    resampled = differences[1:].round(6)
    beyond = min((resampled <= 0).sum(), (resampled >= 0).sum())
    return min(1.0, float(2 * (beyond + 1) / (len(resampled) + 1)))


def holm(p_values: Sequence[float]) -> np.ndarray:
    order, adjusted = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def permutation_p(observed: float, permuted: np.ndarray) -> float:
    """One-sided. The observed labelling counts as one of the permutations."""
    return float(((permuted >= observed - 1e-12).sum() + 1) / (len(permuted) + 1))


def permuted_within(labels: np.ndarray, strata: np.ndarray, random: np.random.Generator) -> np.ndarray:
    permuted = np.empty_like(labels)
    permuted[np.argsort(strata, kind="stable")] = labels[np.lexsort((random.random(len(labels)), strata))]
    return permuted


def agreement(first: np.ndarray, second: np.ndarray, classes: int) -> tuple[float, float]:
    """The share of equal calls, and Cohen's kappa, which is NaN where both always call the same one class."""
    shares = scores.confusion(first, second, classes) / len(first)
    observed, by_chance = float(np.trace(shares)), float(shares.sum(0) @ shares.sum(1))
    return observed, (observed - by_chance) / (1 - by_chance) if by_chance < 1 else np.nan
