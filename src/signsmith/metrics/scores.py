"""Scores of predictions. Those that take `weights` score many bootstrap resamples at once, one a row."""

import numpy as np

CALIBRATION_BINS = 10


def confusion(labels: np.ndarray, calls: np.ndarray, classes: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Counts shaped (..., true class, called class)."""
    cells = labels * classes + calls
    if weights is None:
        return np.bincount(cells, minlength=classes**2).reshape(classes, classes)
    order = np.argsort(cells)
    present, starts = np.unique(cells[order], return_index=True)
    counts = np.zeros((*weights.shape[:-1], classes**2), weights.dtype)
    counts[..., present] = np.add.reduceat(weights[..., order], starts, axis=-1)
    return counts.reshape(*weights.shape[:-1], classes, classes)


def confusion_by_site(labels: np.ndarray, calls: np.ndarray, classes: int, sites: np.ndarray) -> np.ndarray:
    """A confusion matrix for each site that has an image."""
    return np.array([confusion(labels[sites == site], calls[sites == site], classes) for site in np.unique(sites)])


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where the whole is nothing."""
    return np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)


def mean_of_known(values: np.ndarray, axis: int = -1) -> np.ndarray:
    return ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))


def recalls(counts: np.ndarray) -> np.ndarray:
    """By class; NaN for one that is absent."""
    return ratio(np.diagonal(counts, 0, -2, -1), counts.sum(-1))


def balanced_accuracy(counts: np.ndarray) -> np.ndarray:
    return mean_of_known(recalls(counts))


def macro_f1(counts: np.ndarray) -> np.ndarray:
    return mean_of_known(ratio(2 * np.diagonal(counts, 0, -2, -1), counts.sum(-1) + counts.sum(-2)))


def specificities(counts: np.ndarray) -> np.ndarray:
    others = counts.sum((-2, -1))[..., None] - counts.sum(-1)
    return 1 - ratio(counts.sum(-2) - np.diagonal(counts, 0, -2, -1), others)


def auroc(is_class: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that a member of the class has the higher value, ties counting half."""
    order = np.argsort(values, kind="stable")
    starts = np.flatnonzero(np.diff(values[order], prepend=-np.inf))
    inside = np.add.reduceat((weights * is_class)[..., order], starts, axis=-1)
    outside = np.add.reduceat((weights * ~is_class)[..., order], starts, axis=-1)
    return ratio((inside * (outside.cumsum(-1) - outside / 2)).sum(-1), inside.sum(-1) * outside.sum(-1))


def macro_auroc(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    by_class = [auroc(labels == index, column, weights) for index, column in enumerate(probabilities.T)]
    return mean_of_known(np.stack(by_class, -1))


def brier(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Halved for two classes, as is usual, so that it is the squared error of one probability."""
    classes = probabilities.shape[1]
    squared = ((probabilities - np.eye(classes)[labels]) ** 2).sum(1) / (2 if classes == 2 else 1)
    return ratio(weights @ squared, weights.sum(-1))


def calibration_bins(
    labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Images, summed probability and summed outcome in ten equal bins.

    For two classes the probability is the second class's; for more, that of the most probable class.
    """
    column = np.ones(len(labels), int) if probabilities.shape[1] == 2 else probabilities.argmax(1)
    stated = probabilities[np.arange(len(labels)), column]
    bins = np.eye(CALIBRATION_BINS)[np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], stated)]
    return weights @ bins, (weights * stated) @ bins, (weights * (labels == column)) @ bins


def calibration_error(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    images, stated, observed = calibration_bins(labels, probabilities, weights)
    return ratio(np.abs(stated - observed).sum(-1), images.sum(-1))


def agreement(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """The share of equal calls, and Cohen's kappa, which is NaN where both always call the same one class."""
    from sklearn.metrics import cohen_kappa_score

    kappa = cohen_kappa_score(first, second) if len(np.union1d(first, second)) > 1 else np.nan
    return float(np.mean(first == second)), kappa
