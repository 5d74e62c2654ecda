"""Many methods and seeds, scored on resamples that are drawn once and kept, so that all their scores are paired."""

from collections.abc import Sequence

import numpy as np

from signsmith.metrics import scores
from signsmith.metrics.bootstrap import bootstrap, patient_weights
from signsmith.metrics.held_out import FoldPredictions, metrics


class PairedScorer:
    """`labels` and `groups` have an array for each held-out part. Every result is draws, along its last axis."""

    def __init__(
        self, labels: Sequence[np.ndarray], groups: Sequence[np.ndarray], classes: int, resamples: int
    ) -> None:
        self._labels, self._groups, self._classes = labels, groups, classes
        self._weights = [
            [block.astype(np.uint8) for block in patient_weights(part, number, resamples)]
            for number, part in enumerate(groups)
        ]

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
        weights = self._weights[part][: None if resampled else 1]
        return bootstrap(lambda block: metrics(scored, positive, block.astype(float)), weights)

    def _hits_and_sizes(self, part: int, calls: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
        labels = self._labels[part]
        members = np.eye(self._classes)[labels] * np.reshape(among, (-1, 1))
        right = (np.atleast_2d(calls) == labels).mean(0)
        columns = np.hstack([members * right[:, None], members]).astype(np.float32)
        draws = bootstrap(lambda block: {"totals": block.astype(np.float32) @ columns}, self._weights[part])
        return draws["totals"].astype(float)


def _mean_recall(hits_and_sizes: np.ndarray) -> np.ndarray:
    return scores.mean_of_known(scores.ratio(*np.hsplit(hits_and_sizes, 2)))
