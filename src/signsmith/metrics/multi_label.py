"""Held-out scores of classes or concepts, with patient-level bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from signsmith.classifiers.evolution import fitness
from signsmith.metrics import scores
from signsmith.metrics.held_out import RESAMPLES, Interval, estimates, patient_resamples
from signsmith.storage import Record


@dataclass(frozen=True)
class Called:
    """One held-out fold. All but `groups` are shaped (images, targets)."""

    name: str
    groups: np.ndarray
    present: np.ndarray
    probabilities: np.ndarray
    calls: np.ndarray


class FoldScores(Record):
    name: str
    images: int
    metrics: dict[str, Interval]


class TargetScore(Record):
    """Over all the held-out images together."""

    name: str
    found: int
    missed: int
    wrongly_found: int
    f1: float | None


class TargetScores(Record):
    overall: dict[str, Interval]  # the unweighted mean of the folds: macro_f1, auroc and mean_recall
    folds: list[FoldScores]
    targets: list[TargetScore]


def resampled(part: Called, number: int) -> dict[str, np.ndarray]:
    """Each metric as observed, then on resampled patients. Equal groups and `number` give equal resamples."""

    def metrics(weights: np.ndarray) -> dict[str, np.ndarray]:
        found, missed, _ = fitness.tallies(part.present, part.calls, weights)
        areas = [scores.auroc(*pair, weights) for pair in zip(part.present.T, part.probabilities.T, strict=True)]
        with np.errstate(invalid="ignore"):
            return {
                "macro_f1": fitness.macro_f1(part.present, part.calls, weights),
                "auroc": scores.mean_of_known(np.stack(areas, -1)),
                "mean_recall": scores.mean_of_known(found / (found + missed)),
            }

    blocks = [
        metrics(each)
        for each in (np.ones((1, len(part.groups))), *patient_resamples(part.groups, RESAMPLES, (0, number)))
    ]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def score_targets(parts: Sequence[Called], names: Sequence[str]) -> TargetScores:
    draws = [resampled(part, number) for number, part in enumerate(parts)]
    pooled = np.vstack([part.present for part in parts]), np.vstack([part.calls for part in parts])
    rows = zip(names, *fitness.tallies(*pooled), fitness.f1(*pooled), strict=True)
    return TargetScores(
        overall=estimates(
            {name: scores.mean_of_known(np.stack([each[name] for each in draws]), 0) for name in draws[0]}
        ),
        folds=[
            FoldScores(name=part.name, images=len(part.groups), metrics=estimates(each))
            for part, each in zip(parts, draws, strict=True)
        ],
        targets=[
            TargetScore(
                name=name, found=found, missed=missed, wrongly_found=wrong, f1=None if np.isnan(f1) else round(f1, 4)
            )
            for name, found, missed, wrong, f1 in rows
        ],
    )
