"""What a search asks to have trained, and what it is told."""

from typing import Protocol

from signsmith.boundary.genome_feedback import TrainingStatus
from signsmith.programs.genome import Genome
from signsmith.storage import Record

ID_LENGTH = 12


class GenomeCandidate(Record):
    genome: Genome
    generation: int = 0
    origin: str = "random"  # or probe, author, crossover, mutation
    parents: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return self.genome.digest[:ID_LENGTH]


class GenomeTrial(GenomeCandidate):
    epochs: int
    complete: bool  # more epochs are not to be had
    status: TrainingStatus
    fitness: float  # the mean of the folds' macro-F1; 0 for a genome that failed
    flops: int


class Fitness(Protocol):
    """Algorithm 2."""

    def __call__(self, candidates: list[GenomeCandidate], epochs: int | None = None) -> list[GenomeTrial]:
        """Trained in full, unless given fewer `epochs`. Raises BudgetSpent."""


def has_trained_weights(genome: Genome) -> bool:
    return bool(genome.layers) or not genome.frozen


def trial_flops(genome: Genome, epochs: int, images: int, folds: int) -> int:
    """Of cross-validation above the frozen layers: the network's matrix products, and solving the head."""
    fitted = images * (folds - 1) // folds
    solved, other = sorted((fitted, genome.features))
    again = epochs if genome.trunk else 0  # over a trunk, the head is solved anew after each epoch
    passes = folds + epochs * (3 * (folds - 1) + 1) + again * (folds - 1) if epochs else 1
    return images * passes * genome.trained_flops() + (1 + again) * folds * (2 * solved**2 * other + solved**3 // 3)
