"""The classical baseline: a forest on colour histograms, co-occurrence and local binary texture, and one threshold."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from skimage import feature, measure  # each loads its functions on first use

from signsmith.evals.arms import Arm, Description
from signsmith.evals.baselines import VERSION, Bench

SIDE = 256
BINS, GREY_LEVELS = 8, 32
TEXTURES = ("contrast", "correlation", "energy", "homogeneity")


def arms(bench: Bench) -> Iterator[Arm]:
    arm = Description(name="handcrafted", title="Handcrafted + RF", group="baselines", settings=VERSION)
    yield bench.on_features(arm, "forest", lambda: handcrafted)


def handcrafted(images: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack([_features(image) for image in images])


def _features(image: np.ndarray) -> np.ndarray:
    size = [max(16, round(side * SIDE / max(image.shape[:2]))) for side in image.shape[1::-1]]
    image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if max(image.shape) > SIDE else cv2.INTER_CUBIC)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    channels = np.dstack([image, cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL)]).reshape(-1, 6).T
    colour = [np.bincount(channel // (256 // BINS), minlength=BINS) / grey.size for channel in channels]
    levels = grey // (256 // GREY_LEVELS)
    pairs = feature.graycomatrix(levels, (1, 3), (0, np.pi / 2), GREY_LEVELS, symmetric=True, normed=True)
    texture = [feature.graycoprops(pairs, name).mean(1) for name in TEXTURES]
    codes = feature.local_binary_pattern(grey, 8, 1, "uniform").astype(int)
    patterns = np.bincount(codes.ravel(), minlength=10) / grey.size
    return np.concatenate([*colour, *texture, patterns, _shape_of_darkest_region(grey)])


def _shape_of_darkest_region(grey: np.ndarray) -> list[float]:
    _, dark = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    if not dark.any():
        return [0] * 5
    regions = measure.label(dark)
    largest = np.bincount(regions.ravel())[1:].argmax() + 1
    [region] = measure.regionprops((regions == largest).astype(np.uint8))
    area = region.area
    return [area / grey.size, region.perimeter**2 / area, region.solidity, region.extent, region.eccentricity]
