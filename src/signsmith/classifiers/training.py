"""Fits and validates learners on development data."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from signsmith.classifiers import ood
from signsmith.classifiers.learner import Learner, blend
from signsmith.classifiers.linear import fit_calibration, fit_linear, no_calibration
from signsmith.classifiers.recipe import Recipe
from signsmith.classifiers.trees import fit_forest
from signsmith.metrics import scores

Split = tuple[np.ndarray, np.ndarray]

EXPLAINED_IMAGES = 120  # SHAP's cost grows with them, and a mean over more tells an author nothing new


@dataclass(frozen=True)
class Table:
    """Development data, one row an image."""

    x: np.ndarray
    labels: np.ndarray
    sites: np.ndarray
    directions: np.ndarray  # (signs, classes), as `fit_linear` takes them
    splits: Sequence[Split]  # positions in this table

    @property
    def classes(self) -> int:
        return self.directions.shape[1]

    def columns(self, chosen: Sequence[int]) -> "Table":
        return replace(self, x=self.x[:, chosen], directions=self.directions[list(chosen)])


@dataclass(frozen=True)
class Validation:
    """Out-of-fold results, one row a validated image."""

    rows: np.ndarray
    logits: np.ndarray
    ood_distances: np.ndarray
    importance: np.ndarray  # each sign's share of the mean |SHAP|
    by_site: np.ndarray  # a confusion matrix for each

    @property
    def confusion(self) -> np.ndarray:
        return self.by_site.sum(0).astype(int)

    @property
    def balanced_accuracy(self) -> float:
        """The mean over sites."""
        return float(scores.mean_of_known(scores.recalls(self.by_site), 0)[self.confusion.any(1)].mean())


def import_libraries() -> None:
    """In one order, since threads that each import a part of these as they need it can deadlock."""
    for name in ("scipy.stats", "scipy.optimize", "sklearn.tree", "shap"):
        importlib.import_module(name)


def validate(table: Table, recipe: Recipe, seed: int) -> Validation:
    logits, distances, importance = [], [], []
    for fit, held in table.splits:
        learner = _fit(table, fit, recipe, recipe.search_trees, seed)
        logits.append(learner.logits(table.x[held]))
        distances.append(learner.ood_distance(table.x[held]))
        sample = np.random.default_rng(seed).permutation(held)[: EXPLAINED_IMAGES // len(table.splits)]
        importance.append(_importance(learner, table.x[sample]))
    rows, all_logits = np.concatenate([held for _, held in table.splits]), np.concatenate(logits)
    labels, calls, sites = table.labels[rows], all_logits.argmax(1), table.sites[rows]
    return Validation(
        rows=rows,
        logits=all_logits,
        ood_distances=np.concatenate(distances),
        importance=np.mean(importance, 0),
        by_site=scores.confusion_by_site(labels, calls, table.classes, sites),
    )


def fit_final(table: Table, validation: Validation, recipe: Recipe, seed: int) -> Learner:
    """Refit on all the development data. Calibration and the limit of distance come from the out-of-fold results."""
    learner = _fit(table, np.arange(len(table.x)), recipe, recipe.trees, seed)
    learner = replace(learner, novelty_limit=np.asarray(ood.fit_limit(validation.ood_distances) + 1e-6))
    if not recipe.calibration:
        return learner
    calibration = fit_calibration(validation.logits, table.labels[validation.rows])
    return replace(learner, calibration=calibration, thresholds=np.bincount(table.labels) / len(table.labels))


def typical_and_spread(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and a spread that neither outliers nor a majority of zeros upsets."""
    known = np.where(np.isnan(x).all(0), 0, x).astype(float)
    quantile = np.nanquantile if np.isnan(known).any() else np.quantile
    low, centre, high = quantile(known, (0.05, 0.5, 0.95), axis=0)
    spread = np.where(high > low, (high - low) / 3.3, np.nanstd(known, 0))
    return centre, np.where(spread > 0, spread, 1)


def _fit(table: Table, rows: np.ndarray, recipe: Recipe, trees: int, seed: int) -> Learner:
    x, labels, classes = table.x[rows], table.labels[rows], table.classes
    centre, spread = typical_and_spread(x)
    forest = fit_forest(np.where(np.isnan(x), centre, x).astype(np.float32), labels, trees, seed)
    learner = Learner(
        centre=centre,
        spread=spread,
        trees=forest,
        coefficients=np.zeros((0, classes)),
        calibration=no_calibration(classes),
        thresholds=np.full(classes, 1 / classes),
        whitening=np.eye(len(centre)),
        novelty_limit=np.asarray(np.inf),
    )
    learner = replace(learner, whitening=ood.fit_whitening(learner.standardised(x, ood.LARGEST_Z)))
    if recipe.linear:
        coefficients = fit_linear(learner.standardised(x), labels, table.directions * recipe.prior)
        learner = replace(learner, coefficients=coefficients)
    return learner


def _importance(learner: Learner, x: np.ndarray) -> np.ndarray:
    """The paper's equation 12. The two learners' values have different units, so their shares are blended."""
    forest = np.abs(learner.trees.shap_values(learner.filled(x))).mean((0, 2))
    forest /= forest.sum() or 1
    if not len(learner.coefficients):
        return forest
    z, slopes = learner.standardised(x), learner.coefficients[:-1]
    linear = np.abs(z - z.mean(0)).mean(0) * np.abs(slopes - slopes.mean(1, keepdims=True)).mean(1)
    return blend(forest, linear / (linear.sum() or 1))
