"""Changes of acquisition that frozen models are tested under. Their strengths are fixed here, before any test."""

import io
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image, ImageEnhance

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.pixels import PixelStore

PLAIN = "plain"
BRIGHTNESS, CONTRAST, JPEG_QUALITY = 0.8, 0.8, 30
BLUR = 1 / 256  # the Gaussian's standard deviation, as a share of the longer side


def _compressed(image: np.ndarray) -> np.ndarray:
    Image.fromarray(image).save(content := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return np.array(Image.open(content))


SHIFTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "brightness": lambda image: np.array(ImageEnhance.Brightness(Image.fromarray(image)).enhance(BRIGHTNESS)),
    "contrast": lambda image: np.array(ImageEnhance.Contrast(Image.fromarray(image)).enhance(CONTRAST)),
    "jpeg": _compressed,
    "blur": lambda image: cv2.GaussianBlur(image, (0, 0), BLUR * max(image.shape[:2])),
}


class _ShiftedPixels(PixelStore):
    """A view of another store. It keeps that store's digests, so caches must tell shifts apart themselves."""

    def __init__(self, source: PixelStore, shift: str) -> None:
        self.digests, self.shapes, self._source, self._shift = source.digests, source.shapes, source, SHIFTS[shift]

    def __getitem__(self, index: int) -> np.ndarray:
        return self._shift(self._source[index])


def shifted(cohort: Cohort, shift: str) -> Cohort:
    return cohort if shift == PLAIN else replace(cohort, pixels=_ShiftedPixels(cohort.pixels, shift))
