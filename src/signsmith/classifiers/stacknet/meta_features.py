"""What the paper's meta-classifier reads."""

import numpy as np

STATISTICS = 4


def probability_statistics(probabilities: np.ndarray) -> np.ndarray:
    """Equation 16: the mean, the standard deviation, the mean of the top three, and the top one's lead over that."""
    top = np.sort(probabilities, 1)[:, -3:].mean(1)
    return np.column_stack([probabilities.mean(1), probabilities.std(1), top, probabilities.max(1) - top])


def meta_features(probabilities: np.ndarray | None, deep: np.ndarray | None) -> np.ndarray:
    """Equation 12: probabilities, ResNet features and statistics. An ablation leaves one of the two sources out."""
    own = (None, None) if probabilities is None else (probabilities, probability_statistics(probabilities))
    return np.hstack([part for part in (own[0], deep, own[1]) if part is not None]).astype(np.float32)
