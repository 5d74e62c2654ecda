"""From sign values to probabilities: a forest averaged with a linear model, held as plain arrays."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from signsmith.classifiers import ood
from signsmith.classifiers.decision_rule import softmax
from signsmith.classifiers.linear import linear_logits
from signsmith.classifiers.trees import Trees

LARGEST_Z = 2.5  # so that one wild value cannot decide a call
FOREST_SHARE = 0.25  # on a few hundred images the linear model is the better of the two


def blend(forest: np.ndarray, linear: np.ndarray) -> np.ndarray:
    return FOREST_SHARE * forest + (1 - FOREST_SHARE) * linear


@dataclass(frozen=True)
class Learner:
    centre: np.ndarray  # each sign's median, which also stands in for a value that could not be measured
    spread: np.ndarray
    trees: Trees
    coefficients: np.ndarray  # (signs + 1, classes); no rows where the forest works alone
    calibration: np.ndarray  # a slope, and an offset for each class
    thresholds: np.ndarray  # each class's share of the development data; the call is the class furthest above its own
    whitening: np.ndarray  # (signs, signs), for the distance from the development data
    novelty_limit: np.ndarray  # the largest `ood_distance` that is in distribution; the name is a stored key

    def filled(self, x: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(x), self.centre, x).astype(np.float32)

    def standardised(self, x: np.ndarray, limit: float = LARGEST_Z) -> np.ndarray:
        return ((self.filled(x) - self.centre.astype(float)) / self.spread).clip(-limit, limit)

    def logits(self, x: np.ndarray) -> np.ndarray:
        """Before calibration."""
        votes = self.trees.probabilities(self.filled(x))
        if len(self.coefficients):
            votes = blend(votes, softmax(linear_logits(self.coefficients, self.standardised(x))))
        return np.log(votes + 1e-4)

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        """For a population with the development data's mix of classes."""
        return softmax(self.calibration[0] * self.logits(x) + self.calibration[1:] + np.log(self.thresholds))

    def ood_distance(self, x: np.ndarray) -> np.ndarray:
        """A Mahalanobis distance in which a value that could not be measured counts as far out."""
        z = np.where(np.isnan(x), ood.LARGEST_Z, self.standardised(x, ood.LARGEST_Z))
        return ood.mahalanobis(z, self.whitening)

    def contributions(self, row: np.ndarray) -> np.ndarray:
        """Roughly what each sign adds to each class's probability for one image: (signs, classes)."""
        forest = self.trees.contributions(self.filled(row))
        if not len(self.coefficients):
            return forest
        pushes = self.standardised(row)[:, None] * self.coefficients[:-1]
        halfway = softmax(self.coefficients[-1] + pushes.sum(0) / 2)
        return blend(forest, halfway * (pushes - pushes @ halfway[:, None]))

    def arrays(self) -> dict[str, np.ndarray]:
        own = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "trees"}
        return own | {f"trees.{name}": array for name, array in vars(self.trees).items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], signs: int, classes: int) -> Self:
        """Raises ValueError or KeyError unless the arrays make a whole learner for these signs and classes."""
        trees = Trees(**{each.name: arrays[f"trees.{each.name}"] for each in fields(Trees)})
        learner = cls(trees=trees, **{each.name: arrays[each.name] for each in fields(cls) if each.name != "trees"})
        nodes, linear_rows = trees.feature.size, signs + 1 if learner.coefficients.size else 0
        shapes = {
            "centre": (signs,),
            "spread": (signs,),
            "coefficients": (linear_rows, classes),
            "calibration": (classes + 1,),
            "thresholds": (classes,),
            "whitening": (signs, signs),
            "novelty_limit": (),
            "trees.roots": (max(trees.roots.size, 1),),
            "trees.feature": (nodes,),
            "trees.threshold": (nodes,),
            "trees.cover": (nodes,),
            "trees.children": (nodes, 2),
            "trees.value": (nodes, classes),
        }
        for name, array in learner.arrays().items():
            if array.shape != shapes[name] or array.dtype.kind not in "if" or not np.isfinite(array).all():
                raise ValueError(f"the array {name} has the wrong shape or values")
        for indexes, size in ((trees.roots, nodes), (trees.children, nodes), (trees.feature, signs)):
            if indexes.dtype.kind != "i" or not 0 <= indexes.min() <= indexes.max() < size:
                raise ValueError("a tree points outside the forest")
        if min(learner.spread.min(), learner.thresholds.min()) <= 0 or trees.value.min() < 0:
            raise ValueError("a scale or a share is negative")
        return learner
