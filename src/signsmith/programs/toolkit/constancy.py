"""Undoing the colour and the unevenness of the light."""

import functools

import cv2
import numpy as np

from .colour import median_colour
from .regions import sample_in

REFERENCE_SKIN = (200, 160, 140)
_STIFFNESS = np.diag([0.002, 0.002, 0.005, 0])  # keeps the bowl flat where the mask says nothing


def match_colour(rgb: np.ndarray, mask: np.ndarray, target: tuple[int, int, int] = REFERENCE_SKIN) -> np.ndarray:
    """RGB uint8 HxWx3: each channel scaled so that the median colour inside the mask becomes `target`."""
    gains = np.asarray(target) / np.maximum(median_colour(rgb, mask), 8) if mask.any() else np.ones(3)
    return cv2.transform(np.ascontiguousarray(rgb), np.diag(gains))


@functools.lru_cache(maxsize=8)
def _bowl_terms(height: int, width: int) -> np.ndarray:
    """Float32 HxWx3: x, y and the squared distance from the centre, with the longer side running from -1 to 1."""
    y, x = (2 * np.indices((height, width)) - np.array([height - 1, width - 1])[:, None, None]) / max(height, width)
    return np.dstack([x, y, x * x + y * y]).astype(np.float32)


def _median(values: np.ndarray) -> np.ndarray:
    middle = values.shape[-1] // 2
    return np.partition(values, middle)[..., middle, None]


def illumination(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Float32, same shape (HxW or HxWx3): a smooth tilted bowl fitted to `values` inside the mask, ignoring outliers.
    Subtract it to remove shading and vignetting. Zeros for an empty mask."""
    if not mask.any():
        return np.zeros(values.shape, np.float32)
    terms = _bowl_terms(*mask.shape)
    known = sample_in(values, mask, 600).T.astype(np.float64, order="C")
    design = np.ones((4, known.shape[1]))
    design[:3] = sample_in(terms, mask, 600).T
    expected = _median(known)
    for _ in range(3):
        error = np.square(known - expected).sum(axis=0)
        weights = 1 / np.square(error + (2 * _median(error) + 1e-6))
        weighted = design * (weights / weights.sum())
        fit = cv2.solve(weighted @ design.T + _STIFFNESS, weighted @ known.T)[1].T
        expected = fit @ design
    return cv2.transform(terms, fit).reshape(values.shape)
