"""Masks, and statistics inside them. Every function accepts an empty mask and stays finite."""

import functools

import cv2
import numpy as np


def as_bytes(mask: np.ndarray) -> np.ndarray:
    """A mask as the contiguous uint8 HxW array of 0 and 1 that OpenCV takes."""
    return np.ascontiguousarray(mask, dtype=bool).view(np.uint8)


def _distance_inside(mask: np.ndarray) -> np.ndarray:
    if mask.all():  # OpenCV's answer for a full mask is huge
        return np.full(mask.shape, sum(mask.shape), np.float32)
    return cv2.distanceTransform(as_bytes(mask), cv2.DIST_L2, 5)


@functools.lru_cache(maxsize=32)
def _disc(radius: float) -> np.ndarray:
    reach = np.arange(-int(radius), int(radius) + 1)
    return as_bytes(np.hypot(reach[:, None], reach) <= radius)


def grow(mask: np.ndarray, pixels: float) -> np.ndarray:
    """Bool HxW: the mask and all within `pixels` of it. Negative `pixels` shrink it, perhaps to nothing."""
    if abs(pixels) <= 4:
        return (cv2.dilate if pixels > 0 else cv2.erode)(as_bytes(mask), _disc(abs(float(pixels)))) > 0
    if pixels > 0:
        return (_distance_inside(np.logical_not(mask)) <= pixels) & bool(mask.any())
    return (_distance_inside(mask) > -pixels) | bool(mask.all())


def signed_depth(mask: np.ndarray) -> np.ndarray:
    """Float32 HxW: pixels to the mask's edge, positive inside and negative outside. The frame is no edge."""
    return _distance_inside(mask) - _distance_inside(np.logical_not(mask))


def fill_holes(mask: np.ndarray) -> np.ndarray:
    """Bool HxW: the mask with every enclosed gap filled."""
    contours, _ = cv2.findContours(as_bytes(mask), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), contours, -1, (1,), cv2.FILLED) > 0


def label_parts(mask: np.ndarray) -> tuple[int, np.ndarray]:
    """The number of 8-connected parts, and an int32 HxW map that is 0 outside the mask and 1, 2... on each part."""
    count, labels = cv2.connectedComponents(as_bytes(mask))
    return count - 1, np.asarray(labels, np.int32)


def _areas(labels: np.ndarray) -> np.ndarray:
    """Pixels by label, from 1. Several times faster than OpenCV's statistics of parts."""
    return np.bincount(labels[labels > 0])[1:]


def largest_part(mask: np.ndarray) -> np.ndarray:
    """Bool HxW: the mask's largest 8-connected part."""
    count, labels = label_parts(mask)
    return labels == (1 + int(_areas(labels).argmax()) if count > 1 else 1)


def part_areas(mask: np.ndarray, smallest: int = 1) -> np.ndarray:
    """Int array: the pixel count of each 8-connected part with at least `smallest` pixels, largest first."""
    areas = _areas(label_parts(mask)[1])
    return np.sort(areas[areas >= smallest])[::-1]


def sample_in(picture: np.ndarray, mask: np.ndarray, most: int = 2000) -> np.ndarray:
    """Float32 NxC: at most `most` evenly spaced pixels of an HxWxC picture inside the mask (C is 1 for an HxW map)."""
    places = mask.ravel().nonzero()[0]
    if picture.shape[:2] != mask.shape:
        raise ValueError(f"the mask is {mask.shape} but the picture is {picture.shape[:2]}")
    sample = picture.reshape(mask.size, -1).take(places[:: 1 + places.size // most], axis=0)
    return sample.astype(np.float32, copy=False)


def centroid(weights: np.ndarray) -> tuple[float, float]:
    """The (x, y) centre in pixels of a mask or of non-negative HxW weights; the frame's centre if all are 0."""
    # OpenCV would take a float32 map of two columns for a list of points.
    moments = cv2.moments(as_bytes(weights) if weights.dtype == bool else weights.astype(np.float64))
    if moments["m00"] <= 0:
        return (weights.shape[1] - 1) / 2, (weights.shape[0] - 1) / 2
    return moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]


def ratio(numerator: float, denominator: float) -> float:
    """`numerator / denominator`, or 0 where the denominator is (nearly) 0."""
    return float(numerator) / float(denominator) if abs(denominator) > 1e-9 else 0.0


def mean_in(values: np.ndarray, mask: np.ndarray) -> float:
    """Mean of HxW `values` inside the mask; of bool values, the share (0..1) that is true. 0 for an empty mask."""
    inside = values[np.asarray(mask, dtype=bool)]
    return ratio(float(np.count_nonzero(inside) if inside.dtype == bool else np.add.reduce(inside, None)), inside.size)


def spread_in(values: np.ndarray, mask: np.ndarray) -> float:
    """Standard deviation of HxW `values` inside the mask. 0 for an empty mask."""
    inside = values[np.asarray(mask, dtype=bool)].astype(np.float64)
    return cv2.meanStdDev(inside.ravel())[1].item() if inside.size else 0.0


def percentile_in(values: np.ndarray, mask: np.ndarray, percent: float) -> float:
    """The nearest-rank percentile (0..100; 50 is the median) of HxW `values` inside the mask. 0 for an empty mask."""
    inside = values[np.asarray(mask, dtype=bool)].ravel()
    if not inside.size:
        return 0.0
    rank = round((inside.size - 1) * min(max(percent, 0), 100) / 100)
    inside.sort()  # partitioning is a little faster, but many times slower on maps that are mostly 0
    return float(inside[rank])


def correlation_in(first: np.ndarray, second: np.ndarray, mask: np.ndarray) -> float:
    """Pearson correlation (-1..1) of two HxW maps inside the mask. 0 where either is flat or the mask is empty."""
    chosen = np.asarray(mask, dtype=bool)
    one, other = first[chosen].astype(np.float64), second[chosen].astype(np.float64)
    if one.size < 2:
        return 0.0
    one -= one.sum() / one.size
    other -= other.sum() / one.size
    scale = np.sqrt(np.vdot(one, one) * np.vdot(other, other))
    return float(np.vdot(one, other) / scale) if scale > 1e-8 * one.size else 0.0
