"""What each sign tells about class and site, from ranks. `x` is (images, signs) with no NaN."""

from dataclasses import dataclass

import numpy as np

from signsmith.boundary.feedback import SMALLEST_CLASS

PREDICTS_SITE = 0.85  # an AUROC
DIFFERS_BY = 0.25  # between two sites' AUROCs for a class
STANDARD_ERRORS = 3


@dataclass(frozen=True)
class SignStatistics:
    class_auroc: np.ndarray  # (signs, classes): each class against the rest, within sites
    site_auroc: np.ndarray  # how well the most recognisable site is told from the others, 0.5 to 1; NaN without sites
    predicts_site: np.ndarray
    differs_by_site: np.ndarray  # it separates a class at one site and not, or the other way, at another


def _ranks(x: np.ndarray) -> np.ndarray:
    from scipy.stats import rankdata

    return rankdata(x, axis=0).astype(float)


def _against_the_rest(x: np.ndarray, kinds: np.ndarray, count: int, least: int) -> tuple[np.ndarray, np.ndarray]:
    """AUROCs shaped (signs, kinds), NaN where a side has fewer than `least` images, and their variances by kind."""
    members = kinds[:, None] == np.arange(count)
    inside = members.sum(0)
    pairs = np.where(np.minimum(inside, len(x) - inside) >= least, inside * (len(x) - inside), np.nan)
    return (_ranks(x).T @ members - inside * (inside + 1) / 2) / pairs, (len(x) + 1) / (12 * pairs)


def describe(x: np.ndarray, labels: np.ndarray, sites: np.ndarray, classes: int) -> SignStatistics:
    present, sites = np.unique(sites, return_inverse=True)
    at_sites = [_against_the_rest(x[sites == site], labels[sites == site], classes, 3) for site in range(len(present))]
    aurocs, variances = np.stack([each[0] for each in at_sites]), np.stack([each[1] for each in at_sites])[:, None]
    weight = np.nansum(1 / variances, 0)
    within = np.nansum(aurocs / variances, 0) / np.where(weight > 0, weight, np.nan)
    class_auroc = np.where(np.isnan(within), _against_the_rest(x, labels, classes, 1)[0], within)

    differs = np.zeros(x.shape[1], bool)
    for site in range(1, len(present)):  # against those before it, since all pairs at once fill the memory
        noise = STANDARD_ERRORS * np.sqrt(variances[site] + variances[:site])
        differs |= (np.abs(aurocs[site] - aurocs[:site]) > np.maximum(DIFFERS_BY, noise)).any((0, 2))

    # Within a class, so that a site's mix of cases is not taken for its camera. Over all images only where no class
    # has enough at two sites, since site and class cannot then be told apart.
    by_site = [
        _against_the_rest(x[labels == c], sites[labels == c], len(present), SMALLEST_CLASS)[0]
        for c in np.unique(labels)
    ]
    if np.isnan(by_site).all():
        by_site = [_against_the_rest(x, sites, len(present), SMALLEST_CLASS)[0]]
    site_auroc = 0.5 + np.fmax.reduce(np.abs(np.hstack(by_site) - 0.5), 1)
    return SignStatistics(class_auroc, site_auroc, site_auroc >= PREDICTS_SITE, differs)


def rank_agreement(x: np.ndarray) -> np.ndarray:
    """The size of Spearman's correlation between each two signs."""
    ranks = _ranks(x) - (len(x) + 1) / 2
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-12)
    return np.abs(ranks.T @ ranks)
