"""The field of view: what is left of a picture without its padding, frame and dark corners."""

import cv2
import numpy as np

from .regions import as_bytes, grow, largest_part

PADDED_SIDE = 512
BLACK = 14  # the brightest that padding gets after JPEG compression


def padded(image: np.ndarray) -> np.ndarray:
    """RGB uint8 512x512x3: the image scaled to fit, and centred on black."""
    from PIL import Image, ImageOps

    if min(image.shape[:2]) * PADDED_SIDE * 2 <= max(image.shape[:2]):  # Pillow would round the short side to 0
        image = cv2.resize(image, (PADDED_SIDE, 1) if image.shape[1] > image.shape[0] else (1, PADDED_SIDE))
    return np.array(ImageOps.pad(Image.fromarray(image), (PADDED_SIDE, PADDED_SIDE)))


def without_padding(image: np.ndarray) -> np.ndarray:
    """RGB uint8: the image without its outer black rows and columns; whole, if that would leave under a tenth."""
    if min(max(image[0, 0].tolist()), max(image[-1, -1].tolist())) > BLACK:  # two corners touch all four sides
        return image
    lit = cv2.bitwise_not(cv2.inRange(image, np.zeros(3), np.full(3, BLACK, float)))
    left, top, width, height = cv2.boundingRect(lit)
    spans_frame = width == image.shape[1] or height == image.shape[0]
    if width * height < 0.1 * lit.size and not spans_frame:
        return image
    return image[top : top + height, left : left + width]


def field_of_view(rgb: np.ndarray) -> np.ndarray:
    """Bool HxW, never empty: the lit, convex part of an RGB uint8 picture, without dark corners or a dark frame."""
    red, green, blue = cv2.split(rgb)
    light = cv2.blur(cv2.max(cv2.max(red, green), blue), (3, 3))
    levels = np.sort(light[::3, ::3], axis=None, kind="stable")  # for bytes, by far the fastest kind
    lit = light > int(0.4 * levels[int(0.85 * levels.size)])
    whole = np.ones(light.shape, bool)
    if np.count_nonzero([lit[0, 0], lit[0, -1], lit[-1, 0], lit[-1, -1]]) > 2:  # optics darken corners in pairs
        return whole
    contours, _ = cv2.findContours(as_bytes(largest_part(lit)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return whole
    hull = cv2.fillConvexPoly(np.zeros(np.add(light.shape, 2), np.uint8), cv2.convexHull(contours[0]) + 1, (1,))
    field = grow(hull, -0.025 * max(light.shape))[1:-1, 1:-1].copy()
    return field if np.count_nonzero(field) > 0.2 * field.size else whole
