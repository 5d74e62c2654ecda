"""Which stored values are black and white in a deep image. A cohort has one scale, and its models keep it."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Self

from pydantic import Field, FiniteFloat, model_validator

from signsmith.cohort.deep_image import DeepImage, Extent
from signsmith.storage import Record

Range = tuple[float, float]  # black, white

OFF_SCALE = "that lie far off the scale are taken to be of another depth, and read by that"
FEWEST_IMAGES = 3  # to tell an odd one among them
_ODD_SHARE = 0.05  # of the images at each end, and at least one, have no say in a cohort's range
_FOREIGN = 4  # times a range's reach: an image this bright was stored at another depth
_FULL = 0.9  # of a depth, which dim images of a greater one seldom just reach
_DARK = 1 / 16  # of a range
_LEAST_FILL = 1 / 8  # of a usual range, or a cohort gets a closer one
_SIGNED: tuple[Range, ...] = ((-1, 1), (-1024, 3071), (-2048, 2047), (-32768, 32767))  # the second is CT's
_COHORT_RANGES = (*((0, 2**bits - 1) for bits in (1, *range(8, 33, 2))), *_SIGNED)
# Far apart, so that a dim image is not taken for a shallower one.
_LONE_RANGES = (*((0, 2**bits - 1) for bits in (1, *range(8, 33, 4))), *_SIGNED)


class Scale(Record):
    """With no range, there were no deep images to choose one from, and each is read by its own depth."""

    range: tuple[FiniteFloat, FiniteFloat] | None = None
    bits: int | None = Field(default=None, ge=1, le=16)  # that most of the cohort's files declared
    by_brightest_pixel: bool = False  # how the models of 0.2.0 were trained

    @model_validator(mode="after")
    def _black_is_below_white(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("its scale's black is not below its white")
        return self

    @property
    def identity(self) -> list[str]:
        """What it adds to a model's fingerprint."""
        return [f"{self.range} {self.bits}"] if self.range else []

    def range_of(self, extent: Extent) -> Range:
        """It depends on no other image."""
        if self.range and self.holds(extent):
            factor = _factor(extent, self.bits)
            return self.range[0] / factor, self.range[1] / factor
        if extent.bits:
            return 0, 2**extent.bits - 1
        return _usual(extent, _LONE_RANGES) or _rounded(extent)

    def holds(self, extent: Extent) -> bool:
        """False for an image that is plainly in other units, and would come out all white or all black."""
        if not self.range:
            return False
        reach = max(map(abs, self.range))
        is_fractions = extent.is_float and _usual(extent, [(0, 1)]) and reach >= 255
        return not is_fractions and extent.bright * _factor(extent, self.bits) <= _FOREIGN * reach

    def darkens(self, extent: Extent) -> bool:
        black, white = self.range_of(extent)
        return extent.high - black < _DARK * (white - black)

    def in_words(self) -> str:
        if self.range:
            black, white = (f"{value:,.10g}" for value in self.range)
            return f"on one scale, from {black} for black to {white} for white"
        if self.by_brightest_pixel:
            return (
                "as signsmith 0.2.0 read them for this model: each on a scale of its own, which one stray pixel can "
                "change. Train again for one scale"
            )
        return (
            "each by the depth that it declares or seems to have (8, 12, 16 or more bits), "
            "for want of deep images in training to set a scale by"
        )


def choose_scale(extents: Sequence[Extent]) -> Scale:
    """For a cohort's deep images, whatever their order. The range is round, so it is no patient's own value."""
    if len(extents) < FEWEST_IMAGES:
        return Scale()
    declared = Counter(each.bits or 0 for each in extents)
    bits = max(sorted(declared), key=declared.__getitem__) or None
    extents = extents if bits else _shallowest(extents)
    odd = max(1, int(_ODD_SHARE * len(extents)))
    low = sorted(each.low * _factor(each, bits) for each in extents)[odd]
    high = sorted(each.high * _factor(each, bits) for each in extents)[-1 - odd]
    whole = Extent(low, high, high, sum(each.is_float for each in extents) > odd, bits)
    for ranges in ([(0, 2**bits - 1)] if bits else [], _COHORT_RANGES):
        if usual := _usual(whole, ranges):
            filled = high if usual[1] <= 255 else high - low  # pale 8-bit pictures keep their tones in any type
            if filled >= _LEAST_FILL * (usual[1] - usual[0]) or low == high:
                return Scale(range=usual, bits=bits)
    return Scale(range=_rounded(whole), bits=bits)


def range_by_brightest_pixel(image: DeepImage) -> Range:
    low, high = float(image.values.min()), float(image.values.max())
    if not math.isfinite(high - low):
        return Scale().range_of(image.extent)
    tops = (1, 255, 1023, 4095, 65535)[image.values.dtype.kind in "ui" :]
    return (0, next(top for top in tops if high <= top)) if 0 <= low <= high <= tops[-1] else (low, high)


def _shallowest(extents: Sequence[Extent]) -> Sequence[Extent]:
    """Of a cohort that plainly mixes depths: some images just fill one, and all the others are far off it."""
    for white in (255, 1023, 4095, 16383):
        inside = [each for each in extents if not each.is_float and _usual(each, [(0, white)])]
        is_apart = len(inside) == sum(map(Scale(range=(0, white)).holds, extents))
        is_many = len(inside) >= max(FEWEST_IMAGES, _ODD_SHARE * len(extents))
        if is_apart and is_many and max(each.high for each in inside) >= _FULL * white:
            return inside
    return extents


def _factor(extent: Extent, bits: int | None) -> float:
    """From the depth that an image declares to the one that its cohort does."""
    return (2**bits - 1) / (2**extent.bits - 1) if bits and extent.bits else 1


def _usual(extent: Extent, ranges: Sequence[Range]) -> Range | None:
    """The first that holds the values, give or take some noise. A signed one must be needed."""
    for black, white in ranges:
        fits = extent.low >= black - (extent.high - black) / 16 and extent.high <= white + (white - black) / 64
        if fits and (extent.is_float or white > 1) and (black == 0 or extent.low < black / 16):
            return black, white
    return None


def _rounded(extent: Extent) -> Range:
    step = 2.0 ** (math.floor(math.log2(extent.high - extent.low or abs(extent.high) or 1)) - 2)
    return math.floor(extent.low / step) * step, (math.floor(extent.high / step) + 1) * step
