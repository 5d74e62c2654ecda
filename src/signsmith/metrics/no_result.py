"""An image with no result is scored as a wrong call. Leaving it out, or scoring a guess, would flatter the model."""

from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np


def counted_wrong(
    probabilities: np.ndarray, calls: np.ndarray, labels: np.ndarray, rows: Collection[int]
) -> tuple[np.ndarray, np.ndarray]:
    """These rows get even probabilities and the likeliest wrong class. Axes may come before that of the images."""
    probabilities, calls, classes = probabilities.copy(), calls.copy(), np.arange(probabilities.shape[-1])
    for row in rows:
        calls[..., row] = np.where(classes == labels[row], -1, probabilities[..., row, :]).argmax(-1)
        probabilities[..., row, :] = 1 / len(classes)
    return probabilities, calls


def no_result_notes(problems: Iterable[str], whose: str = "") -> list[str]:
    """One for each cause. They hold counts, and nothing of which images."""
    return [
        f"{count:,} of the images scored got no result{whose and f' from the {whose}'}, and count as wrong. {problem}"
        for problem, count in sorted(Counter(problems).items())
    ]
