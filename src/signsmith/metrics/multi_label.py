"""Scores of classes or concepts alike, as booleans shaped (images, targets), with bootstrap intervals."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from signsmith.cohort.small_counts import shown
from signsmith.metrics import scores
from signsmith.metrics.bootstrap import Interval, bootstrap, estimates, mean_over_parts, patient_weights
from signsmith.metrics.held_out import FoldPredictions, FoldScores
from signsmith.storage import Record


class TargetScore(Record):
    """Over all the held-out images together."""

    name: str
    found: int | None  # None where withheld
    missed: int | None
    wrongly_found: int
    f1: float | None


class TargetScores(Record):
    overall: dict[str, Interval]  # the unweighted mean of the folds: macro_f1, auroc and mean_recall
    folds: list[FoldScores]
    targets: list[TargetScore]


def tallies(present: np.ndarray, calls: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Found, missed and wrongly found, shaped (3, ..., targets). `weights` has a row for each resample."""
    weights = np.ones(len(present)) if weights is None else weights
    return np.stack([weights @ cell for cell in (present & calls, present & ~calls, ~present & calls)])


def f1(present: np.ndarray, calls: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """By target; NaN for one that is neither present nor called."""
    found, missed, wrong = tallies(present, calls, weights)
    return scores.ratio(2 * found, 2 * found + missed + wrong)


def macro_f1(present: np.ndarray, calls: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return scores.mean_of_known(f1(present, calls, weights))


def metrics(part: FoldPredictions, weights: np.ndarray) -> dict[str, np.ndarray]:
    found, missed, _ = tallies(part.labels, part.calls, weights)
    areas = [scores.auroc(*pair, weights) for pair in zip(part.labels.T, part.probabilities.T, strict=True)]
    return {
        "macro_f1": macro_f1(part.labels, part.calls, weights),
        "auroc": scores.mean_of_known(np.stack(areas, -1)),
        "mean_recall": scores.mean_of_known(scores.ratio(found, found + missed)),
    }


def resampled(part: FoldPredictions, number: int) -> dict[str, np.ndarray]:
    return bootstrap(partial(metrics, part), patient_weights(part.groups, number))


def score_targets(parts: Sequence[FoldPredictions], names: Sequence[str], scarce: np.ndarray) -> TargetScores:
    """Each part's labels, probabilities and calls are shaped (images, targets). `scarce` ones get no counts."""
    draws = [resampled(part, number) for number, part in enumerate(parts)]
    pooled = np.vstack([part.labels for part in parts]), np.vstack([part.calls for part in parts])
    *present, wrongly = tallies(*pooled)
    counts = *(shown(each, scarce, any(scarce)) for each in present), wrongly
    targets = [
        TargetScore(name=name, found=found, missed=missed, wrongly_found=wrong, f1=round(own, 4) if own >= 0 else None)
        for name, found, missed, wrong, own in zip(names, *counts, f1(*pooled), strict=True)
    ]
    folds = [
        FoldScores(name=part.name, images=len(part.groups), metrics=estimates(each))
        for part, each in zip(parts, draws, strict=True)
    ]
    return TargetScores(overall=estimates(mean_over_parts(draws)), folds=folds, targets=targets)
