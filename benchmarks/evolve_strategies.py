"""Random search, the paper's GA and the default, from the same weights, in the same space, with the same compute.

    python benchmarks/evolve_strategies.py TABLE [--seeds 0 1 2] [--cache DIR]

The GA runs its generations first, and the FLOPs that it spent are the others' budget. Every arm searches the
development data of the first fold, and no held-out image is scored. The frozen layers' one pass is the same for all,
and is not counted.
"""

import argparse
import contextlib
import json
import math
from itertools import accumulate
from pathlib import Path
from random import Random

from signsmith.classifiers.evolution.evaluator import Evaluator
from signsmith.classifiers.evolution.strategies import Evolution
from signsmith.classifiers.evolution.training_data import TrainingData
from signsmith.cohort.concepts import load_targets
from signsmith.cohort.splits import plan_folds
from signsmith.errors import BudgetSpent
from signsmith.networks.trunks import load_trunk
from signsmith.search.sandboxes import open_trainers
from signsmith.study.loading import load_study

SMALL = {"task": "compare searches", "evolve.space.grid": [2], "evolve.generations": 4, "evolve.folds": 2}
UNTIL_SPENT = 200  # generations


def curve(material, design, seed, strategy, budget):
    """After each trial, the FLOPs spent and the best fitness of a genome trained in full."""
    development = plan_folds(material.cohort, seed).folds[0].development
    evaluator = Evaluator(material, development, design.folds, design.epochs, seed, budget)
    generations = design.generations if strategy == "ga" else UNTIL_SPENT
    with contextlib.suppress(BudgetSpent):
        Evolution(design.space, evaluator, Random(seed), design.population, generations).run(strategy)
    trials = evaluator.trials.values()
    spent, best = (
        accumulate(each.flops for each in trials),
        accumulate((each.fitness * each.complete for each in trials), max),
    )
    return list(zip(spent, best, strict=True))


def summary(points, budget, target):
    return {
        "trials": len(points),
        "teraflops": round(points[-1][0] / 1e12, 2),
        "best": points[-1][1],
        "best_at_a_fifth": max((best for spent, best in points if spent <= budget / 5), default=None),
        "share_of_compute_to_reach_ga": next(
            (round(spent / budget, 4) for spent, best in points if best >= target), None
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--cache", type=Path, help="keeps finished training, so that the benchmark resumes")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    study = load_study(arguments.table, SMALL | {"training.workers": arguments.workers})
    design, (cohort, targets) = study.evolve.design("default"), load_targets(study.cohort)
    with open_trainers(study) as trainers:
        trunk = load_trunk(design.space.trunk, design.space.image_size)
        material = TrainingData(trainers, cohort, targets, design.space, trunk, arguments.cache)
        for seed in arguments.seeds:
            genetic = curve(material, design, seed, "ga", math.inf)
            budget, target = genetic[-1]
            for strategy in ("ga", "halving", "random"):
                points = genetic if strategy == "ga" else curve(material, design, seed, strategy, budget)
                print(json.dumps({"seed": seed, "strategy": strategy, **summary(points, budget, target)}), flush=True)


if __name__ == "__main__":
    main()
