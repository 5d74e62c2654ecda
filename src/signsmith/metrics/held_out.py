"""Held-out predictions, and their scores with patient-level bootstrap intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from signsmith.metrics import scores
from signsmith.storage import Record

RESAMPLES = 2000
CELLS_AT_ONCE = 2_000_000  # resamples × images held in memory


@dataclass(frozen=True)
class FoldPredictions:
    """The predictions for one held-out site or fold."""

    name: str
    labels: np.ndarray
    groups: np.ndarray
    probabilities: np.ndarray
    calls: np.ndarray


class Interval(Record):
    value: float
    low: float  # a 95% interval
    high: float


class PartScores(Record):
    name: str
    images: int
    metrics: dict[str, Interval]
    confusion: list[list[int]]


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


def patient_resamples(groups: np.ndarray, resamples: int, seed: Sequence[int]) -> Iterator[np.ndarray]:
    """Blocks of image weights, one row a resample. The same groups and seed give the same rows, which pairs methods."""
    random = np.random.default_rng(seed)
    _, first, patient = np.unique(groups, return_index=True, return_inverse=True)
    patient = np.argsort(np.argsort(first))[patient]  # by order of appearance, so that numbering does not matter
    block = max(1, CELLS_AT_ONCE // len(groups))
    for start in range(0, resamples, block):
        draws = random.multinomial(len(first), np.full(len(first), 1 / len(first)), min(block, resamples - start))
        yield draws[:, patient].astype(float)


def resampled_metrics(parts: Sequence[FoldPredictions], positive: int | None, resamples: int) -> dict[str, np.ndarray]:
    """Each metric shaped (parts, 1 + resamples): as observed, then on patients resampled within each part."""
    by_part = []
    for number, part in enumerate(parts):
        blocks = [metrics(part, positive, np.ones((1, len(part.labels))))]
        blocks += [metrics(part, positive, block) for block in patient_resamples(part.groups, resamples, (0, number))]
        by_part.append({name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]})
    return {name: np.stack([each[name] for each in by_part]) for name in by_part[0]}


def estimates(draws: dict[str, np.ndarray]) -> dict[str, Interval]:
    """From each metric's observed value followed by its resampled ones. An undefined metric is left out."""
    found = {}
    for name, values in draws.items():
        if not np.isnan(values[0]):
            low, high = np.nanpercentile(values[1:], (2.5, 97.5)).round(4)
            found[name] = Interval(value=round(values[0], 4), low=low, high=high)
    return found


def score(parts: Sequence[FoldPredictions], positive: int | None, resamples: int = RESAMPLES) -> Scores:
    draws = resampled_metrics(parts, positive, resamples)
    labels = np.concatenate([part.labels for part in parts])
    pooled = labels, np.concatenate([part.probabilities for part in parts]), np.ones(len(labels))
    bins = zip(*scores.calibration_bins(*pooled), strict=True)
    return Scores(
        parts=[
            PartScores(
                name=part.name,
                images=len(part.labels),
                metrics=estimates({name: values[number] for name, values in draws.items()}),
                confusion=scores.confusion(part.labels, part.calls, part.probabilities.shape[1]).tolist(),
            )
            for number, part in enumerate(parts)
        ],
        overall=estimates({name: scores.mean_of_known(values, 0) for name, values in draws.items()}),
        pooled_ece=round(float(scores.calibration_error(*pooled)), 4),
        calibration=[(int(n), round(stated / n, 3), round(observed / n, 3)) for n, stated, observed in bins if n],
    )
