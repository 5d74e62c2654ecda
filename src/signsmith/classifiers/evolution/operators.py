"""The genetic operators of DermETAS-SNA's Algorithm 1. Each keeps a genome inside its space."""

from collections.abc import Sequence
from random import Random

from signsmith.programs.genome import Genome, Layer
from signsmith.programs.genome_space import NETWORK_GENES, Space

MUTATION_ODDS = {"add": 0.7, "remove": 0.2, "modify": 0.1}
TOURNAMENT_SIZE = 2


def random_layer(space: Space, random: Random) -> Layer:
    low, high = space.dropout
    dropout = min(max(round(random.uniform(low, high), 3), low), high)
    return Layer(heads=random.choice(space.heads), mlp=random.choice(space.mlp), dropout=dropout)


def random_genome(space: Space, random: Random) -> Genome:
    layers = [random_layer(space, random) for _ in range(random.randint(*space.layers))]
    return space.genome({"layers": layers, **{gene: random.choice(getattr(space, gene)) for gene in NETWORK_GENES}})


def tournament(fitness: Sequence[float], random: Random) -> int:
    return max(random.sample(range(len(fitness)), min(TOURNAMENT_SIZE, len(fitness))), key=fitness.__getitem__)


def crossover(first: Genome, second: Genome, space: Space, random: Random) -> tuple[Genome, Genome]:
    """Swap tails at one point of the chromosome, which is the network's genes that can vary, then its layers.

    The point is the same in both parents, so each child has one parent's depth.
    """
    genes = [gene for gene in NETWORK_GENES if len(set(getattr(space, gene))) > 1]
    one, other = ([*(getattr(each, gene) for gene in genes), *each.layers] for each in (first, second))
    point = random.randint(1, max(1, min(len(one), len(other)) - 1))

    def child(chromosome: list) -> Genome:
        return first.varied(**dict(zip(genes, chromosome, strict=False)), layers=chromosome[len(genes) :])

    if not (one and other):
        return first, second
    return child(one[:point] + other[point:]), child(other[:point] + one[point:])


def mutate(genome: Genome, space: Space, random: Random) -> Genome:
    """Add a layer, remove one, or change one gene, at Table 1's odds among those that the depth allows."""
    layers, (fewest, most) = list(genome.layers), space.layers
    allowed = {"add": len(layers) < most, "remove": len(layers) > fewest, "modify": True}
    (kind,) = random.choices(list(MUTATION_ODDS), [odds * allowed[kind] for kind, odds in MUTATION_ODDS.items()])
    if kind == "modify":
        return modify(genome, space, random)
    if kind == "add":
        layers.insert(random.randint(0, len(layers)), random_layer(space, random))
    else:
        del layers[random.randrange(len(layers))]
    return genome.varied(layers=layers)


def modify(genome: Genome, space: Space, random: Random) -> Genome:
    """Change exactly one gene, if any has another value."""
    changes = [
        [{gene: choice} for choice in getattr(space, gene) if choice != getattr(genome, gene)] for gene in NETWORK_GENES
    ]
    for index, layer in enumerate(genome.layers):
        dropout = random_layer(space, random).dropout
        before, after = genome.layers[:index], genome.layers[index + 1 :]
        for gene, choices in (("heads", space.heads), ("mlp", space.mlp), ("dropout", [dropout])):
            others = [layer.model_copy(update={gene: choice}) for choice in choices if choice != getattr(layer, gene)]
            changes.append([{"layers": (*before, other, *after)} for other in others])
    possible = [ways for ways in changes if ways]
    return genome.varied(**random.choice(random.choice(possible))) if possible else genome


def survivors(fitness: Sequence[float], count: int, random: Random) -> list[int]:
    """The roulette wheel, with the best taking the worst's place if the wheel missed it."""
    places = range(len(fitness))
    chosen = random.choices(places, fitness if any(fitness) else None, k=count)
    if (best := max(places, key=fitness.__getitem__)) not in chosen:
        chosen[chosen.index(min(chosen, key=fitness.__getitem__))] = best
    return chosen
