"""Finding the lesion in a colour picture."""

import functools

import cv2
import numpy as np

from .constancy import illumination
from .regions import as_bytes, fill_holes, grow, label_parts, percentile_in
from .texture import blur, shrunk

FRINGE = 0.8  # of Otsu's threshold, which alone cuts off a lesion's pale fringe
FAINTEST = 0.5  # Delta E below which nothing stands out
PEAK = 0.25  # of the strongest central difference: for a tiny lesion, Otsu would split the skin instead


def otsu(values: np.ndarray, mask: np.ndarray) -> float:
    """The threshold that best splits HxW `values` inside the mask in two (Otsu's method). 0 for an empty mask."""
    ordered = np.sort(values[np.asarray(mask, dtype=bool)], axis=None).astype(np.float64)
    if ordered.size < 2:
        return float(ordered.sum())
    below = np.arange(1.0, ordered.size)
    split = (np.square((ordered[:-1] - ordered.sum() / ordered.size).cumsum()) / (below * below[::-1])).argmax()
    return float(ordered[split] + ordered[split + 1]) / 2


@functools.lru_cache(maxsize=16)
def _off_centre(shape: tuple[int, ...]) -> np.ndarray:
    """0 at the frame's centre and 1 at the middle of each side."""
    y, x = (((np.arange(side, dtype=np.float32) + 0.5) * 2 / side - 1) ** 2 for side in shape)
    return np.sqrt(y[:, None] + x)


def central_part(mask: np.ndarray) -> np.ndarray:
    """Bool HxW, never empty: the mask's part that is largest and nearest the centre, holes filled.
    An empty mask gives a central ellipse."""
    off_centre = _off_centre(mask.shape)
    count, labels = label_parts(mask)
    if not count:
        return off_centre <= max(0.35, off_centre.min())
    inside = labels > 0
    weights = np.bincount(labels[inside], np.exp(-5 * np.square(off_centre[inside])))
    return fill_holes(labels == int(weights.argmax()))


def _intruders(found: np.ndarray, seen: np.ndarray, off_centre: np.ndarray) -> np.ndarray:
    """Parts that come in from the field's edge and stay away from the centre: stickers, clothes, shadows."""
    count, labels = label_parts(found)
    edge = ~grow(seen, -2)
    edge[0] = edge[-1] = edge[:, 0] = edge[:, -1] = True
    intrudes = np.bincount(labels[edge], minlength=count + 1) > 8
    intrudes[labels[off_centre < 0.2]] = intrudes[0] = False
    return grow(intrudes.take(labels), 3)


def _difference_from(lab: np.ndarray, outskirts: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Colour difference in which tint counts most and paleness least, since shadow and shine change only lightness."""
    light, red, yellow = cv2.split(blur(cv2.copyTo(lab - illumination(lab, outskirts), as_bytes(seen)), 1))
    return np.sqrt(np.minimum(light, light / 2) ** 2 + 1.5 * red**2 + 2 * yellow**2)


def segment_lesion(lab: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Bool HxW, never empty: the central patch of a CIELAB picture whose colour differs from the field's outskirts."""
    height, width = field.shape
    size = (max(width // 2, 1), max(height // 2, 1))
    seen = cv2.resize(as_bytes(field), size, interpolation=cv2.INTER_NEAREST) > 0
    if not seen.any():
        return central_part(field)
    off_centre = _off_centre(seen.shape)
    outskirts = seen & (off_centre >= percentile_in(off_centre, seen, 70))
    difference = _difference_from(shrunk(lab, size), outskirts, seen)
    middle = seen & (off_centre < 1.1)
    split = otsu(difference, middle)
    intruders = _intruders(difference > split, seen, off_centre)
    if intruders.any():
        difference[intruders] = 0
        split = otsu(difference, middle & ~intruders)
    peak = percentile_in(difference, off_centre < 0.5, 100)
    level = max(FRINGE * split, PEAK * peak, FAINTEST)
    found = (cv2.resize(difference, (width, height)) > level) & field
    return central_part(grow(grow(found, -2), 3) & field)
