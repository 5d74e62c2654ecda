"""Whether an image is out of distribution, by its Mahalanobis distance from the development data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from signsmith.metrics.bootstrap import by_appearance

COVARIANCE_SHRINKAGE = 0.3
IN_DISTRIBUTION_SHARE = 0.99
LARGEST_Z = 6  # of a sign, and what one that could not be measured counts as
FOLDS = 5


def fit_whitening(z: np.ndarray) -> np.ndarray:
    """From standardised rows, whose covariance is shrunk towards the identity."""
    covariance = (1 - COVARIANCE_SHRINKAGE) * z.T @ z / len(z) + COVARIANCE_SHRINKAGE * np.eye(z.shape[1])
    return np.linalg.cholesky(np.linalg.inv(covariance))


def mahalanobis(centred: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """As a root mean square, so that it does not grow with the number of columns."""
    return np.sqrt(((centred @ whitening) ** 2).mean(1))


def fit_limit(distances: np.ndarray) -> np.ndarray:
    """From patients who were left out, since those who were fitted lie closer than new ones."""
    return np.asarray(np.quantile(distances, IN_DISTRIBUTION_SHARE))


@dataclass(frozen=True)
class OodDetector:
    """For a network's features. It keeps a mean and a covariance, and no image's own features."""

    centre: np.ndarray
    whitening: np.ndarray
    limit: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, groups: np.ndarray) -> Self:
        fold = by_appearance(groups) % FOLDS
        apart = [cls._around(features[fold != each]).distance(features[fold == each]) for each in np.unique(fold)]
        return replace(cls._around(features), limit=fit_limit(np.concatenate(apart)))

    @classmethod
    def _around(cls, features: np.ndarray) -> Self:
        centre, spread = features.mean(0, dtype=float), features.std(0, dtype=float) + 1e-6
        whitening = fit_whitening((features - centre) / spread) / spread[:, None]
        return cls(centre.astype(np.float32), whitening.astype(np.float32), np.asarray(np.inf))

    def distance(self, features: np.ndarray) -> np.ndarray:
        return mahalanobis(features - self.centre, self.whitening)

    def unfamiliar(self, features: np.ndarray) -> np.ndarray:
        return self.distance(features) > self.limit

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"familiarity.{name}": array for name, array in vars(self).items()}

    @staticmethod
    def shapes(features: int) -> dict[str, tuple[int, ...]]:
        return {"familiarity.centre": (features,), "familiarity.whitening": (features,) * 2, "familiarity.limit": ()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(*(arrays[name] for name in cls.shapes(0)))
