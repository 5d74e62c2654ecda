"""What all the searches of a run train from: the trunk, and each image's pixels or cached tokens."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.concepts import Targets
from signsmith.networks.preprocessing import prepare
from signsmith.networks.token_cache import cache_tokens, tokens_name
from signsmith.networks.weights import Weights
from signsmith.programs.genome import Genome
from signsmith.programs.genome_space import Space
from signsmith.progress import Progress, silent
from signsmith.sandbox.tasks import Outcome, Shared, Task, TaskFault, TaskRunner, checkpointed, required

FORMAT_VERSION = 1
TASKS = "signsmith.classifiers.evolution.training"
Side = tuple[np.ndarray, np.ndarray]  # the rows to fit and the rows to check


class TrainingData:
    """Thread-safe. With a `folder`, every finished task outlives the process.

    `limits` names the tasks' budgets. A task that exhausted them is not tried again until they change.
    """

    def __init__(
        self,
        trainers: TaskRunner,
        cohort: Cohort,
        targets: Targets,
        space: Space,
        trunk: Weights,
        folder: Path | None = None,
        limits: str = "",
        progress: Progress = silent,
    ) -> None:
        self.trainers, self.cohort, self.targets, self.trunk = trainers, cohort, targets, trunk
        self._folder, self._limits, self._shared_trunk = folder, limits, Shared(trunk)
        # In the order of the pixels' hashes, so that nothing depends on the order of the table.
        order = np.argsort(cohort.digests, kind="stable").tolist()
        self._place = np.argsort(order)
        if 0 in space.frozen:
            inputs = {"pixels": prepare((cohort.pixels[row] for row in order), space.image_size)}
        else:
            taps = [
                space.genome({"layers": (), "frozen": depth, "grid": grid})
                for depth in space.frozen
                for grid in space.grid
            ]
            inputs = cache_tokens(trainers, taps, trunk, cohort.pixels, order, folder, progress)
        self._inputs = {name: Shared({"inputs": array}) for name, array in inputs.items()}

    def fit(self, genome: Genome, epochs: int, sides: Sequence[Side], seed: int) -> Outcome | TaskFault:
        """Train on each side's first rows, for logits on its second."""
        task = self._fitting(genome, epochs, sides, seed, weights=False)
        inputs = [FORMAT_VERSION, task.settings, [each.key for each in (*task.shared, Shared(task.arrays))]]
        return checkpointed(self._folder, inputs, lambda: self.trainers.run(task), self._limits)

    def refit(self, genome: Genome, epochs: int, rows: np.ndarray, seed: int) -> Outcome:
        """The weights above the frozen layers, and the `features` of `rows`."""
        task = self._fitting(genome, epochs, [(rows, rows[:0])], seed, weights=True)
        return required(self.trainers.run(task), "Training the best genome")

    def logits(self, genome: Genome, weights: Weights, rows: np.ndarray) -> np.ndarray:
        arrays, settings = weights | {"rows": self._place[rows]}, {"genome": genome.model_dump(mode="json")}
        task = Task(f"{TASKS}:logits", settings, arrays, [self._inputs_of(genome)])
        return required(self.trainers.run(task), "Predicting").arrays["logits"]

    def _fitting(self, genome: Genome, epochs: int, sides: Sequence[Side], seed: int, weights: bool) -> Task:
        arrays: dict[str, np.ndarray] = {}
        for fold, (fit, check) in enumerate(sides):
            arrays |= {f"fit.{fold}": self._place[fit], f"check.{fold}": self._place[check]}
            arrays[f"targets.{fold}"] = self.targets.present[fit]
        settings = {"genome": genome.model_dump(mode="json"), "epochs": epochs, "seed": seed}
        settings |= {"folds": len(sides), "weights": weights}
        return Task(f"{TASKS}:fit", settings, arrays, [self._shared_trunk, self._inputs_of(genome)])

    def _inputs_of(self, genome: Genome) -> Shared:
        return self._inputs[tokens_name(genome) if genome.frozen else "pixels"]
