"""Colour spaces, and the colours inside a mask."""

import cv2
import numpy as np

from .regions import sample_in

_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4).astype(np.float32)
_DENSITY = -np.log10(_LINEAR + np.float32(0.004))  # the offset keeps sensor noise in black areas from dominating
_PRIMARIES = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_TO_XYZ = _PRIMARIES / _PRIMARIES.sum(axis=1, keepdims=True)
_SUM = np.ones((1, 3), np.float32)
_KNEE = 0.008856
_TO_LAB = np.array([[0, 116, 0, -16], [500, -500, 0, 0], [0, 200, -200, 0]], np.float32)


def to_lab(rgb: np.ndarray) -> np.ndarray:
    """RGB uint8 HxWx3 to CIELAB float32 HxWx3: L* 0..100, a* green (-) to red (+), b* blue (-) to yellow (+)."""
    # OpenCV's own conversion rounds to a coarse table, which it takes a noticeable time to build in each process.
    xyz = cv2.transform(cv2.LUT(rgb, _LINEAR), _TO_XYZ)
    curve = xyz.clip(_KNEE, 2)
    xyz -= curve  # what is left lies below the knee, where the curve is a straight line
    cv2.scaleAdd(xyz, 7.787, np.cbrt(curve, out=curve), dst=curve)
    return cv2.transform(curve, _TO_LAB, dst=xyz)


def optical_density(rgb: np.ndarray) -> np.ndarray:
    """RGB uint8 HxWx3 to float32 HxWx3: -log10 of the red, green and blue light, about 0 (white) to 2.4 (black)."""
    return cv2.LUT(rgb, _DENSITY)


def _squared_distance(
    lab: np.ndarray, colour: np.ndarray | tuple[float, float, float], units: tuple[float, float, float]
) -> np.ndarray:
    shift = np.zeros((3, 4))
    for axis, unit in enumerate(units):
        shift[axis, axis], shift[axis, 3] = 1 / unit, -colour[axis] / unit
    offsets = cv2.transform(np.ascontiguousarray(lab, dtype=np.float32), shift)
    return cv2.transform(np.square(offsets, out=offsets), _SUM)


def colour_distance(lab: np.ndarray, colour: np.ndarray | tuple[float, float, float]) -> np.ndarray:
    """Float32 HxW: Delta E from each CIELAB pixel to one (L*, a*, b*) colour. About 2 is just visible."""
    return np.sqrt(_squared_distance(lab, colour, (1, 1, 1)))


def median_colour(picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Float32 array of 3: each channel's median in an HxWx3 picture inside the mask. Zeros for an empty mask."""
    channels = sample_in(picture, mask).T.copy()
    if not channels.size:
        return np.zeros(3, np.float32)
    middle = channels.shape[1] // 2
    channels.partition(middle)
    return channels[:, middle]


def colour_share(lab: np.ndarray, mask: np.ndarray, colour: tuple[float, float, float], tolerance: float = 5) -> float:
    """Share (0..1) of the mask that is near one (L*, a*, b*) colour. A pixel counts 0.6 at `tolerance` from it in a*
    or b*, or twice that in L*, so that the share changes smoothly with the light."""
    sample = sample_in(lab, mask)
    if not sample.size:
        return 0.0
    squared = _squared_distance(sample[None], colour, (2 * tolerance, tolerance, tolerance))
    return float(np.exp(-0.5 * np.minimum(squared, 80)).sum()) / len(sample)
