"""The shape of a mask. Every measure is free of position, and gives 0 for an empty mask."""

import math

import cv2
import numpy as np

from .regions import as_bytes, mean_in, ratio


def outline(mask: np.ndarray, points: int = 128) -> np.ndarray:
    """Float32 `points`x2: (x, y) at equal steps round the mask's largest part. Zeros for an empty mask."""
    contours, _ = cv2.findContours(as_bytes(mask), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return np.zeros((points, 2), np.float32)
    path = max(contours, key=cv2.contourArea).astype(np.float64).view(complex).ravel()
    path = path.take(np.arange(-1, len(path) + 2), mode="wrap")
    path = (path[:-2] + path[1:-1] + path[2:]) / 3  # the pixel staircase would lengthen every slanted edge
    travelled = np.concatenate([[0], np.abs(path[1:] - path[:-1]).cumsum()])
    steps = np.arange(points) * (travelled[-1] / points)
    return np.interp(steps, travelled, path).astype(np.complex64).view(np.float32).reshape(points, 2)


def radius(mask: np.ndarray) -> float:
    """Radius in pixels of the disc with the mask's area."""
    return math.sqrt(np.count_nonzero(mask) / math.pi)


def circularity(mask: np.ndarray) -> float:
    """4 pi area / perimeter squared of the largest part: 1 for a disc, towards 0 for a long or ragged shape."""
    path = outline(mask, 256)
    return ratio(4 * np.pi * cv2.contourArea(path), cv2.arcLength(path, True) ** 2)


def solidity(mask: np.ndarray) -> float:
    """Area of the largest part over that of its convex hull: 1 if convex, lower if notched."""
    path = outline(mask)
    return ratio(cv2.contourArea(path), cv2.contourArea(cv2.convexHull(path)))


def _ellipse(mask: np.ndarray) -> tuple[float, float, float, float, float]:
    """The centre's x and y, then `axes`."""
    moments = cv2.moments(as_bytes(mask))
    if not moments["m00"]:
        return 0.0, 0.0, 0.0, 0.0, 0.0
    x, y, xx, yy, xy = (moments[name] / moments["m00"] for name in ("m10", "m01", "mu20", "mu02", "mu11"))
    middle, gap = (xx + yy) / 2 + 1 / 12, math.hypot((xx - yy) / 2, xy)  # a pixel is a square, with variance 1/12
    return x, y, 4 * math.sqrt(middle + gap), 4 * math.sqrt(middle - gap), math.atan2(2 * xy, xx - yy) / 2


def axes(mask: np.ndarray) -> tuple[float, float, float]:
    """(long diameter, short diameter, angle) of the ellipse that matches the mask: pixels, pixels, and radians of the
    long axis from the x axis towards the y axis."""
    return _ellipse(mask)[2:]


def upright(values: np.ndarray, mask: np.ndarray, side: int = 64) -> np.ndarray:
    """Float32 `side`x`side`(x3): `values` round the mask, centred, turned so that its long axis is horizontal and
    scaled to fit; 0 beyond the frame. Flip the result to compare the halves; pass the mask as `values` for its own."""
    x, y, long, _, angle = _ellipse(mask)
    step, middle = 1.3 * long / side, (side - 1) / 2
    cos, sin = step * math.cos(angle), step * math.sin(angle)
    back = np.array([[cos, -sin, x - (cos - sin) * middle], [sin, cos, y - (sin + cos) * middle]])
    source = np.ascontiguousarray(values, dtype=np.float32)
    return cv2.warpAffine(source, back, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def mirror_asymmetry(mask: np.ndarray) -> tuple[float, float]:
    """Share (0..1) of the mask that its mirror image misses, mirrored about its (long axis, short axis)."""
    turned = upright(mask, mask, 96) > 0.5
    return mean_in(~turned[::-1], turned), mean_in(~turned[:, ::-1], turned)
