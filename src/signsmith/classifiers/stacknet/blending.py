"""The default meta-classifier: a weight for each input's logits, and an offset for each class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from signsmith.classifiers.decision_rule import softmax
from signsmith.classifiers.linear import balancing_weights

TRUSTED = ("vit", "signs")  # they start with equal weights; any other input has to earn its own
PULL = 40.0  # towards that start, since a few hundred out-of-fold logits choose weights badly
RARITY_PULL = 4.0
LEAST_WEIGHT = 0.01  # an input that is worse than chance is silenced, never reversed


def blended(blend: np.ndarray, logits: Sequence[np.ndarray]) -> np.ndarray:
    """Logits for classes that are equally common. `blend` holds the weights, and then the offsets."""
    return np.tensordot(blend[: len(logits)], logits, 1) + blend[len(logits) :]


def fit_blend(logits: Mapping[Any, np.ndarray], labels: np.ndarray) -> tuple[np.ndarray, float]:
    """From each input's out-of-fold logits. Also gives the balanced log loss that is left.

    Even a balanced classifier calls a rare class too seldom on new images. So the offsets are one multiple of the
    classes' log rarity: an offset for each class by itself is mostly noise.
    """
    from scipy.optimize import minimize

    classes = next(iter(logits.values())).shape[1]
    members, weights = np.eye(classes)[labels], balancing_weights(labels)[:, None]
    rarity = -np.log(members.sum(0).clip(1) / len(labels))
    terms = np.stack([*logits.values(), np.broadcast_to(rarity, members.shape)])
    trusted = np.array([name in TRUSTED or not logits.keys() & TRUSTED for name in logits])
    start, pull = np.append(trusted / trusted.sum(), 0), np.append(np.full(len(logits), PULL), RARITY_PULL)

    def objective(factors: np.ndarray) -> tuple[float, np.ndarray]:
        stated, away = softmax(np.tensordot(factors, terms, 1)), factors - start
        loss = -(weights * members * np.log(stated + 1e-300)).sum() + pull @ away**2 / 2
        return loss, np.tensordot(terms, weights * (stated - members)) + pull * away

    bounds = [(LEAST_WEIGHT, None)] * len(logits) + [(None, None)]
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds)
    return np.append(found.x[:-1], found.x[-1] * rarity), found.fun / len(labels)
