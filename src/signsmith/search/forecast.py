"""How long the searches for genomes will take, worked out before it starts."""

import math
from random import Random

from signsmith.classifiers.evolution import operators
from signsmith.classifiers.evolution.strategies import Evolution
from signsmith.classifiers.evolution.training_data import TASKS
from signsmith.classifiers.evolution.trials import GenomeCandidate, GenomeTrial, has_trained_weights, trial_flops
from signsmith.sandbox.tasks import Task, TaskRunner, required
from signsmith.storage import Record
from signsmith.study.evolve import Design

SECONDS_A_TASK = 0.3  # to fork, load weights and answer


class Forecast(Record):
    seconds: int
    teraflops: float
    searches: int
    workers: int
    hardware: str

    def __str__(self) -> str:
        amount, unit = next(
            (self.seconds / size, unit)
            for size, unit in ((86400, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds"))
            if self.seconds >= 2 * size or size == 1
        )
        return (
            f"About {amount:,.0f} {unit} of training: {self.searches} searches, {self.teraflops:,.1f} TFLOP, "
            f"{self.workers} worker{'s' * (self.workers > 1)} ({self.hardware})"
        )


def forecast(design: Design, trainers: TaskRunner, images: int, sizes: list[int]) -> Forecast:
    """Plays each search with made-up fitness to count its work, and times a few steps on a worker."""
    space, random = design.space, Random(0)
    typical = operators.random_genome(space, random)
    typical = typical.varied(layers=[operators.random_layer(space, random)], frozen=min(typical.frozen, 1))
    timing = Task(f"{TASKS}:pace", {"genome": typical.model_dump(mode="json")})
    pace = required(trainers.run(timing), "Timing a worker").facts
    flops, tasks = float(images * typical.varied(frozen=max(space.frozen)).frozen_flops()), 0
    for size in sizes:
        trials = _played(design, size)
        refit = max(trial.flops for trial in trials) / (design.folds - 1)
        flops += min(sum(trial.flops for trial in trials), design.most_flops) + refit
        tasks += sum(design.folds if trial.epochs else 1 for trial in trials)
    return Forecast(
        seconds=math.ceil((flops / pace["flops_a_second"] + tasks * SECONDS_A_TASK) / trainers.workers),
        teraflops=round(flops / 1e12, 2),
        searches=len(sizes),
        workers=trainers.workers,
        hardware=pace["hardware"],
    )


def _played(design: Design, images: int) -> list[GenomeTrial]:
    trials: dict[tuple[str, int], GenomeTrial] = {}
    random = Random(0)

    def fitness(candidates: list[GenomeCandidate], epochs: int | None = None) -> list[GenomeTrial]:
        answers = []
        for each in candidates:
            full = design.epochs * has_trained_weights(each.genome)
            given = full if epochs is None else min(epochs, full)
            flops = trial_flops(each.genome, given, images, design.folds)
            trial = GenomeTrial(
                genome=each.genome,
                epochs=given,
                complete=given == full,
                status="ok",
                fitness=random.random(),
                flops=flops,
            )
            answers.append(trials.setdefault((each.id, given), trial))
        return answers

    Evolution(design.space, fitness, random, design.population, design.generations).run(design.strategy)
    return list(trials.values())
