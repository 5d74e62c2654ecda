"""One image, prepared once for every sign that measures it."""

import functools
from collections.abc import Callable

import cv2
import numpy as np

from .artefacts import hair_mask, ink_mask, paint_over
from .colour import optical_density, to_lab
from .constancy import illumination, match_colour
from .field import field_of_view, without_padding
from .regions import signed_depth
from .scan import find_mass, tissue
from .segmentation import central_part, segment_lesion
from .shape import radius

WORKING_SIDE = 192
_FREE_OF_LESION = ("rgb", "lab", "grey", "is_greyscale", "field", "hair", "ink", "clean")


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _layer(compute: Callable[["Scene"], np.ndarray]) -> functools.cached_property[np.ndarray]:
    """Computed on first use and read-only, so that no sign can change what another sees."""
    return functools.cached_property(functools.wraps(compute)(lambda scene: _read_only(compute(scene))))


def _first_filled(*masks: np.ndarray) -> np.ndarray:
    return next(mask for mask in masks if mask.any())


class Scene:
    """One image. All arrays are read-only and, except `image`, HxW at the working size: 192 pixels on the long side."""

    def __init__(self, image: np.ndarray) -> None:
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise ValueError(f"a scene takes an RGB uint8 HxWx3 image, not {image.dtype} {image.shape}")
        self._image = _read_only(np.ascontiguousarray(image))

    @property
    def image(self) -> np.ndarray:
        """RGB uint8 as given, at its own size, which the masks do not match."""
        return self._image

    @_layer
    def rgb(self) -> np.ndarray:
        """RGB uint8 HxWx3, without black padding."""
        content = without_padding(self.image)
        scale = WORKING_SIDE / max(content.shape[:2])
        size = [max(round(side * scale), 8) for side in content.shape[1::-1]]
        return cv2.resize(content, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)

    @_layer
    def lab(self) -> np.ndarray:
        """CIELAB float32 HxWx3 of `rgb`: L* 0..100, a* green (-) to red (+), b* blue (-) to yellow (+)."""
        return to_lab(self.rgb)

    @_layer
    def grey(self) -> np.ndarray:
        """Float32 HxW: lightness L*, 0 (black) to 100 (white)."""
        return cv2.extractChannel(self.lab, 0).clip(0, 100)

    @functools.cached_property
    def is_greyscale(self) -> bool:
        """Whether the picture has next to no colour, as in a scan. Coloured annotations do not count."""
        red, green, blue = self.rgb[::4, ::4].astype(np.int16).transpose(2, 0, 1)
        return bool(np.count_nonzero(np.abs(red - green) + np.abs(green - blue) > 6) < 0.05 * red.size)

    @_layer
    def field(self) -> np.ndarray:
        """Bool HxW, never empty: the field of view, without dark corners or frame. All of a greyscale picture."""
        return np.ones(self.rgb.shape[:2], bool) if self.is_greyscale else field_of_view(self.rgb)

    @_layer
    def hair(self) -> np.ndarray:
        """Bool HxW, often empty: dark hairs and ruler lines. Empty in a greyscale picture."""
        return ~self.field if self.is_greyscale else hair_mask(self.rgb) & self.field

    @_layer
    def ink(self) -> np.ndarray:
        """Bool HxW, often empty: blue or violet pen strokes."""
        return ink_mask(self.lab) & self.field

    @_layer
    def clean(self) -> np.ndarray:
        """RGB uint8 HxWx3: `rgb` with hair and ink painted over."""
        return paint_over(self.rgb, self.hair | self.ink)

    @_layer
    def lesion(self) -> np.ndarray:
        """Bool HxW, never empty: the main lesion, in one piece without holes. A central ellipse if none stands out."""
        if self.is_greyscale:
            return find_mass(tissue(self), self.field)
        return segment_lesion(to_lab(self.clean) if self.hair.any() or self.ink.any() else self.lab, self.field)

    @_layer
    def depth(self) -> np.ndarray:
        """Float32 HxW: distance to the lesion's border in lesion radii; positive inside, negative outside."""
        return signed_depth(self.lesion) / np.float32(radius(self.lesion))

    @_layer
    def core(self) -> np.ndarray:
        """Bool HxW, never empty: the lesion's centre, deeper than half its greatest depth."""
        return self.depth >= self.depth.max() / 2

    @_layer
    def interior(self) -> np.ndarray:
        """Bool HxW, never empty: the lesion without its outer 0.15 radii, so that the edge is not taken for texture."""
        return _first_filled(self.depth > 0.15, self.lesion)

    @_layer
    def vicinity(self) -> np.ndarray:
        """Bool HxW, never empty: the lesion and the field within 0.3 radii of it, which holds any faint fringe."""
        return self.lesion | (self.field & (self.depth > -0.3))

    @_layer
    def rim(self) -> np.ndarray:
        """Bool HxW, never empty: the lesion's outer band, a quarter of its radius wide."""
        return _first_filled(self.lesion & (self.depth <= 0.25), self.lesion)

    @_layer
    def halo(self) -> np.ndarray:
        """Bool HxW, never empty: the band just outside the lesion, 0.4 of its radius wide."""
        return _first_filled(self.field & (self.depth < 0) & (self.depth >= -0.4), self.skin)

    @_layer
    def skin(self) -> np.ndarray:
        """Bool HxW, never empty: the surroundings, clear of the lesion's edge, hair and ink; else the whole field."""
        outside = self.field & ~(self.lesion | self.hair | self.ink)
        clear = outside & (self.depth < -0.25)
        return clear if np.count_nonzero(clear) >= 400 else _first_filled(outside, self.field)

    @_layer
    def balanced(self) -> np.ndarray:
        """CIELAB float32 HxWx3 of `clean`, with the light adjusted so that `skin` is about (69, 12, 16) with any
        camera and skin tone. Use it to name colours."""
        return to_lab(match_colour(self.clean, self.skin))

    @_layer
    def density(self) -> np.ndarray:
        """Float32 HxWx3: optical density of `clean` in red, green and blue light, above that of the evenly lit `skin`.
        0 on skin with any camera; about 0.3 on a tan lesion, 1.5 on a black one; negative where paler than skin."""
        density = optical_density(self.clean)
        density -= illumination(density, self.skin)
        return density

    @_layer
    def pigment(self) -> np.ndarray:
        """Float32 HxW: `density` in blue light, in which even faint brown shows. Blood and shadow raise it too."""
        return cv2.extractChannel(self.density, 2)

    @_layer
    def erythema(self) -> np.ndarray:
        """Float32 HxW: `density` in green light minus that in red. 0 on skin, about 0.1 if pink, 0.5 if blood red."""
        return self.density[..., 1] - self.density[..., 0]

    def with_lesion(self, mask: np.ndarray) -> "Scene":
        """The same picture with this bool HxW mask as its lesion, and the regions and skin-relative maps to match.
        An empty mask gives a central ellipse."""
        if mask.shape != self.rgb.shape[:2]:
            raise ValueError(f"the mask is {mask.shape} but the scene is {self.rgb.shape[:2]}: build it from scene.rgb")
        other = Scene(self.image)
        vars(other).update({name: vars(self)[name] for name in _FREE_OF_LESION if name in vars(self)})
        vars(other)["lesion"] = _read_only(mask.astype(bool) if mask.any() else central_part(mask))
        return other
