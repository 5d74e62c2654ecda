"""Whether a network's view of an image is like its views of the development data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from signsmith.classifiers.training import COVARIANCE_SHRINKAGE, IN_DISTRIBUTION_SHARE

FOLDS = 5


@dataclass(frozen=True)
class OodDetector:
    """A Mahalanobis distance. It keeps a mean and a covariance, and no image's own features."""

    centre: np.ndarray
    whitening: np.ndarray
    limit: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, groups: np.ndarray) -> Self:
        """The limit comes from patients who were left out, since those who were fitted lie closer than new ones."""
        _, first, patient = np.unique(groups, return_index=True, return_inverse=True)
        fold = np.argsort(np.argsort(first))[patient] % FOLDS
        apart = [cls._around(features[fold != each]).distance(features[fold == each]) for each in np.unique(fold)]
        return replace(
            cls._around(features), limit=np.asarray(np.quantile(np.concatenate(apart), IN_DISTRIBUTION_SHARE))
        )

    @classmethod
    def _around(cls, features: np.ndarray) -> Self:
        centre, spread = features.mean(0, dtype=float), features.std(0, dtype=float) + 1e-6
        z = (features - centre) / spread
        covariance = (1 - COVARIANCE_SHRINKAGE) * z.T @ z / len(z) + COVARIANCE_SHRINKAGE * np.eye(len(centre))
        whitening = np.linalg.cholesky(np.linalg.inv(covariance)) / spread[:, None]
        return cls(centre.astype(np.float32), whitening.astype(np.float32), np.asarray(np.inf))

    def distance(self, features: np.ndarray) -> np.ndarray:
        return np.sqrt((((features - self.centre) @ self.whitening) ** 2).mean(1))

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
