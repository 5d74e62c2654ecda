"""An image whose file does not say which of its values is white: more than 8 bits, and no window."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from signsmith.errors import InputError

_FULL_WORDS = (32767, 65535)  # what text, borders and stuck sensors are written as
_LARGEST_MARK = 0.01  # of the pixels, all at the highest value
_SAMPLED_SIDE = 128
_LOW_BITS_IN_USE = 0.1  # of the pixels that are not zero


class Extent(NamedTuple):
    """Where an image's values lie, padding and stray values aside."""

    low: float
    high: float
    bright: float  # the upper decile
    is_float: bool
    bits: int | None


@dataclass(frozen=True, eq=False, repr=False)
class DeepImage:
    values: np.ndarray  # grey or RGB, of any numeric type
    bits: int | None = None  # as its file declares them, if under 16: a whole word says nothing of what it holds
    is_inverted: bool = False
    padding: np.ndarray | None = None
    alpha: np.ndarray | None = None
    profile: bytes | None = None  # ICC

    @cached_property
    def floats(self) -> np.ndarray:
        """NaN where there is no value."""
        floats = self.values.astype(np.float32, order="C")
        if self.values.dtype.kind == "f":
            if not (finite := np.isfinite(floats)).any():
                raise InputError("The image has no pixels that are finite numbers.")
            floats[~finite] = np.nan
        if self.padding is not None:
            floats[self.padding] = np.nan
        return floats

    @property
    def digest(self) -> str:
        """Of the stored values, so that an image is the same one on any scale."""
        digest = hashlib.sha256(str((self.values.shape, self.bits, self.is_inverted)).encode())
        for array in (self.floats, self.alpha):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @cached_property
    def extent(self) -> Extent:
        import cv2  # an ordinary photograph is predicted without it

        values = self.floats
        counted = values > np.fmin.reduce(values, None)  # the lowest value is background, or padding that has no tag
        for word in _FULL_WORDS:
            counted &= values != word
        highest = values == np.fmax.reduce(values, None)
        if highest.mean() < _LARGEST_MARK:
            counted &= ~highest
        if not counted.any():
            counted, values = np.ones_like(counted), np.nan_to_num(values)
        sample = values[counted]
        middle, bright = np.quantile(sample[:: 1 + sample.size // _SAMPLED_SIDE**2], (0.5, 0.9))
        # A median of neighbours removes hot pixels and lines, and keeps a small bright lesion, as no quantile would.
        smooth = cv2.medianBlur(np.where(counted, values, np.float32(middle)), 3)
        inner = smooth[1:-1, 1:-1] if min(smooth.shape[:2]) > 2 else smooth
        return Extent(float(inner.min()), float(inner.max()), float(bright), self.values.dtype.kind == "f", self.bits)

    def eight_bits(self, black: float, white: float) -> np.ndarray:
        """Padding is black, and values beyond the ends are clipped."""
        levels = self.floats - black
        levels *= 255 / ((white - black) or 1)
        levels.clip(0, 255, out=levels).round(out=levels)
        return np.fmax(255 - levels if self.is_inverted else levels, 0).astype(np.uint8)


def declared_bits(bits: int) -> int | None:
    return bits if bits < 16 else None


def shifted_down(values: np.ndarray, bits: int, shift: int) -> np.ndarray:
    """The `bits` that a file says it keeps `shift` places up in each word. Some writers say so and leave them low."""
    is_low = DeepImage(values).extent.high < 2**bits and (
        np.count_nonzero(values & (2**shift - 1) > 1) > _LOW_BITS_IN_USE * np.count_nonzero(values)
    )
    return values if is_low else values >> shift
