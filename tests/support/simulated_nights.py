"""Simulated champions and challengers, judged by the real promotion rule.

A model calls an image rightly when a normal score falls under a threshold set by its recall of that class. The score
mixes the image's own difficulty, which all models share, with the model's luck.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from signsmith.metrics.promotion_rule import FEWEST_OF_A_CLASS, Pairs, next_level, paired_test

NIGHTS = 30
SITES = 3


@dataclass(frozen=True)
class World:
    prevalence: tuple[float, ...] = (0.5, 0.5)
    champion: tuple[float, ...] = (0.7, 0.7)  # recall by class
    challenger: tuple[float, ...] = (0.7, 0.7)
    likeness: float = 0.8  # the correlation between two models' scores
    kinship: float = 0.0  # the part of their luck that all challengers share
    images: int = 300  # new each night
    images_a_patient: int = 1  # which then share their difficulty and luck
    reuse: bool = False  # each night also tests on the patients of earlier nights


def nights(world, seed, tests_before=0):
    """Whether each night's challenger is promoted, until one is."""
    random, spent, seen = np.random.default_rng(seed), [], np.empty((5, 0))
    for _ in range(tests_before):
        spent.append(next_level(spent, NIGHTS))
    while True:
        count = world.images // world.images_a_patient
        labels, sites = random.choice(len(world.prevalence), count, p=world.prevalence), random.choice(SITES, count)
        new = np.vstack([labels, sites, random.normal(size=(3, count))])
        seen = np.hstack([seen, new]) if world.reuse else new
        (labels, sites), (difficulty, own_luck, family_luck) = seen[:2].astype(int), seen[2:]
        if np.bincount(labels, minlength=len(world.prevalence)).min() < FEWEST_OF_A_CLASS:
            yield False
            continue
        luck = _mixed(family_luck, random.normal(size=len(labels)), world.kinship)
        champion = _mixed(difficulty, own_luck, world.likeness) < ndtri(world.champion)[labels]
        challenger = _mixed(difficulty, luck, world.likeness) < ndtri(world.challenger)[labels]
        columns = labels, np.arange(len(labels)), sites, champion, challenger
        spent.append(next_level(spent, NIGHTS))
        yield paired_test(
            Pairs(*(np.repeat(column, world.images_a_patient) for column in columns)), spent[-1]
        ).is_better


def promotions(world, simulations, within=NIGHTS, tests_before=0):
    """In how many seeded simulations a challenger is promoted within some nights."""
    return sum(
        any(
            promoted
            for _, promoted in zip(range(within), nights(world, (seed, tests_before), tests_before), strict=False)
        )
        for seed in range(simulations)
    )


def _mixed(shared, own, correlation):
    return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own


RARE = (0.66, 0.11, 0.11, 0.05, 0.04, 0.015, 0.015)
NO_BETTER = {
    "fresh patients each night": World(),
    "unrelated errors": World(likeness=0),
    "1,500 fresh images each night": World(images=1500),
    "patients reused, unrelated challengers": World(images=60, reuse=True),
    "patients reused, related challengers": World(images=60, reuse=True, kinship=0.7),
    "five identical images a patient": World(images_a_patient=5),
    "seven classes, two at 1.5%": World(RARE, (0.6,) * 7, (0.6,) * 7, images=600),
    "gains on a common class what it loses on one at 2%": World((0.98, 0.02), (0.6, 0.9), (0.9, 0.6), 1, images=600),
    "gains on five classes what it loses on two at 1.5%": World(
        RARE, (0.6,) * 5 + (0.9,) * 2, (0.8,) * 5 + (0.4,) * 2, 1, images=600
    ),
    "gains on a class at 2% what it loses on the common one": World((0.98, 0.02), (0.9, 0.6), (0.6, 0.9), images=600),
}
