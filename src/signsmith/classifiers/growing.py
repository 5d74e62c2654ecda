"""scikit-learn's decision trees, from its builder.

Its estimator checks the same data again for every tree, which takes longer than growing one and holds the GIL. The
builder is not public, so pyproject.toml bounds the version, and a test compares the trees with the estimator's.
"""

import copy
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from signsmith.cores import usable_cores

TREES_PER_EXTRA_THREAD = 50


class Grower:
    """Gini splits among √features, as in a random forest."""

    def __init__(self, x: np.ndarray, labels: np.ndarray) -> None:
        present, codes = np.unique(labels, return_inverse=True)
        self._x, self._y = np.asfortranarray(x, np.float32), codes.astype(float)[:, None]
        self._classes = np.array([len(present)], np.intp)
        if not np.isfinite(self._x).all():
            raise ValueError("A tree takes only finite values.")

    def trees(self, draws: np.ndarray, random: np.random.RandomState, *limits: int) -> list[Any]:
        """Those that `tree` would grow one after another from `random`, on every core."""

        def grow(places: np.ndarray) -> list[Any]:
            own = copy.deepcopy(random)
            own.randint(0, 2**31 - 1, places[0])  # a tree takes one number, which seeds it
            return [self.tree(draws[place], own, *limits) for place in places]

        shares = np.array_split(np.arange(len(draws)), min(usable_cores(), 1 + len(draws) // TREES_PER_EXTRA_THREAD))
        with ThreadPoolExecutor(len(shares)) as threads:
            return [tree for share in threads.map(grow, shares) for tree in share]

    def tree(self, drawn: np.ndarray, random: np.random.RandomState, max_depth: int, min_samples_leaf: int) -> Any:
        """`drawn` is how often each row counts."""
        from sklearn.tree import _criterion, _splitter, _tree  # through the package, or two threads can deadlock

        features, gini = self._x.shape[1], _criterion.Gini(1, self._classes)
        splitter = _splitter.BestSplitter(gini, math.isqrt(features), min_samples_leaf, 0, random, None)
        builder = _tree.DepthFirstTreeBuilder(splitter, 2 * min_samples_leaf, min_samples_leaf, 0, max_depth, 0)
        builder.build(tree := _tree.Tree(features, self._classes, 1), self._x, self._y, drawn.astype(float))
        return tree
