"""P-values from resamples and permutations, and their correction."""

from collections.abc import Sequence

import numpy as np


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
