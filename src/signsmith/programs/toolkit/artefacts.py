"""Hair, glare and ink: finding them, and painting over them. Sizes suit the scene's working size."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from .colour import median_colour
from .regions import as_bytes, grow, label_parts
from .texture import blur


def _strands(mask: np.ndarray, shortest: float, fullest: float) -> Iterator[np.ndarray]:
    """Each part whose diagonal is at least `shortest`, and that fills under `fullest` of that length squared."""
    contours, _ = cv2.findContours(as_bytes(mask), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    labels = label_parts(mask)[1]
    for contour in contours:
        if (length := math.hypot(*cv2.boundingRect(contour)[2:])) >= shortest:
            x, y = contour[0, 0]
            if np.count_nonzero(part := labels == labels[y, x]) < fullest * length**2:
                yield part


def _strokes(length: int, directions: int) -> list[np.ndarray]:
    reach = length // 2
    angles = np.arange(directions) * np.pi / directions
    ends = np.rint(reach * np.column_stack([np.cos(angles), np.sin(angles)])).astype(int).tolist()
    blank = np.zeros((length, length), np.uint8)
    return [cv2.line(blank.copy(), (reach - x, reach - y), (reach + x, reach + y), (1,)) for x, y in ends]


_STROKES = _strokes(9, 12)
_SQUARE = np.ones((5, 5), np.uint8)


def hair_mask(rgb: np.ndarray) -> np.ndarray:
    """Bool HxW: long, thin, dark strands (hairs, ruler lines) in an RGB uint8 picture."""
    red = cv2.extractChannel(rgb, 0)  # vessels and brown pigment are faintest in red light; hair is not
    # The median alone follows every edge, and the closing alone takes the gaps between glints for strands.
    around = cv2.min(cv2.medianBlur(cv2.medianBlur(red, 5), 5), cv2.morphologyEx(red, cv2.MORPH_CLOSE, _SQUARE))
    thin = as_bytes(cv2.subtract(around, red) > around // 32 + 3)
    straight = np.zeros_like(thin)
    for stroke in _STROKES:
        fits = cv2.erode(thin, stroke, borderValue=(0,))
        if cv2.hasNonZero(fits):
            straight |= cv2.dilate(fits, stroke)
    # A strand at an angle between two strokes matches them only here and there, so join the matches along it.
    hair = np.zeros(thin.shape, bool)
    for strand in _strands(thin & cv2.dilate(straight, np.ones((7, 7), np.uint8)), 24, 0.2):
        hair |= strand
    return grow(hair, 1)


def glare_mask(lab: np.ndarray) -> np.ndarray:
    """Bool HxW: small pale spots much brighter than their surroundings (reflections, bubbles) in a CIELAB picture."""
    lightness = cv2.extractChannel(lab, 0)
    bright = cv2.morphologyEx(lightness, cv2.MORPH_TOPHAT, np.ones((7, 7), np.uint8)) > 14
    return bright & (lightness > 60) & (lab[..., 1] ** 2 + lab[..., 2] ** 2 < 20**2)


def ink_mask(lab: np.ndarray) -> np.ndarray:
    """Bool HxW: long blue or violet pen strokes in a CIELAB picture. Broad or central blue counts as pigment."""
    ink = np.zeros(lab.shape[:2], bool)
    lightness, _, yellowness = median_colour(lab, ~ink)
    blue = (lab[..., 2] < min(3, yellowness - 9)) & (lab[..., 0] < lightness - 5)
    if np.count_nonzero(blue) < 40:
        return ink
    height, width = blue.shape
    for strand in _strands(blue, 30, 0.16):
        y, x = np.nonzero(strand)
        if np.mean(np.hypot(x - width / 2, y - height / 2) < 0.15 * max(height, width)) < 0.2:
            ink |= strand
    return grow(ink, 2)


def paint_over(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """RGB uint8 HxWx3: the picture with the masked pixels filled in smoothly from their surroundings."""
    painted = rgb.copy()
    hidden = np.asarray(mask, dtype=bool).copy()
    for sigma in (1.5, 6, 24):
        if not hidden.any():
            break
        known = cv2.cvtColor(painted, cv2.COLOR_RGB2RGBA)  # the opaque fourth channel sums the weights
        sums = blur(cv2.copyTo(known, as_bytes(~hidden)), sigma).reshape(-1, 4)
        places = np.flatnonzero(hidden)
        places = places[sums[places, 3] > 0.03 * 255]
        near = sums.take(places, axis=0)
        painted.reshape(-1, 3)[places] = np.rint(255 * near[:, :3] / near[:, 3:]).clip(0, 255)
        hidden.reshape(-1)[places] = False
    return painted
