"""Asymmetry and border of a pigmented lesion: the A and B of the ABCD rule."""

import math

import cv2
import numpy as np

from signsmith.programs import toolkit as tk

TOPICS = ("melanoma", "melanocytic", "nevus", "naevus", "nevi", "mole", "pigmented", "skin", "dermoscopy")


@tk.shared
def _mirror_mismatch(scene: tk.Scene) -> tuple[float, float]:
    return tk.mirror_asymmetry(scene.lesion)


@tk.shared
def _notches(scene: tk.Scene) -> np.ndarray:
    return tk.notch_depths(scene.lesion)


@tk.shared
def _waves(scene: tk.Scene) -> list[float]:
    """Amplitude, in radii, of the wave that fits 0, 1, 2... times round the outline."""
    return (np.abs(np.fft.rfft(tk.radial_profile(scene.lesion))) / 64).tolist()


@tk.shared
def _upright(scene: tk.Scene) -> tuple[np.ndarray, np.ndarray]:
    """The lesion's colours with its long axis horizontal, and its interior in that view."""
    colours, lesion, interior = scene.balanced, scene.lesion, scene.interior
    sigma = max(tk.radius(lesion) / 20, 0.8)
    if sigma > 1.5:  # a large lesion loses nothing at half size; halving and sampling do part of the smoothing
        colours, lesion, interior = cv2.pyrDown(colours), lesion[::2, ::2].copy(), interior[::2, ::2]
        sigma = math.sqrt(sigma * sigma - 1.5) / 2
    return tk.upright(tk.blur(colours, sigma), lesion, 48), tk.upright(interior, lesion, 48) > 0.5


@tk.shared
def _half_turn_mismatch(scene: tk.Scene) -> list[float]:
    """The mean difference in L*, a* and b* between opposite points."""
    colours, inside = _upright(scene)
    return list(cv2.mean(cv2.absdiff(colours, cv2.flip(colours, -1)), tk.as_bytes(inside & inside[::-1, ::-1])))


@tk.shared
def _across_border(scene: tk.Scene) -> np.ndarray:
    """L*, a* and b*, each as 17 steps from inside to outside by 64 points round the border."""
    reach = max(0.4 * tk.radius(scene.lesion), 3)
    return tk.border_profiles(tk.blur(scene.balanced, 1), scene.lesion, reach).T.astype(np.float64, order="C")


@tk.shared
def _border_steps(scene: tk.Scene) -> np.ndarray:
    """Outside minus inside in L*, a* and b*, at each point round the border."""
    profiles = _across_border(scene)
    return (profiles[:, 12:] - profiles[:, :5]).sum(axis=1) / 5


@tk.shared
def _border_slopes(scene: tk.Scene) -> np.ndarray:
    lightness = _across_border(scene)[0]
    return np.abs(lightness[1:] - lightness[:-1])


def _mean(values: np.ndarray) -> float:
    """On so few values, NumPy's own `mean` and `std` are nearly all overhead."""
    return float(values.sum()) / values.size


def _spread(values: np.ndarray) -> float:
    return cv2.meanStdDev(values)[1].item()


@tk.sign(
    definition="Share of the lesion's shape that does not overlap its mirror image, about the axis that matches best.",
    rationale="One half of a melanoma often does not match the other, however it is divided.",
    higher_in="melanoma|malignant",
)
def shape_asymmetry(scene: tk.Scene) -> float:
    return min(_mirror_mismatch(scene))


@tk.sign(
    definition="Share of the lesion's shape that does not overlap its mirror image, about the axis that matches worst.",
    rationale="A common mole is symmetric about both of its axes.",
    higher_in="melanoma|malignant",
)
def shape_asymmetry_worst_axis(scene: tk.Scene) -> float:
    return max(_mirror_mismatch(scene))


@tk.sign(
    definition="Asymmetry of shade: the mean difference in lightness (L*) between opposite points of the lesion.",
    rationale="Pigment in a melanoma is often heavier in one half.",
    higher_in="melanoma|malignant",
    region="interior",
)
def shade_asymmetry(scene: tk.Scene) -> float:
    return _half_turn_mismatch(scene)[0]


@tk.sign(
    definition="Asymmetry of colour: the mean difference in a* and b* between opposite points of the lesion.",
    rationale="The two halves of a melanoma often differ in colour.",
    higher_in="melanoma|malignant",
    region="interior",
)
def colour_asymmetry(scene: tk.Scene) -> float:
    return math.hypot(*_half_turn_mismatch(scene)[1:3])


@tk.sign(
    definition="Asymmetry of pigment: the share of the variation in shade that concentric rings do not explain.",
    rationale="A mole darkens or pales evenly towards its centre, and a melanoma does not.",
    higher_in="melanoma|malignant",
    region="interior",
)
def pigment_asymmetry(scene: tk.Scene) -> float:
    colours, inside = _upright(scene)
    y, x = np.nonzero(inside)
    if len(x) < 4:
        return 0.0
    squared = sum(np.square(axis / (_spread(axis) + 0.5)) for axis in (x - 23.5, y - 23.5))
    rings = np.array([squared, np.sqrt(squared), np.ones(len(x))])
    shade = colours[..., 0][inside]
    fit = cv2.solve(rings @ rings.T, rings @ shade[:, None], flags=cv2.DECOMP_SVD)[1]
    return _spread(shade - fit.ravel() @ rings) / (_spread(shade) + 0.2)


@tk.sign(
    definition="How notched the border is: the share of the lesion's convex hull that lies in its bays.",
    rationale="The edge of a melanoma is often notched.",
    higher_in="melanoma|malignant",
)
def border_notching(scene: tk.Scene) -> float:
    return 1 - tk.solidity(scene.lesion)


@tk.sign(
    definition="Depth of the deepest notch in the border, in lesion radii.",
    rationale="Uneven growth or regression cuts a deep notch into the outline.",
    higher_in="melanoma|malignant",
)
def deepest_border_notch(scene: tk.Scene) -> float:
    return float(_notches(scene)[:1].sum()) / tk.radius(scene.lesion)


@tk.sign(
    definition="Number of notches in the border that are deeper than 1% of the picture's longer side.",
    rationale="A melanoma's edge often has many notches.",
    higher_in="melanoma|malignant",
)
def border_notch_count(scene: tk.Scene) -> float:
    return float(np.count_nonzero(_notches(scene) > 0.01 * max(scene.lesion.shape)))


@tk.sign(
    definition="How scalloped the border is: the size, in radii, of waves that fit 3 to 8 times round the outline.",
    rationale="Lobes of growth give a melanoma a scalloped edge.",
    higher_in="melanoma|malignant",
)
def scalloped_border(scene: tk.Scene) -> float:
    return math.hypot(*_waves(scene)[3:9])


@tk.sign(
    definition="How ragged the border is: the size, in radii, of waves that fit 9 to 40 times round the outline.",
    rationale="The edge of a melanoma is often ragged, and that of a mole smooth.",
    higher_in="melanoma|malignant",
)
def ragged_border(scene: tk.Scene) -> float:
    return math.hypot(*_waves(scene)[9:41])


@tk.sign(
    definition=(
        "How uneven the border is in contrast: the variation round the outline of the step in lightness, over its mean."
    ),
    rationale="A melanoma's border is distinct in some places and fades in others.",
    higher_in="melanoma|malignant",
    region="rim",
)
def uneven_border_contrast(scene: tk.Scene) -> float:
    steps = _border_steps(scene)[0]
    return _spread(steps) / (_mean(np.abs(steps)) + 0.3)


@tk.sign(
    definition=(
        "How uneven the border is in sharpness: the variation round the outline of its steepest slope, over its mean."
    ),
    rationale="Pigment in a melanoma ends abruptly in some segments and is blurred in others.",
    higher_in="melanoma|malignant",
    region="rim",
)
def uneven_border_sharpness(scene: tk.Scene) -> float:
    slopes = _border_slopes(scene).max(axis=0)
    return _spread(slopes) / (_mean(slopes) + 0.01)


@tk.sign(
    definition="Uneven colour along the border: the variation round the outline of the step in b*, from brown to grey.",
    rationale="A mole has the same tan fringe all round, and a melanoma does not.",
    higher_in="melanoma|malignant",
    region="rim",
)
def uneven_brown_at_border(scene: tk.Scene) -> float:
    return _spread(_border_steps(scene)[2])


@tk.sign(
    definition="Uneven colour along the border: the variation round the outline of the step in redness (a*).",
    rationale="Parts of a melanoma's edge may be inflamed while others are not.",
    higher_in="melanoma|malignant",
    region="rim",
)
def uneven_red_at_border(scene: tk.Scene) -> float:
    return _spread(_border_steps(scene)[1])


@tk.sign(
    definition=(
        "Sharpness of the border for the lesion's size: the share of the change in lightness that lies right at the "
        "edge."
    ),
    rationale="Pigment may stop abruptly at the edge or fade gradually.",
    region="rim",
)
def abrupt_border(scene: tk.Scene) -> float:
    lightness = _across_border(scene)[0]
    return _mean(np.abs(lightness[10] - lightness[6])) / (_mean(np.ptp(lightness, axis=0)) + 0.1)


@tk.sign(
    definition=(
        "How irregular the border is in cross-section: the share of the change in lightness across it that goes back "
        "and forth."
    ),
    rationale="A mole fades steadily into the skin, while a melanoma's edge breaks into islands and gaps.",
    higher_in="melanoma|malignant",
    region="rim",
)
def broken_border(scene: tk.Scene) -> float:
    travelled = _mean(_border_slopes(scene).sum(axis=0))
    return 1 - _mean(np.abs(_border_steps(scene)[0])) / (travelled + 0.1)


@tk.sign(
    definition=(
        "How much darker (L*) the border is than both the lesion within it and the skin beyond it, averaged round the"
        " outline."
    ),
    rationale="Dark pigment at the very edge suggests active, uneven growth.",
    higher_in="melanoma|malignant",
    region="rim",
)
def dark_patches_at_border(scene: tk.Scene) -> float:
    lightness = _across_border(scene)[0]
    sides = np.minimum(lightness[:4].sum(axis=0), lightness[13:].sum(axis=0)) / 4
    return _mean(np.maximum(sides - lightness[5:12].min(axis=0), 0))


@tk.sign(
    definition=(
        "Uneven spread of pigment into the surrounding skin: the variation in lightness (L*) just outside the border."
    ),
    rationale="Pigment may spread from a melanoma's edge into the skin round it.",
    higher_in="melanoma|malignant",
    region="halo",
)
def pigment_spread_beyond_border(scene: tk.Scene) -> float:
    return _spread(_across_border(scene)[0, 12:].sum(axis=0)) / 5
