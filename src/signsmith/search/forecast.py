"""How long a search will take and what it will send, worked out before it starts."""

import math
import tempfile
from pathlib import Path
from random import Random

from signsmith.agents.providers.base import estimate_tokens
from signsmith.agents.providers.prices import dollars
from signsmith.boundary.gateway import Gateway, NetworkSettings
from signsmith.boundary.ledger import Ledger
from signsmith.classifiers.evolution import operators
from signsmith.classifiers.evolution.strategies import Evolution
from signsmith.classifiers.evolution.training_data import TASKS
from signsmith.classifiers.evolution.trials import GenomeCandidate, GenomeTrial, has_trained_weights, trial_flops
from signsmith.cohort.concepts import Targets
from signsmith.evidence.library import Library
from signsmith.evidence.support.design import DesignChecker
from signsmith.jobs.estimate import PASSAGE, Estimate
from signsmith.sandbox.tasks import Task, TaskRunner, required
from signsmith.search.genomes import author_label, brief_for
from signsmith.storage import Record
from signsmith.study.evolve import Design
from signsmith.study.settings import Study

SECONDS_A_TASK = 0.3  # to fork, load weights and answer
REPLY, RESULT_OF_A_GENOME = 2500, 400  # typical sizes, in tokens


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


def estimate_calls(study: Study, targets: Targets, searches: int) -> Estimate:
    """Sends nothing. Passages come from the user's own literature; a live search would add others like them."""
    from signsmith.agents.genomes.graph import FIRST_QUERIES, PASSAGES
    from signsmith.agents.genomes.prompting import genomes_prompt, system_prompt

    brief, passages = brief_for(study, targets, "fold-1"), []
    fixed = (
        estimate_tokens(system_prompt() + genomes_prompt(brief, 1, [], [])) + brief.grounded * 2 * PASSAGES * PASSAGE
    )
    rounds = range(brief.rounds * study.uses_language_model)
    inputs = [fixed + earlier * brief.genomes * RESULT_OF_A_GENOME for earlier in rounds] * searches
    prices = [dollars(study.author, tokens, REPLY) for tokens in inputs]
    if inputs and brief.grounded and study.evidence.literature:
        with tempfile.TemporaryDirectory() as scratch:
            gateway = Gateway(Ledger(Path(scratch)), NetworkSettings(offline=True))
            library = Library(study.evidence, gateway, task=study.task, classes=targets.names, checker=DesignChecker())
            passages = [each.model_dump(mode="json") for each in library.search([*FIRST_QUERIES, study.task], PASSAGES)]
    return Estimate(
        author=author_label(study),
        destination=study.author.server,
        calls=len(inputs),
        input_tokens=sum(inputs),
        output_tokens=REPLY * len(inputs),
        dollars=None if None in prices else round(sum(filter(None, prices)), 2),
        dollars_limit=study.budget.dollars,
        tokens_limit=study.budget.tokens,
        messages=[f"{system_prompt()}\n\n{genomes_prompt(brief, 1, passages, [])}"] if inputs else [],
    )
