"""Three searches of one space: the paper's genetic algorithm, random search, and evolution with successive halving."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

from signsmith.classifiers.evolution import operators
from signsmith.classifiers.evolution.trials import Fitness, GenomeCandidate, GenomeTrial, has_trained_weights
from signsmith.programs.genome import TRUNKS, Genome, Layer
from signsmith.programs.genome_space import Space

Strategy = Literal["halving", "ga", "random"]
CROSSOVER_PROBABILITY, MUTATION_PROBABILITY = 0.8, 0.2
SCREENING_EPOCHS = (0, 1)
KEEP_ONE_IN = 3
TRIES_AT_NOVELTY = 20


@dataclass(frozen=True)
class Evolution:
    """Every choice comes from `random` and from fitness, so with both the same a search repeats itself exactly."""

    space: Space
    fitness: Fitness
    random: Random
    population: int
    generations: int

    def run(self, strategy: Strategy, seeds: Sequence[GenomeCandidate] = ()) -> None:
        """`seeds` join the first generation. What was found is with whoever gave the `fitness`."""
        searches: dict[Strategy, Callable] = {"halving": self._halving, "ga": self._genetic, "random": self._random}
        searches[strategy](list(seeds))

    def _random(self, seeds: list[GenomeCandidate]) -> None:
        for generation in range(self.generations + 1):
            self.fitness(self._filled(seeds if generation == 0 else [], generation))

    def _genetic(self, seeds: list[GenomeCandidate]) -> None:
        """Algorithm 1."""
        people = self.fitness(self._filled(seeds))
        for generation in range(1, self.generations + 1):
            pairs = [self._pair(people, generation, MUTATION_PROBABILITY) for _ in range(self.population // 2)]
            people += self.fitness([child for pair in pairs for child in pair])
            chosen = operators.survivors([each.fitness for each in people], self.population, self.random)
            people = [people[place] for place in chosen]

    def _halving(self, seeds: list[GenomeCandidate]) -> None:
        """Starts from the smallest networks, breeds only new ones, and trains few of those in full."""
        first = self._probes() or self._filled([])
        seen = {each.id for each in (*seeds, *first)}
        people = self.fitness(seeds) + self._screened(first)
        for generation in range(1, self.generations + 1):
            people = sorted(people, key=lambda each: -each.fitness)[: self.population]
            children: list[GenomeCandidate] = []
            for _ in range(TRIES_AT_NOVELTY * self.population):
                if len(children) < 2 * self.population and (child := self._novel(people, generation)).id not in seen:
                    seen.add(child.id)
                    children.append(child)
            people += self._screened(children)

    def _screened(self, candidates: list[GenomeCandidate]) -> list[GenomeTrial]:
        """Successive halving. With no epochs, a genome is its inherited weights under a head solved in closed form."""
        probes = [each for each in candidates if not has_trained_weights(each.genome)]
        finished, rising = self.fitness(probes), [each for each in candidates if each not in probes]
        for epochs in SCREENING_EPOCHS if self.space.trunk else SCREENING_EPOCHS[1:]:
            ranked = sorted(zip(self.fitness(rising, epochs), rising, strict=True), key=lambda pair: -pair[0].fitness)
            finished += [trial for trial, _ in ranked if trial.complete]
            kept = ranked[: math.ceil(len(ranked) / KEEP_ONE_IN)]
            rising = [each for trial, each in kept if trial.status == "ok" and not trial.complete]
        return finished + self.fitness(rising) or self.fitness(candidates[:1])

    def _novel(self, people: list[GenomeTrial], generation: int) -> GenomeCandidate:
        """Half have one gene changed. The others are bred as the paper does, and an added layer is the trunk's own."""
        if self.random.random() < 0.5:
            parent = self._parent(people)
            genome = operators.modify(parent.genome, self.space, self.random)
            return GenomeCandidate(genome=genome, generation=generation, origin="mutation", parents=(parent.id,))
        child = self._pair(people, generation, 1.0)[0]
        return child.model_copy(update={"genome": self._unpruned(child.genome, people)})

    def _unpruned(self, genome: Genome, people: list[GenomeTrial]) -> Genome:
        if (name := self.space.trunk) is None:
            return genome
        known, own = {layer for each in people for layer in each.genome.layers}, TRUNKS[name]
        layers = [
            each if each in known else Layer(heads=own.heads, mlp=own.mlp, dropout=each.dropout)
            for each in genome.layers
        ]
        return genome if self.space.objection(whole := genome.varied(layers=layers)) else whole

    def _pair(self, people: list[GenomeTrial], generation: int, mutation: float) -> list[GenomeCandidate]:
        parents = self._parent(people), self._parent(people)
        genomes, origin = [each.genome for each in parents], "mutation"
        lines: list[tuple[str, ...]] = [(each.id,) for each in parents]
        if self.random.random() < CROSSOVER_PROBABILITY:
            genomes = list(operators.crossover(genomes[0], genomes[1], self.space, self.random))
            lines, origin = [tuple(dict.fromkeys(each.id for each in parents))] * 2, "crossover"
        if self.random.random() < mutation:
            genomes = [operators.mutate(genome, self.space, self.random) for genome in genomes]
        return [
            GenomeCandidate(genome=genome, generation=generation, origin=origin, parents=line)
            for genome, line in zip(genomes, lines, strict=True)
        ]

    def _parent(self, people: list[GenomeTrial]) -> GenomeTrial:
        return people[operators.tournament([each.fitness for each in people], self.random)]

    def _filled(self, seeds: list[GenomeCandidate], generation: int = 0) -> list[GenomeCandidate]:
        genomes = (operators.random_genome(self.space, self.random) for _ in range(self.population - len(seeds)))
        return [*seeds[: self.population], *(GenomeCandidate(genome=each, generation=generation) for each in genomes)]

    def _probes(self) -> list[GenomeCandidate]:
        """Each frozen depth under each pooling, with nothing to train, if the space holds such genomes."""
        space = self.space
        if space.layers[0] or 0 in space.frozen:
            return []
        middle = {
            gene: sorted(choices := getattr(space, gene))[len(choices) // 2]
            for gene in ("grid", "penalty", "learning_rate")
        }
        return [
            GenomeCandidate(
                genome=space.genome({"layers": (), "frozen": frozen, "pooling": pooling, **middle}), origin="probe"
            )
            for frozen in sorted(space.frozen, reverse=True)
            for pooling in space.pooling
        ]
