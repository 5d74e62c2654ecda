"""The paper's Algorithm 3: whole ViTs, each the best of a grid of hyperparameters under k-fold validation."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from signsmith.classifiers.stacknet.settings import StackSettings, Unfreezing
from signsmith.metrics import scores
from signsmith.networks.weights import Weights
from signsmith.programs.genome import Genome
from signsmith.sandbox.tasks import Outcome, Shared, Task, TaskFault, TaskRunner, checkpointed, required
from signsmith.storage import Record

FORMAT_VERSION = 1
TASK = "signsmith.classifiers.stacknet.finetuning:fine_tune"


class Point(Record):
    folds: int
    unfreezing: Unfreezing
    learning_rate: float
    momentum: float
    batch_size: int


class GridChoice(Point):
    f1: float  # the mean over folds; it was chosen on, so it is optimistic


@dataclass(frozen=True)
class Tuned:
    weights: Weights  # of the best fold of the best point
    out_of_fold: np.ndarray  # logits for every image, each from the network that was not trained on its fold
    choice: GridChoice


def points(settings: StackSettings) -> list[Point]:
    values = settings.folds, settings.unfreezing, settings.learning_rates, settings.momentums, settings.batch_sizes
    return [
        Point.model_validate(dict(zip(Point.model_fields, each, strict=True))) for each in itertools.product(*values)
    ]


def balanced_set(is_member: np.ndarray, among: np.ndarray, seed: int) -> np.ndarray:
    """As many of the positions `among` inside the class as outside it: all of the smaller side, and a sample."""
    random, sides = np.random.default_rng(seed), (among[is_member[among]], among[~is_member[among]])
    return np.sort(np.concatenate([random.permutation(side)[: min(map(len, sides))] for side in sides]))


@dataclass(frozen=True)
class Grid:
    """Over one development set. With a `folder`, finished trainings outlive the process."""

    trainers: TaskRunner
    genome: Genome
    base: Shared  # the weights that every network starts from
    pixels: Shared  # {"pixels": one row a development image}
    labels: np.ndarray
    deal: Callable[[int], np.ndarray]  # a fold for each image, given their number
    settings: StackSettings
    seed: int
    folder: Path | None
    check_stop: Callable[[], None]

    def one_vs_all(self, label: int) -> Tuned:
        is_member = self.labels == label
        return self._best(is_member.astype(int), 1, lambda among: balanced_set(is_member, among, self.seed), 1)

    def multi_class(self) -> Tuned:
        """The baseline. It trains on as many images in all as the one-vs-all networks do together."""
        counts = np.bincount(self.labels)
        passes = 2 * np.minimum(counts, counts.sum() - counts).sum() / counts.sum()
        return self._best(self.labels, len(counts), np.asarray, passes)

    def _best(
        self, targets: np.ndarray, outputs: int, sample: Callable[[np.ndarray], np.ndarray], passes: float
    ) -> Tuned:
        common = {"genome": self.genome.model_dump(mode="json"), "outputs": outputs, "seed": self.seed}
        common["epochs"] = max(1, round(self.settings.epochs * passes))

        def train(point: Point, held: np.ndarray, for_weights: bool = False) -> Outcome:
            fit = sample(np.flatnonzero(~held))
            arrays = {"fit": fit, "targets": targets[fit]} | ({} if for_weights else {"check": np.flatnonzero(held)})
            return self._outcome(common | point.model_dump(exclude={"folds"}), arrays)

        def validate(point: Point) -> tuple[float, Point, np.ndarray, np.ndarray]:
            dealt, logits, f1 = self.deal(point.folds), np.zeros((len(targets), outputs)), []
            folds = [dealt == fold for fold in np.unique(dealt)]
            for held, outcome in zip(folds, self.trainers.each(partial(train, point), folds), strict=True):
                logits[held] = np.nan_to_num(outcome.arrays["logits"], posinf=0, neginf=0)
                scored = sample(np.flatnonzero(held))
                f1.append(_f1(targets[scored], logits[scored]))
            mean = float(np.nan_to_num(scores.mean_of_known(np.array(f1))))
            return mean, point, logits, folds[np.nan_to_num(f1, nan=-1).argmax()]

        f1, point, logits, held = max(map(validate, points(self.settings)), key=lambda validated: validated[0])
        # Training is repeatable, so the one network that is wanted is trained again, and no other is ever kept.
        return Tuned(train(point, held, for_weights=True).arrays, logits, GridChoice(**dict(point), f1=round(f1, 4)))

    def _outcome(self, settings: dict[str, Any], arrays: Weights) -> Outcome:
        def run() -> Outcome | TaskFault:
            self.check_stop()
            return self.trainers.run(Task(TASK, settings, arrays, [self.base, self.pixels]))

        inputs = [FORMAT_VERSION, self.base.key, self.pixels.key, Shared(arrays).key, settings]
        return required(checkpointed(self.folder, inputs, run), "Fine-tuning a ViT")


def _f1(targets: np.ndarray, logits: np.ndarray) -> float:
    """The class's own for one output, and the mean over classes for several. NaN for a fold that lacks the class."""
    if logits.shape[1] > 1:
        return float(scores.macro_f1(scores.confusion(targets, logits.argmax(1), logits.shape[1])))
    (_, false_alarms), (misses, hits) = scores.confusion(targets, (logits[:, 0] > 0).astype(int), 2)
    return 2 * hits / (2 * hits + misses + false_alarms) if hits + misses else np.nan
