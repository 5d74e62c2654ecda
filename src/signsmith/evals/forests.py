"""scikit-learn's class-balanced random forest, tree for tree, for a grid of depths and leaf sizes at once.

RandomForestClassifier spends far longer setting up a tree than growing it, and grows again trees that cannot differ.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from signsmith.classifiers.growing import Grower


def forests(
    x: np.ndarray, labels: np.ndarray, settings: Sequence[dict[str, int]], count: int, seed: int
) -> Iterator[Callable[[np.ndarray], np.ndarray]]:
    """For each `max_depth` and `min_samples_leaf` in turn, a function from rows to probabilities."""
    grower, random, chances = Grower(x, labels), np.random.RandomState(seed), 1 / np.bincount(labels)[labels]
    seeds = [random.randint(np.iinfo(np.int32).max) for _ in range(count)]
    unpruned: dict[tuple[int, int], Any] = {}  # a tree that stopped short of its limit is the same under a deeper one

    def grow(own_seed: int, max_depth: int, min_samples_leaf: int) -> Any:
        tree = unpruned.get((own_seed, min_samples_leaf))
        if tree is None or tree.max_depth >= max_depth:
            random.seed(own_seed)
            drawn = np.bincount(random.choice(len(x), len(x), p=chances / chances.sum()), minlength=len(x))
            random.seed(own_seed)
            tree = grower.tree(drawn, random, max_depth, min_samples_leaf)
            if tree.max_depth < max_depth:
                unpruned[own_seed, min_samples_leaf] = tree
        return tree

    for each in settings:
        yield partial(_probabilities, [grow(own_seed, **each) for own_seed in seeds])


def _probabilities(trees: list[Any], x: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(x, np.float32)
    return reduce(np.add, (tree.predict(rows) for tree in trees)) / len(trees)
