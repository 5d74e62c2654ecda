"""From logits to the calls with the best F1, alike for classes and concepts: booleans shaped (images, targets)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from signsmith.classifiers import decision_rule
from signsmith.classifiers.linear import fit_calibration
from signsmith.metrics.multi_label import macro_f1

NEWTON_STEPS = 25
PULL = 0.1  # keeps a rare concept's slope finite
SMALLEST_SLOPE = 1e-3


@dataclass(frozen=True)
class CalibratedRule:
    """A calibration and cutoffs, fitted on out-of-fold logits."""

    slopes: np.ndarray
    offsets: np.ndarray
    cutoffs: np.ndarray
    multi_label: bool

    @classmethod
    def fit(cls, logits: np.ndarray, present: np.ndarray, multi_label: bool) -> Self:
        logits = logits.astype(float)
        if multi_label:
            slopes, offsets = np.transpose([_platt(*pair) for pair in zip(logits.T, present.T, strict=True)])
            cutoffs = [_best_cutoff(column) for column in decision_rule.sigmoid(logits * slopes + offsets).T]
            return cls(slopes, offsets, np.where(present.any(0), cutoffs, 1.0), True)
        slope, *offsets = fit_calibration(logits, present.argmax(1))
        # Calibration takes classes as equally common. F1 may gain from heeding how common they are.
        options = [(present.sum(0) + 1.0) ** -power for power in (0, 0.5, 1)]
        tried = [cls(np.full(len(each), slope), np.array(offsets), each / each.sum(), False) for each in options]
        return max(tried, key=lambda each: float(macro_f1(present, each.calls(logits))))

    def calls(self, logits: np.ndarray) -> np.ndarray:
        calibrated = logits * self.slopes + self.offsets
        if self.multi_label:
            return decision_rule.sigmoid(calibrated) >= self.cutoffs
        called = decision_rule.calls(decision_rule.softmax(calibrated), self.cutoffs)
        return np.eye(len(self.cutoffs), dtype=bool)[called]


def _platt(logits: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The slope and offset of a logistic regression on one concept's logits."""
    spread = logits.std() + 1e-9
    inputs, values = np.column_stack([logits / spread, np.ones(len(logits))]), np.zeros(2)
    for _ in range(NEWTON_STEPS):
        probabilities = decision_rule.sigmoid(inputs @ values)
        curvature = (inputs.T * probabilities * (1 - probabilities)) @ inputs + PULL * np.eye(2)
        values -= np.linalg.solve(curvature, inputs.T @ (probabilities - present) + PULL * values)
    return np.array([max(values[0], SMALLEST_SLOPE) / spread, values[1]])


def _best_cutoff(probabilities: np.ndarray) -> float:
    """The one with the highest expected F1. The highest observed F1 would follow the luck of a few positives."""
    falling = np.sort(probabilities)[::-1]
    expected = 2 * falling.cumsum() / (np.arange(1, len(falling) + 1) + falling.sum())
    return float(expected.max() / 2)  # calling an image raises F1 just when its probability exceeds half of it
