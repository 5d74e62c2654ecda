"""The statistics of arms that the tables, the plots and the summary share."""

import numpy as np

from signsmith.evals.arms import Description
from signsmith.evals.formats import Number, Style
from signsmith.evals.results import Results
from signsmith.metrics import scores
from signsmith.metrics.bootstrap import interval


def estimate(draws: np.ndarray, style: Style = "percent") -> Number:
    return Number(float(draws[0]), style, interval(draws) if len(draws) > 1 and not np.isnan(draws[0]) else None)


def pooled_predictions(results: Results, arm: Description) -> tuple[np.ndarray, np.ndarray]:
    """Labels, and probabilities shaped (seeds, images, classes), over all the folds."""
    labels = np.concatenate([results.cohort.labels[fold.test] for fold in results.folds])
    return labels, np.concatenate(results.arrays(arm, "probabilities"), 1)


def pooled_ece(results: Results, arm: Description) -> float:
    labels, by_seed = pooled_predictions(results, arm)
    return float(np.mean([scores.calibration_error(labels, each, np.ones(len(labels))) for each in by_seed]))


def paired_difference(results: Results, first: Description, second: Description, fraction: float = 1) -> np.ndarray:
    """An arm and the one that it departs from are compared on the seeds that both have."""
    related = first.reference == second.name
    seeds = sorted(set(results.seeds(first)) & set(results.seeds(second))) if related else []
    own, other = (results.accuracy(arm, fraction=fraction, seeds=seeds) for arm in (first, second))
    return own - other


def efficiency_curves(results: Results) -> list[tuple[Description, dict[float, Number]]]:
    curves = []
    for arm in results.scored("signs", "baselines"):
        if len(fractions := [each for each in results.fractions([arm]) if results.seeds(arm, each)]) > 1:
            curves.append((arm, {each: estimate(results.accuracy(arm, fraction=each)) for each in fractions}))
    return curves


def permutation_scores(results: Results, arm: Description, prior: str) -> np.ndarray:
    """Held-out balanced accuracy with the true development labels, and then with each permutation of them."""
    classes, by_fold = len(results.cohort.classes), []
    for fold, calls in zip(results.folds, results.arrays(arm, prior), strict=True):
        labels = results.cohort.labels[fold.test]
        counts = np.array([scores.confusion(labels, each, classes) for each in calls[0]])
        by_fold.append(scores.balanced_accuracy(counts))
    return np.mean(by_fold, 0)
