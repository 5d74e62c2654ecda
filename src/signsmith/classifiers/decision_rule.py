"""From logits to probabilities, and from those to a call, for every kind of model."""

import numpy as np

UNSURE_MARGIN = 0.2


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits.astype(float)))


def softmax(logits: np.ndarray) -> np.ndarray:
    raised = np.exp(logits - logits.max(-1, keepdims=True))
    return raised / raised.sum(-1, keepdims=True)


def calls(probabilities: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The class whose probability is the largest multiple of its threshold."""
    return (probabilities / thresholds).argmax(1)


def unsure(probabilities: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Whether the two leading classes are nearly level."""
    multiples = np.sort(probabilities / thresholds, 1)
    return multiples[:, -1] - multiples[:, -2] < UNSURE_MARGIN * multiples.sum(1)
