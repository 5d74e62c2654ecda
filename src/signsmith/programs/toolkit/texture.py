"""Filters that turn one HxW map into another. Scales are Gaussian sigmas in pixels."""

import functools
import math

import cv2
import numpy as np

from .regions import as_bytes, ratio

# Sobel's second derivatives, combined: the mean curvature, and its unevenness along the axes and along the diagonals.
_CURVATURES = np.array(
    [[[1, 0, 1], [0, -4, 0], [1, 0, 1]], [[0, -2, 0], [2, 0, 2], [0, -2, 0]], [[1, 0, -1], [0, 0, 0], [-1, 0, 1]]],
    np.float32,
)


def shrunk(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The map averaged down to (width, height). At exactly half, interpolation gives the same, and much sooner."""
    halves = values.shape[:2] == (2 * size[1], 2 * size[0])
    return cv2.resize(values, size, interpolation=cv2.INTER_LINEAR if halves else cv2.INTER_AREA)


@functools.lru_cache(maxsize=256)
def _bell(sigma: float) -> np.ndarray:
    return cv2.getGaussianKernel(2 * int(3 * sigma + 0.5) + 1, sigma, cv2.CV_32F)


def _gaussian(values: np.ndarray, sigma: float) -> np.ndarray:
    bell = _bell(float(sigma))
    return cv2.sepFilter2D(values, -1, bell, bell)


def blur(values: np.ndarray, sigma: float, mask: np.ndarray | None = None) -> np.ndarray:
    """Float32, same shape (HxW or HxWx3): Gaussian smoothing. With a mask, only pixels inside it contribute."""
    values = np.ascontiguousarray(values, dtype=np.float32)
    if mask is not None:
        sums, weights = blur(cv2.copyTo(values, as_bytes(mask)), sigma), blur(as_bytes(mask), sigma).clip(1e-6, 2)
        sums /= weights if sums.ndim == 2 else cv2.merge([weights] * sums.shape[2])
        return sums
    if sigma <= 0:
        return values.copy()
    height, width = values.shape[:2]
    step = int(sigma / 2)
    if sigma < 2.5 or min(height, width) < 4 * step:
        return _gaussian(values, sigma)
    # A wide blur keeps no detail, so it can run on a small copy. The way down and the way up do part of the smoothing.
    if step == 1:
        return cv2.pyrUp(_gaussian(cv2.pyrDown(values), math.sqrt(sigma**2 - 2) / 2), dstsize=(width, height))
    small = shrunk(values, (width // step, height // step))
    return cv2.resize(_gaussian(small, math.sqrt((sigma / step) ** 2 - 0.25)), (width, height))


def band_pass(values: np.ndarray, sigma: float) -> np.ndarray:
    """Float32 HxW, in the units of `values`: detail between `sigma` and twice `sigma`; positive on bright spots."""
    return blur(values, sigma) - blur(values, 2 * sigma)


def sobel(values: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    smooth = blur(values, sigma)
    return cv2.Sobel(smooth, cv2.CV_32F, 1, 0, scale=1 / 8), cv2.Sobel(smooth, cv2.CV_32F, 0, 1, scale=1 / 8)


def gradient(values: np.ndarray, sigma: float = 1.0) -> np.ndarray:
    """Float32 HxW, at least 0: steepness of the smoothed map, in its units a pixel."""
    across, down = sobel(values, sigma)
    return np.sqrt(across * across + down * down)


def spots_and_lines(values: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Two float32 HxW maps in the units of `values`: the strength of round spots, and of lines, about `sigma` in
    half-width. Each is positive where the structure is brighter than its surroundings and negative where darker."""
    smooth = blur(values, sigma)
    mean, straight, slanted = (cv2.filter2D(smooth, -1, each) for each in _CURVATURES * (-sigma * sigma / 4))
    unevenness = np.sqrt(straight * straight + slanted * slanted)
    linear = np.maximum(np.minimum(mean, unevenness), -unevenness)
    return mean - linear, 2 * linear


def alignment(values: np.ndarray, mask: np.ndarray, sigma: float = 1.0) -> float:
    """How far edges inside the mask share one direction: 0 for none or a flat map, 1 for parallel stripes."""
    across, down = (slope[np.asarray(mask, dtype=bool)] for slope in sobel(values, sigma))
    xx, yy, xy = (ratio(product.sum(), product.size) for product in (across * across, down * down, across * down))
    return ratio(math.hypot(xx - yy, 2 * xy), xx + yy)


def entropy(values: np.ndarray, mask: np.ndarray, step: float) -> float:
    """Entropy in bits of HxW or HxWx3 `values` inside the mask, in bins `step` wide. 0 if flat or the mask is empty."""
    chosen = np.asarray(mask, dtype=bool)
    codes = np.zeros(np.count_nonzero(chosen), np.int64)
    if not codes.size:
        return 0.0
    for channel in np.moveaxis(values, -1, 0) if values.ndim > chosen.ndim else [values]:
        codes <<= 20
        codes += np.rint(channel[chosen] / step).astype(np.int64)
    shares = np.unique(codes, return_counts=True)[1] / len(codes)
    return float((shares * np.log2(1 / shares)).sum())
