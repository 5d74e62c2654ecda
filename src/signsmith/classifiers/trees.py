"""A fitted forest as plain arrays, so that a model needs no pickle and predicts without scikit-learn."""

from dataclasses import dataclass

import numpy as np

MAX_DEPTH = 8
SMALLEST_LEAF = 3
VOTES_AT_ONCE = 256_000  # rows × trees × classes held in memory


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees in one list. A leaf is its own child, so every path is MAX_DEPTH steps long."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray  # (nodes, 2): for a value at most the threshold, and above it
    value: np.ndarray  # (nodes, classes)
    cover: np.ndarray  # how many of the tree's drawn images reach each node

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        rows = max(1, VOTES_AT_ONCE // (len(self.roots) * self.value.shape[1]))
        blocks = (x[start : start + rows] for start in range(0, len(x), rows))
        return np.concatenate([self.value.take(self._paths(block)[-1], 0).mean(1) for block in blocks])

    def contributions(self, row: np.ndarray) -> np.ndarray:
        """What each feature's splits add to each class's probability along one row's paths: (features, classes)."""
        path = np.concatenate(self._paths(row[None]))
        features, changes = self.feature[path[:-1]].ravel(), np.diff(self.value.take(path, 0), axis=0)
        totals = [np.bincount(features, each.T.ravel(), len(row)) for each in changes.T]
        return np.column_stack(totals) / len(self.roots)

    def shap_values(self, x: np.ndarray) -> np.ndarray:
        """Shaped (images, features, classes)."""
        from shap import TreeExplainer

        trees = []
        for nodes in np.split(np.arange(len(self.feature)), self.roots[1:]):
            left, right = np.where(nodes == self.children[nodes].T, -1, self.children[nodes].T - nodes[0])
            tree = {"children_left": left, "children_right": right, "children_default": left}
            tree |= {"features": self.feature[nodes], "thresholds": self.threshold[nodes]}
            trees.append(tree | {"values": self.value[nodes], "node_sample_weight": self.cover[nodes]})
        return TreeExplainer({"trees": trees}).shap_values(x, check_additivity=False) / len(trees)

    def _paths(self, x: np.ndarray) -> list[np.ndarray]:
        """For each depth from the roots down, the nodes reached: (rows, trees)."""
        path, starts = [np.tile(self.roots, (len(x), 1))], np.arange(len(x))[:, None] * x.shape[1]
        for _ in range(MAX_DEPTH):
            above = x.take(starts + self.feature.take(path[-1])) > self.threshold.take(path[-1])
            path.append(self.children.take(2 * path[-1] + above))
        return path


def fit_forest(x: np.ndarray, labels: np.ndarray, count: int, seed: int) -> Trees:
    """The paper's forest: depth 8, leaves of 3, √features at each split, classes drawn equally often."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier
    from sklearn.utils import check_array

    random, chances = np.random.RandomState(seed), 1 / np.bincount(labels)[labels]
    draws = random.multinomial(len(x), chances / chances.sum(), count)
    # RandomForestClassifier is slower, and draws other trees from a seed than those that stored runs must replay.
    estimator = DecisionTreeClassifier(
        max_depth=MAX_DEPTH, min_samples_leaf=SMALLEST_LEAF, max_features="sqrt", random_state=random
    )
    x = check_array(x, dtype=np.float32, order="F")  # once, since the checks take as long as a small tree does
    with config_context(assume_finite=True, skip_parameter_validation=True):
        trees = [estimator.fit(x, labels, drawn, check_input=False).tree_ for drawn in draws]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.concatenate([np.stack([tree.children_left, tree.children_right], 1) for tree in trees])
    return Trees(
        roots=roots,
        feature=np.concatenate([tree.feature for tree in trees]).clip(0),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        children=np.where(children < 0, np.arange(len(children))[:, None], children + np.repeat(roots, sizes)[:, None]),
        value=np.concatenate([tree.value[:, 0] for tree in trees]),
        cover=np.concatenate([tree.weighted_n_node_samples for tree in trees]),
    )
