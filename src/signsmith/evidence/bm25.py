"""BM25 (Robertson and Zaragoza, 2009), over postings that the caller keeps."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

K1 = 1.2
LEAST_IDF = 1e-6  # or a term that most texts hold would count against them


class BM25(NamedTuple):
    b: float  # how far a text's length is allowed for, from 0 to 1
    smooth_idf: bool  # Lucene's, under which a term that most texts hold still counts

    def rank(self, terms: Iterable[tuple[float, np.ndarray]], lengths: np.ndarray, limit: int) -> dict[int, float]:
        """The best texts' scores, best first, by their positions in `lengths`. Of equals, the earlier wins.

        A term is its weight and its postings: a text's position for each time that it occurs there.
        """
        scores, mean_length = np.zeros(len(lengths)), lengths.sum() / max(len(lengths), 1)
        for weight, postings in terms:
            holding, counts = np.unique(postings, return_counts=True)
            odds = (len(lengths) - len(holding) + 0.5) / (len(holding) + 0.5)
            idf = max(math.log(self.smooth_idf + odds), LEAST_IDF)
            damping = K1 * (1 - self.b + self.b * lengths[holding] / mean_length)
            scores[holding] += weight * idf * counts / (counts + damping)
        matched = np.flatnonzero(scores)
        best = matched[np.argsort(-scores[matched], kind="stable")[:limit]]
        return dict(zip(best.tolist(), scores[best].tolist(), strict=True))
