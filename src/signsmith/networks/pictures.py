"""Images as a ViT takes them."""

from collections.abc import Iterable

import numpy as np
from PIL import Image


def prepare(images: Iterable[np.ndarray], size: int = 224) -> np.ndarray:
    """RGB uint8 images of any shape as one uint8 array, (images, size, size, 3).

    They are squeezed rather than cropped or padded, so that no finding is cut off and no token is spent on a border.
    """
    return np.stack([Image.fromarray(image).resize((size, size), Image.Resampling.BICUBIC) for image in images])  # type: ignore[misc]
