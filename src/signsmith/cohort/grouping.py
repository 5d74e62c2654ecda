"""Rows seen as groups that stay together, in an order that comes from their pixels alone."""

import numpy as np

from signsmith.cohort.cohort import Cohort
from signsmith.storage import sha256


class Grouping:
    """Some rows of a cohort, with their groups, classes and sites renumbered without regard to any other row.

    Groups are numbered in a random order, drawn from the seed and each group's own pixels.
    """

    def __init__(self, cohort: Cohort, rows: np.ndarray, seed: int) -> None:
        in_order = sorted(rows, key=lambda row: (cohort.digests[row], cohort.labels[row], cohort.sites[row]))
        self.rows = np.array(in_order, int)
        _, first, groups = np.unique(cohort.groups[self.rows], return_index=True, return_inverse=True)
        lots = np.array([sha256(f"{seed} {cohort.digests[row]}") for row in self.rows[first]])
        self.groups = np.argsort(np.lexsort((first, lots)))[groups]
        self.count = len(first)
        self.classes, self.labels = np.unique(cohort.labels[self.rows], return_inverse=True)
        self.sites = np.unique(cohort.sites[self.rows], return_inverse=True)[1]
        self.strata = np.unique(self.sites * len(self.classes) + self.labels, return_inverse=True)[1]
        self.by_class = self.tally(self.labels)
        self.groups_per_class = np.count_nonzero(self.by_class, axis=0)

    def tally(self, codes: np.ndarray) -> np.ndarray:
        """(groups, codes): how many images of each group have each code."""
        counts = np.zeros((self.count, codes.max(initial=-1) + 1), np.int32)
        np.add.at(counts, (self.groups, codes), 1)
        return counts

    def deal(self, folds: int) -> np.ndarray:
        """A fold for each row: whole groups, with classes, and classes within sites, spread as evenly as they allow."""
        counts = np.hstack([self.by_class, self.tally(self.strata)])
        weights = 1 / counts.sum(axis=0)
        weights[len(self.classes) :] /= 2
        rarity = np.where(self.by_class > 0, self.groups_per_class, self.count).min(axis=1)
        held = np.zeros((folds, counts.shape[1]), int)
        dealt = np.empty(self.count, int)
        # Groups that are hard to place go first: those of rare classes, and large ones.
        for group in np.lexsort((-self.by_class.sum(axis=1), rarity)):
            own = np.flatnonzero(counts[group])
            crowding = (held[:, own] * (counts[group, own] * weights[own])).sum(axis=1)
            classes_present = np.count_nonzero(held[:, own[own < len(self.classes)]], axis=1)
            dealt[group] = np.lexsort((held.sum(axis=1), crowding, classes_present))[0]
            held[dealt[group]] += counts[group]
        return dealt[self.groups]

    def sides(self, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the groups that the mask does not touch, and the rows that it marks."""
        return self.rows[~np.isin(self.groups, self.groups[held_out])], self.rows[held_out]
