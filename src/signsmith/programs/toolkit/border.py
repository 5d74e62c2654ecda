"""The border of a mask, and what a map does across it."""

import cv2
import numpy as np

from .regions import ratio
from .shape import outline

_ACROSS = np.linspace(-1, 1, 17, dtype=np.float32)


def _complex_outline(mask: np.ndarray, points: int) -> np.ndarray:
    """`outline` as x + iy."""
    return outline(mask, points).view(np.complex64).ravel()


def radial_profile(mask: np.ndarray, points: int = 128) -> np.ndarray:
    """Float32 array of `points`: distance from the centre to each point round the outline, over its mean."""
    path = _complex_outline(mask, points)
    distance = np.abs(path - path.sum() / points)
    return distance * ratio(points, distance.sum())


def notch_depths(mask: np.ndarray) -> np.ndarray:
    """Float32 array, perhaps empty: the depth in pixels of each bay in the outline deeper than 1, deepest first."""
    path = outline(mask)
    corners = np.sort(cv2.convexHull(path, returnPoints=False).ravel()).astype(int)
    chord = np.searchsorted(corners, np.arange(len(path)), side="right") - 1
    start, end = path[corners[chord]], path[corners[(chord + 1) % len(corners)]]
    (along_x, along_y), (x, y) = (end - start).T, (path - start).T
    depths = np.zeros(len(corners), np.float32)
    np.maximum.at(depths, chord, np.abs(along_x * y - along_y * x) / np.maximum(np.hypot(along_x, along_y), 1e-6))
    return np.sort(depths[depths > 1])[::-1]


def border_profiles(values: np.ndarray, mask: np.ndarray, reach: float, points: int = 64) -> np.ndarray:
    """Float32 `points`x17: HxW `values` along a line across the border at each point round the outline, from `reach`
    pixels inside (column 0) through the border (column 8) to `reach` pixels outside (column 16)."""
    path = _complex_outline(mask, points)
    around = path.take(np.arange(-2, points + 2), mode="wrap")
    tangent = around[4:] - around[:-4]
    outward = tangent * (1j * float(reach) / np.maximum(np.abs(tangent), 1e-6))
    places = (path[:, None] + outward[:, None] * _ACROSS).view(np.float32).reshape(points, -1, 2)
    source = np.ascontiguousarray(values, dtype=np.float32)
    return cv2.remap(source, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
