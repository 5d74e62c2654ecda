"""Images as every network takes them: square, and with standardised colours."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

SIZE = 224
Embed = Callable[[Sequence[np.ndarray]], np.ndarray]  # from RGB uint8 images to one row each


class Colours(NamedTuple):
    """The mean and standard deviation of each channel, from 0 to 1, in the images that a network was trained on."""

    centre: Sequence[float]
    spread: Sequence[float]


IMAGENET = Colours((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def prepare(images: Iterable[np.ndarray], size: int = SIZE) -> np.ndarray:
    """RGB uint8 images of any shape as one uint8 array, (images, size, size, 3).

    They are squeezed rather than cropped or padded, so that no finding is cut off and no token is spent on a border.
    """
    from PIL import Image  # which the training sandbox lacks

    return np.stack([Image.fromarray(image).resize((size, size), Image.Resampling.BICUBIC) for image in images])  # type: ignore[misc]


def standardised(pixels: "Tensor", colours: Colours = IMAGENET) -> "Tensor":
    """From prepared pixels to float32 (images, 3, size, size)."""
    scaled = pixels / 255
    return ((scaled - scaled.new_tensor(colours.centre)) / scaled.new_tensor(colours.spread)).permute(0, 3, 1, 2)
