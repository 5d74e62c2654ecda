"""The scores of the paper's Tables 2 and 3, and the paired difference between two classifiers."""

from collections.abc import Mapping, Sequence

import numpy as np

from signsmith.metrics import scores
from signsmith.metrics.bootstrap import RESAMPLES, Interval, estimates, mean_over_parts
from signsmith.metrics.held_out import FoldPredictions, resampled
from signsmith.storage import Record

MEASURES = ("balanced_accuracy", "macro_f1")


class Metrics(Record):
    accuracy: float
    precision: float
    recall: float
    f1: float
    mcc: float


class Comparison(Record):
    """One classifier on the held-out images."""

    # Means over sites or folds, as the headline is, and the whole stack's lead in each.
    scores: dict[str, Interval]
    stack_leads_by: dict[str, Interval]
    # Over all the images together. Overall precision, recall and F1 are means over the classes that occur.
    overall: Metrics
    by_class: list[Metrics | None]


def class_metrics(counts: np.ndarray) -> tuple[Metrics, list[Metrics | None]]:
    """Overall, and each class against the rest, from a confusion matrix. A class never called has precision 0."""
    total, by_class = counts.sum(), []
    for hits, true, called in zip(np.diag(counts), counts.sum(1), counts.sum(0), strict=True):
        rest = total - true - called + hits
        mcc = _mcc(np.array([[hits, true - hits], [called - hits, rest]]))
        own = (hits + rest) / total, hits / (called or 1), hits / (true or 1), 2 * hits / (true + called or 1), mcc
        by_class.append(own if true else None)
    means = np.mean([each for each in by_class if each], 0)
    overall = _metrics((np.trace(counts) / total, *means[1:4], _mcc(counts)))
    return overall, [_metrics(each) if each else None for each in by_class]


def compare(parts: Mapping[str, Sequence[FoldPredictions]], stack: str) -> dict[str, Comparison]:
    """From each classifier's predictions for the same images. `stack` names the one that leads or trails."""
    draws, comparisons = {name: _draws(own) for name, own in parts.items()}, {}
    for name, own in parts.items():
        counts = [scores.confusion(part.labels, part.calls, part.probabilities.shape[1]) for part in own]
        overall, by_class = class_metrics(np.sum(counts, 0))
        comparisons[name] = Comparison(
            scores=estimates({each: draws[name][each] for each in MEASURES}),
            stack_leads_by=estimates({each: draws[stack][each] - draws[name][each] for each in MEASURES}),
            overall=overall,
            by_class=by_class,
        )
    return comparisons


def _draws(parts: Sequence[FoldPredictions]) -> dict[str, np.ndarray]:
    return mean_over_parts([resampled(part, number, None, RESAMPLES) for number, part in enumerate(parts)])


def _mcc(counts: np.ndarray) -> float:
    """Gorodkin's form for any number of classes; 0 where one side is constant."""
    true, called, total = counts.sum(1, dtype=float), counts.sum(0, dtype=float), float(counts.sum())
    spread = ((total**2 - called @ called) * (total**2 - true @ true)) ** 0.5
    return (np.trace(counts) * total - true @ called) / spread if spread else 0.0


def _metrics(values: Sequence[float]) -> Metrics:
    return Metrics(**dict(zip(Metrics.model_fields, np.round(values, 4).tolist(), strict=True)))
