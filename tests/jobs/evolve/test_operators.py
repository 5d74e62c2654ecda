from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signsmith.classifiers.evolution import operators
from signsmith.classifiers.evolution.strategies import Evolution
from signsmith.classifiers.evolution.trials import GenomeTrial, has_trained_weights
from signsmith.errors import InputError
from signsmith.programs.genome import Genome, Layer
from signsmith.programs.genome_space import NETWORK_GENES, Space
from signsmith.study.evolve import EvolveSettings

PAPER, OVER_TRUNK = Space(), Space.over("dinov2-small")
spaces = st.sampled_from([PAPER, OVER_TRUNK, Space.over("vit-base"), Space(layers=(1, 1), heads=(8,))])
randoms = st.integers(0, 10**6).map(Random)
fitnesses = st.lists(st.floats(0, 1), min_size=2, max_size=10)


def genes(genome):
    return [getattr(genome, gene) for gene in NETWORK_GENES] + [v for each in genome.layers for _, v in each]


@given(spaces, randoms)
def test_every_operator_stays_in_the_space(space, random):
    parents = operators.random_genome(space, random), operators.random_genome(space, random)
    children = operators.crossover(*parents, space, random)
    mutants = [operators.mutate(child, space, random) for child in children for _ in range(5)]
    assert [space.objection(each) for each in (*parents, *children, *mutants)] == [None] * 14


@given(spaces, randoms)
def test_crossover_only_exchanges_genes(space, random):
    parents = operators.random_genome(space, random), operators.random_genome(space, random)
    children = operators.crossover(*parents, space, random)
    assert Counter(children[0].layers + children[1].layers) == Counter(parents[0].layers + parents[1].layers)
    for gene in NETWORK_GENES:
        assert Counter(getattr(each, gene) for each in children) == Counter(getattr(each, gene) for each in parents)


@given(randoms)
def test_crossover_cuts_at_a_single_inner_point(random):
    first, second = (Genome(layers=[Layer(heads=heads, mlp=2048)] * depth) for heads, depth in ((8, 6), (16, 9)))
    heads = [layer.heads for layer in operators.crossover(first, second, PAPER, random)[0].layers]
    assert heads == sorted(heads) and set(heads) == {8, 16} and len(heads) == 9


@given(st.sampled_from([PAPER, OVER_TRUNK]), randoms)
def test_modifying_changes_exactly_one_gene(space, random):
    genome = operators.random_genome(space, random)
    changed = operators.modify(genome, space, random)
    assert sum(a != b for a, b in zip(genes(genome), genes(changed), strict=True)) == 1
    assert changed.digest != genome.digest


def test_mutations_come_at_the_odds_of_table_1():
    random, genome = Random(0), Genome(layers=[Layer(heads=8, mlp=2048, dropout=0.2)] * 8)
    depths = Counter(len(operators.mutate(genome, PAPER, random).layers) for _ in range(2000))
    assert [depths[depth] / 2000 for depth in (9, 7, 8)] == pytest.approx([0.7, 0.2, 0.1], abs=0.03)


@given(fitnesses, st.integers(1, 10), randoms)
def test_the_best_always_survives(fitness, count, random):
    chosen = operators.survivors(fitness, count, random)
    assert len(chosen) == count and max(fitness[place] for place in chosen) == max(fitness)


def test_the_wheel_is_proportional_and_a_tournament_never_picks_the_worst():
    random, fitness = Random(0), [0.1, 0.3, 0.6]
    spins = Counter(operators.survivors(fitness, 5000, random))
    assert [spins[place] / 5000 for place in range(3)] == pytest.approx(fitness, abs=0.02)
    assert {operators.tournament(fitness, random) for _ in range(100)} == {1, 2}


def test_a_hash_follows_the_genes_and_not_their_spelling():
    genome = Genome(layers=[Layer(heads=8, mlp=2048, dropout=0)])
    assert Genome.model_validate({"penalty": 1, "layers": [{"mlp": 2048, "heads": 8}]}).digest == genome.digest


@pytest.mark.parametrize(
    "changes",
    [{"layers": []}, {"frozen": 1}, {"width": 100}, {"image_size": 100}, {"grid": 15}, {"trunk": "vit-base"}, {"x": 1}],
)
def test_a_genome_that_is_no_network_is_refused(changes):
    with pytest.raises(ValueError):
        Genome.model_validate({"layers": [{"heads": 8, "mlp": 2048}]} | changes)


@pytest.mark.parametrize(
    "space", [{"frozen": [13]}, {"frozen": [0, 3]}, {"layers": [3, 1]}, {"head": [3]}, {"mlp": []}]
)
def test_a_wrong_space_is_refused_by_name(space):
    with pytest.raises(InputError, match=r"evolve\.space"):
        EvolveSettings(space=space).design("default")


def test_the_papers_preset_is_table_1():
    design = EvolveSettings().design("paper")
    assert (design.strategy, design.population, design.generations, design.folds, design.epochs) == ("ga", 5, 20, 5, 50)
    assert (design.space.layers, design.space.width, design.space.trunk) == ((6, 12), 512, None)


def searched(strategy, space, seed, generations=12):
    """On a landscape where deeper is fitter."""
    trials = []

    def fitness(candidates, epochs=None):
        for each in candidates:
            complete = epochs is None or not has_trained_weights(each.genome)
            score = (1 + len(each.genome.layers)) / 13 - each.genome.penalty / 1000
            trials.append(
                GenomeTrial(
                    **dict(each),
                    epochs=9 if epochs is None else epochs,
                    complete=complete,
                    status="ok",
                    fitness=score,
                    flops=1,
                )
            )
        return trials[len(trials) - len(candidates) :]

    Evolution(space, fitness, Random(seed), 5, generations).run(strategy)
    return trials


@pytest.mark.parametrize("strategy", ["ga", "halving", "random"])
@pytest.mark.parametrize("space", [PAPER, OVER_TRUNK])
def test_a_search_climbs_and_follows_its_seed(strategy, space):
    trials = searched(strategy, space, 0)
    assert max(len(trial.genome.layers) for trial in trials if trial.complete) == space.layers[1]
    assert trials == searched(strategy, space, 0) != searched(strategy, space, 1)
    known = {trial.id for trial in trials}
    assert all(set(trial.parents) <= known and not space.objection(trial.genome) for trial in trials)


def test_halving_trains_only_the_best_third_further():
    trials = [
        trial for trial in searched("halving", Space.over("dinov2-small", layers=(1, 3)), 0, 1) if trial.generation
    ]
    rungs = [[trial.fitness for trial in trials if trial.epochs == epochs] for epochs in (0, 1, 9)]
    assert list(map(len, rungs)) == [10, 4, 2]
    assert rungs[1] == sorted(rungs[0], reverse=True)[:4]
