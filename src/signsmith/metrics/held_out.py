"""Held-out predictions, and their scores with patient-level bootstrap intervals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.small_counts import has_small_counts, scarce_classes, shown
from signsmith.cohort.splits import Fold
from signsmith.metrics import scores
from signsmith.metrics.bootstrap import RESAMPLES, Interval, bootstrap, estimates, mean_over_parts, patient_weights
from signsmith.storage import Record


@dataclass(frozen=True)
class FoldPredictions:
    """The predictions for one held-out site or fold."""

    name: str
    labels: np.ndarray
    groups: np.ndarray
    probabilities: np.ndarray
    calls: np.ndarray
    problems: dict[int, str] = field(default_factory=dict)  # by row, why it had no result and counts as wrong


class FoldScores(Record):
    name: str
    images: int
    metrics: dict[str, Interval]


class PartScores(FoldScores):
    confusion: list[list[int] | None]  # a row for each true class; None where withheld


class Scores(Record):
    parts: list[PartScores]
    overall: dict[str, Interval]  # the unweighted mean of the parts
    pooled_ece: float  # over all images together: ten bins are too many for one small part
    calibration: list[tuple[int, float, float]]  # images, mean probability and observed share, by bin


def metrics(part: FoldPredictions, positive: int | None, weights: np.ndarray) -> dict[str, np.ndarray]:
    """With no positive class, sensitivity and specificity are means over the classes."""
    counts = scores.confusion(part.labels, part.calls, part.probabilities.shape[1], weights)
    chosen = slice(None) if positive is None else slice(positive, positive + 1)
    return {
        "balanced_accuracy": scores.balanced_accuracy(counts),
        "macro_f1": scores.macro_f1(counts),
        "auroc": scores.macro_auroc(part.labels, part.probabilities, weights),
        "sensitivity": scores.mean_of_known(scores.recalls(counts)[..., chosen]),
        "specificity": scores.mean_of_known(scores.specificities(counts)[..., chosen]),
        "brier": scores.brier(part.labels, part.probabilities, weights),
        "ece": scores.calibration_error(part.labels, part.probabilities, weights),
    }


def resampled(part: FoldPredictions, number: int, positive: int | None, resamples: int) -> dict[str, np.ndarray]:
    return bootstrap(partial(metrics, part, positive), patient_weights(part.groups, number, resamples))


def score(parts: Sequence[FoldPredictions], positive: int | None, resamples: int = RESAMPLES) -> Scores:
    draws = [resampled(part, number, positive, resamples) for number, part in enumerate(parts)]
    labels = np.concatenate([part.labels for part in parts])
    pooled = labels, np.concatenate([part.probabilities for part in parts]), np.ones(len(labels))
    bins = zip(*scores.calibration_bins(*pooled), strict=True)
    return Scores(
        parts=[
            PartScores(
                name=part.name,
                images=len(part.labels),
                metrics=estimates(each),
                confusion=scores.confusion(part.labels, part.calls, part.probabilities.shape[1]).tolist(),
            )
            for part, each in zip(parts, draws, strict=True)
        ],
        overall=estimates(mean_over_parts(draws)),
        pooled_ece=round(float(scores.calibration_error(*pooled)), 4),
        calibration=[(int(n), round(stated / n, 3), round(observed / n, 3)) for n, stated, observed in bins if n],
    )


def without_small_counts(exact: Scores, cohort: Cohort, folds: Iterable[Fold]) -> Scores:
    """For a ledger. A fold that was not drawn by site stands for nobody in particular, so the whole cohort counts."""
    parts, is_rounded = [], has_small_counts(cohort)
    for part, fold in zip(exact.parts, folds, strict=True):
        scarce = scarce_classes(cohort, cohort.sites[fold.test] if fold.held_out else None)
        parts.append(part.model_copy(update={"confusion": shown(np.array(part.confusion), scarce, is_rounded)}))
    return exact.model_copy(update={"parts": parts})
