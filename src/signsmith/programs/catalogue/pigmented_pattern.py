"""How pigment is laid out within a lesion. Most signs read several depths of pigment, not one outline."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from signsmith.programs import toolkit as tk

TOPICS = ("melanoma", "melanocytic", "nevus", "naevus", "nevi", "mole", "pigmented", "skin", "dermoscopy")
FINE, COARSE = 1.2, 3.0
DEPTHS = (5, 25, 45, 65, 85)
HALF = np.s_[::2, ::2]  # the pixels that `cv2.pyrDown` keeps, after smoothing by a sigma of 1
RING_AREAS = (np.arange(16) + 0.5) / 8
MIRRORS = np.add.outer(np.arange(48), np.arange(48)).ravel() % 48  # for each pair of rays, the line that swaps them


@tk.shared
def _pigment(scene: tk.Scene, sigma: float) -> np.ndarray:
    return tk.blur(scene.pigment, sigma)


@tk.shared
def _layers(scene: tk.Scene, sigma: float) -> list[np.ndarray]:
    """For each of `DEPTHS`: where, in a box round the vicinity, pigment is deeper than in that share of the lesion."""
    left, top, width, height = cv2.boundingRect(tk.as_bytes(scene.vicinity))
    box = np.s_[top : top + height, left : left + width]
    pigment, vicinity = _pigment(scene, sigma)[box].copy(), scene.vicinity[box].copy()
    ordered = np.sort(pigment[scene.lesion[box]])
    return [vicinity & (pigment >= ordered[round((len(ordered) - 1) * depth / 100)]) for depth in DEPTHS]


@tk.shared
def _outlines(scene: tk.Scene, sigma: float) -> list[Sequence[np.ndarray]]:
    layers = _layers(scene, sigma)
    return [cv2.findContours(tk.as_bytes(layer), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0] for layer in layers]


@tk.shared
def _hull(scene: tk.Scene, sigma: float, layer: int) -> tuple[float, float]:
    """The share of its convex hull that a layer leaves empty, and the length round that hull."""
    hull = cv2.convexHull(np.concatenate(_outlines(scene, sigma)[layer]))
    girth = cv2.arcLength(hull, True)
    return 1 - int(np.count_nonzero(_layers(scene, sigma)[layer])) / (cv2.contourArea(hull) + girth / 2 + 1), girth


@tk.shared
def _inwards(scene: tk.Scene) -> tuple[np.ndarray, np.ndarray]:
    """At half size: the x and y of a unit step towards the lesion's centre."""
    centre_x, centre_y = tk.centroid(scene.lesion)
    x = centre_x - np.arange(0, scene.lesion.shape[1], 2, dtype=np.float32)
    y = centre_y - np.arange(0, scene.lesion.shape[0], 2, dtype=np.float32)[:, None]
    distance = np.sqrt(x * x + (y * y + 1e-6))
    return x / distance, y / distance


@tk.shared
def _slopes(scene: tk.Scene, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """At half size: how steeply pigment deepens, and how much of that is towards the lesion's centre."""
    slopes = (cv2.Sobel(_pigment(scene, sigma), -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    across, down = (slope[HALF].copy() for slope in slopes)
    x, y = _inwards(scene)
    return np.sqrt(across * across + down * down) + 1e-6, across * x + down * y


def _disorder(scene: tk.Scene, region: np.ndarray) -> float:
    steepness, inward = _slopes(scene, FINE)
    inside = region[HALF].copy()
    return 1 - tk.ratio(inward[inside].sum(), steepness[inside].sum())


@tk.shared
def _smooth_lightness(scene: tk.Scene) -> np.ndarray:
    return tk.blur(scene.balanced[..., 0], 1.5)


@tk.shared
def _darkest(scene: tk.Scene, percent: int = 60) -> np.ndarray:
    lightness = _smooth_lightness(scene)
    return scene.lesion & (lightness <= tk.percentile_in(lightness, scene.lesion, percent))


def _centrality(scene: tk.Scene, part: np.ndarray) -> float:
    return tk.ratio(tk.mean_in(scene.depth, part), tk.mean_in(scene.depth, scene.lesion))


@tk.shared
def _half_pigment(scene: tk.Scene) -> np.ndarray:
    return np.maximum(cv2.pyrDown(scene.pigment), 0)


@tk.shared
def _mirror_view(scene: tk.Scene) -> tuple[np.ndarray, tuple[float, float]]:
    """At half size: what is near enough to the lesion to be mirrored, and the centre of its pigment."""
    near = scene.field & (scene.depth > -0.6)
    return tk.as_bytes(near[HALF]), tk.centroid(_half_pigment(scene) * scene.vicinity[HALF])


def _best_mirror_mismatch(scene: tk.Scene, values: np.ndarray) -> tuple[float, float]:
    """Mean square of what the best of all mirror lines fails to match in a half-size map, and that of the map."""
    near, centre = _mirror_view(scene)
    reach = 1.4 * tk.radius(scene.lesion) / 2
    rays = cv2.warpPolar(cv2.copyTo(values, near), (16, 48), centre, reach, cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS)
    products = (rays * RING_AREAS) @ rays.T / rays.size
    power = float(products.trace())
    return max(power - float(np.bincount(MIRRORS, products.ravel()).max()), 0), power


@tk.sign(
    definition=(
        "Irregularity of the pigmented area's shape: the share of its convex hull left empty, averaged over five "
        "depths of pigment."
    ),
    rationale="At every depth of pigment a mole is a round patch, and a melanoma an irregular one.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def irregular_pigment_shape(scene: tk.Scene) -> float:
    return sum(_hull(scene, FINE, layer)[0] for layer in range(len(DEPTHS))) / len(DEPTHS)


@tk.sign(
    definition=(
        "Irregularity of the outermost, faint border of pigment: the share of its convex hull that lies in bays and "
        "gaps."
    ),
    rationale="A melanoma advances unevenly, which shows first in its faint outer pigment.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def irregular_outer_border(scene: tk.Scene) -> float:
    return (_hull(scene, COARSE, 0)[0] + _hull(scene, COARSE, 1)[0]) / 2


@tk.sign(
    definition="Irregularity of the shape of the lesion's darker 60%: the share of its convex hull that lies in bays.",
    rationale="The dark part of a mole is a round core, and that of a melanoma is irregular.",
    higher_in="melanoma|malignant",
    region="_darkest",
)
def irregular_dark_area_shape(scene: tk.Scene) -> float:
    return 1 - tk.solidity(_darkest(scene))


@tk.sign(
    definition=(
        "How jagged the pigment's border is: log2 of its length over that of its convex hull, at five depths of "
        "pigment."
    ),
    rationale="Irregular growth makes the edge of the pigment long and winding.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def jagged_pigment_border(scene: tk.Scene) -> float:
    lengths = [sum(cv2.arcLength(each, True) for each in outlines) for outlines in _outlines(scene, FINE)]
    winding = sum(length / (_hull(scene, FINE, layer)[1] + 1) for layer, length in enumerate(lengths))
    return math.log2(max(winding / len(DEPTHS), 0.25))


@tk.sign(
    definition=(
        "How patchy the pigment is: log2 of the number of its islands and gaps, averaged over five depths of pigment."
    ),
    rationale="Pigment in a melanoma is uneven and breaks into patches.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def patchy_pigment(scene: tk.Scene) -> float:
    return math.log2(sum(map(len, _outlines(scene, COARSE))) / len(DEPTHS))


@tk.sign(
    definition=(
        "How blotchy the pigment is: log2 of its summed rises and falls, for the lesion's radius and depth of pigment."
    ),
    rationale="One smooth mound of pigment scores low, and many uneven blotches score high.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def blotchy_pigment(scene: tk.Scene) -> float:
    total = 4 * float(_slopes(scene, COARSE)[0][scene.vicinity[HALF]].sum()) / tk.radius(scene.lesion)
    return math.log2(0.1 + total / (abs(tk.percentile_in(_pigment(scene, COARSE), scene.lesion, 90)) + 0.02))


@tk.sign(
    definition=(
        "Uneven distribution of pigment: 0 where it deepens towards the lesion's centre everywhere, 1 where in no set"
        " direction."
    ),
    rationale="Pigment in a mole is orderly and concentric, and in a melanoma it is chaotic.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def uneven_pigment_distribution(scene: tk.Scene) -> float:
    steepness, inward = _slopes(scene, COARSE)
    return 1 - tk.mean_in(inward / steepness, scene.vicinity[HALF])


@tk.sign(
    definition=(
        "Uneven pigment in the lesion's outer band: the share of its change that is not a steady fading outwards."
    ),
    rationale="A mole fades evenly at its edge.",
    higher_in="melanoma|malignant",
    region="rim",
)
def uneven_pigment_at_edge(scene: tk.Scene) -> float:
    return _disorder(scene, scene.rim)


@tk.sign(
    definition="Uneven pigment in the lesion's centre: the share of its change that is not a steady deepening inwards.",
    rationale="A mole is often darkest at its very centre.",
    region="core",
)
def uneven_pigment_at_centre(scene: tk.Scene) -> float:
    return _disorder(scene, scene.core)


@tk.sign(
    definition=(
        "Uneven spread of pigment into the surrounding skin: the share of its change there that is not a steady "
        "fading outwards."
    ),
    rationale="Pigment that spreads in patches beyond the border is a warning sign.",
    higher_in="melanoma|malignant",
    region="halo",
)
def uneven_pigment_spread(scene: tk.Scene) -> float:
    return _disorder(scene, scene.halo)


@tk.sign(
    definition="Asymmetry of pigment: how far apart the centres of its faint and deep layers lie, in lesion radii.",
    rationale="In a symmetric lesion every depth of pigment has the same centre.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def pigment_layer_asymmetry(scene: tk.Scene) -> float:
    centres = [tk.centroid(layer) for layer in _layers(scene, COARSE)]
    middle = [sum(axis) / len(DEPTHS) for axis in zip(*centres, strict=True)]
    return math.sqrt(sum(math.dist(each, middle) ** 2 for each in centres) / len(DEPTHS)) / tk.radius(scene.lesion)


@tk.sign(
    definition="Asymmetry of the darkest tenth of the lesion: the distance of its centre from the lesion's, in radii.",
    rationale="An off-centre dark area suggests a new clone of cells.",
    higher_in="melanoma|malignant",
)
def dark_area_asymmetry(scene: tk.Scene) -> float:
    return math.dist(tk.centroid(_darkest(scene, 10)), tk.centroid(scene.lesion)) / tk.radius(scene.lesion)


@tk.sign(
    definition=(
        "How central the darker 60% of the lesion is: its mean distance from the border over that of the whole lesion."
    ),
    rationale="A mole's darker pigment lies at its centre.",
    lower_in="melanoma|malignant",
    region="_darkest",
)
def central_dark_pigment(scene: tk.Scene) -> float:
    return _centrality(scene, _darkest(scene))


@tk.sign(
    definition=(
        "How deep within the lesion its palest 15% lies: its mean distance from the border over that of the whole "
        "lesion."
    ),
    rationale="A mole is palest at its edge, while a melanoma can lose pigment from within.",
    higher_in="melanoma|malignant",
)
def pale_areas_within(scene: tk.Scene) -> float:
    pale = scene.interior & (_smooth_lightness(scene) >= tk.percentile_in(_smooth_lightness(scene), scene.interior, 85))
    return _centrality(scene, pale)


@tk.sign(
    definition="Uneven pigment: the mean depth of the paler gaps and bays between darker areas, in optical density.",
    rationale="A melanoma has lighter areas among its dark ones.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def uneven_pigment_gaps(scene: tk.Scene) -> float:
    # The pigment that it would take to fill every hollow narrower than a sixth of the picture.
    gaps = cv2.morphologyEx(_pigment(scene, FINE)[HALF].copy(), cv2.MORPH_BLACKHAT, np.ones((15, 15), np.uint8))
    return tk.mean_in(gaps, scene.vicinity[HALF])


@tk.sign(
    definition="Asymmetry of the pigment about the mirror line that matches best, from 0 (symmetric) to 1.",
    rationale="No line divides a melanoma into matching halves.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def pigment_mirror_asymmetry(scene: tk.Scene) -> float:
    return math.sqrt(tk.ratio(*_best_mirror_mismatch(scene, _half_pigment(scene))))


@tk.sign(
    definition="Asymmetry of pink colour about the mirror line that matches best, in optical density.",
    rationale="A pink area on one side of a pigmented lesion is a warning sign.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def pink_mirror_asymmetry(scene: tk.Scene) -> float:
    red, green, blue = cv2.split(cv2.pyrDown(scene.density))
    return math.sqrt(_best_mirror_mismatch(scene, green - (red + blue) / 2)[0])
