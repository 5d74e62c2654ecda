"""The colours of a pigmented lesion: the C of the ABCD rule. Colours are named after matching the skin round it."""

import math

import cv2
import numpy as np

from signsmith.programs import toolkit as tk

TOPICS = ("melanoma", "melanocytic", "nevus", "naevus", "nevi", "mole", "pigmented", "skin", "dermoscopy")
HALF = np.s_[::2, ::2]  # the pixels that `cv2.pyrDown` keeps, after smoothing by a sigma of 1


def _beyond_shade(colours: np.ndarray, region: np.ndarray) -> tuple[float, float, float, float]:
    """For a map of shade and two tints: the shade's spread, then the variances and the covariance of the tints without
    their cubic trend with shade. One pigment at several depths leaves nothing."""
    sample = tk.sample_in(colours, region[HALF])
    if not sample.size:
        return 0, 0, 0, 0
    means, spreads = cv2.meanStdDev(sample[None])
    terms = np.ones((6, len(sample)))  # 1, shade cubed, squared and plain, and the tints
    np.subtract(sample.T, means, out=terms[3:])
    terms[3] /= spreads[0] + 1e-3
    terms[2] = terms[3] * terms[3]
    terms[1] = terms[2] * terms[3]
    products = terms @ terms.T
    fit = cv2.solve(products[:4, :4] + 1e-6 * np.eye(4), products[:4, 4:])[1]
    (first, together), (_, second) = ((products[4:, 4:] - products[4:, :4] @ fit) / len(sample)).tolist()
    return spreads[0].item(), max(first, 0), max(second, 0), together


@tk.shared
def _colours(scene: tk.Scene) -> np.ndarray:
    """CIELAB smoothed by a sigma of 2.5, at half size."""
    return tk.blur(cv2.pyrDown(scene.balanced), 1.146)


@tk.shared
def _tints(scene: tk.Scene) -> np.ndarray:
    """Optical density smoothed by a sigma of 2, at half size: its mean, its red tint and its yellow tint."""
    density = tk.blur(cv2.pyrDown(scene.density), 0.866)
    return cv2.transform(density, np.array([[1 / 3, 1 / 3, 1 / 3], [-1, 1, 0], [0, -1, 1]]))


@tk.shared
def _other_colours(scene: tk.Scene, whole: bool) -> tuple[float, float]:
    """The variances of a* and b* that shade does not explain."""
    return _beyond_shade(_colours(scene), scene.vicinity if whole else scene.interior)[1:3]


@tk.shared
def _other_tints(scene: tk.Scene, whole: bool) -> tuple[float, float, float, float]:
    return _beyond_shade(_tints(scene), scene.vicinity if whole else scene.interior)


@tk.shared
def _yellow_and_pink(scene: tk.Scene) -> tuple[np.ndarray, np.ndarray]:
    """Each tint for the depth of pigment, so that it does not change with how dark the lesion is."""
    shade, red, yellow = cv2.split(_tints(scene))
    depth = shade.clip(0, np.inf) + 0.08
    return yellow / depth, (red - yellow) / (2 * depth)


@tk.shared
def _sample(scene: tk.Scene, region: str) -> tuple[np.ndarray, np.ndarray]:
    """A region's colours as a picture one pixel high, and a mask of all of it."""
    colours = tk.sample_in(scene.balanced, getattr(scene, region))[None]
    return colours, np.ones(colours.shape[:2], bool)


@tk.shared
def _darkest_tenth(scene: tk.Scene) -> np.ndarray:
    shade = cv2.pyrUp(cv2.extractChannel(_colours(scene), 0), dstsize=scene.lesion.shape[::-1])
    return scene.lesion & (shade <= tk.percentile_in(shade, scene.lesion, 10))


@tk.shared
def _colour_slopes(scene: tk.Scene) -> tuple[np.ndarray, np.ndarray]:
    across, down = (cv2.Sobel(_colours(scene), -1, *order, ksize=1, scale=1 / 2) for order in ((1, 0), (0, 1)))
    return across, down


def _crossing(scene: tk.Scene, first: int, second: int) -> float:
    """log2 of the area of colour space that the lesion sweeps. Channels that rise and fall together sweep none."""
    across, down = _colour_slopes(scene)
    swept = np.abs(across[..., first] * down[..., second] - down[..., first] * across[..., second])
    return math.log2(1 + swept[scene.vicinity[HALF]].sum())


@tk.sign(
    definition=(
        "Colour variation (a*, b*) across the lesion and its fringe, beyond lighter and darker shades of one colour."
    ),
    rationale="A mole has one colour at several depths, and a melanoma has several colours.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def colour_variation(scene: tk.Scene) -> float:
    return math.sqrt(sum(_other_colours(scene, True)))


@tk.sign(
    definition="Colour variation from brown to blue-grey (b*) among equally dark parts of the lesion and its fringe.",
    rationale="Pigment at different depths in the skin gives a melanoma both brown and grey areas.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def brown_to_grey_colour_variation(scene: tk.Scene) -> float:
    return math.sqrt(_other_colours(scene, True)[1])


@tk.sign(
    definition="Colour variation from brown to blue-grey (b*) among equally dark parts of the lesion's interior.",
    rationale="Colour that is not the same all over is a warning sign.",
    higher_in="melanoma|malignant",
    region="interior",
)
def inner_colour_variation(scene: tk.Scene) -> float:
    return math.sqrt(_other_colours(scene, False)[1])


@tk.sign(
    definition="Colour variation in redness (a*) among equally dark parts of the lesion and its fringe.",
    rationale="Patches of red or pink among the brown are a warning sign.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def red_colour_variation(scene: tk.Scene) -> float:
    return math.sqrt(_other_colours(scene, True)[0])


@tk.sign(
    definition=(
        "Colour variation in optical density inside the lesion that one pigment at several depths cannot explain."
    ),
    rationale="Melanin at several levels, blood and scarring mix in a melanoma.",
    higher_in="melanoma|malignant",
    region="interior",
)
def mixed_colours(scene: tk.Scene) -> float:
    _, red, yellow, _ = _other_tints(scene, False)
    return math.sqrt(red + yellow)


@tk.sign(
    definition="Colour variation that one pigment cannot explain, over the variation in shade.",
    rationale="Even a faint melanoma varies in colour, and even a very dark mole does not.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def colour_variation_for_contrast(scene: tk.Scene) -> float:
    shade, red, yellow, _ = _other_tints(scene, True)
    return math.sqrt(red + yellow) / (shade + 0.02)


@tk.sign(
    definition="Whether colour variation runs from pink to tan (towards 1) or from red-brown to grey (towards -1).",
    rationale="Vessels among pigment give the first kind, and pigment at several depths gives the second.",
    region="vicinity",
)
def pink_to_tan_colour_variation(scene: tk.Scene) -> float:
    _, red, yellow, together = _other_tints(scene, True)
    return -tk.ratio(together, math.sqrt(red * yellow))


@tk.sign(
    definition="Number of different colours in the lesion, in bits: the entropy of its CIELAB colours in bins 6 wide.",
    rationale="Many colours in one lesion are a warning sign.",
    higher_in="melanoma|malignant",
    region="interior",
)
def number_of_colours(scene: tk.Scene) -> float:
    return tk.entropy(*_sample(scene, "interior"), 6)


@tk.sign(
    definition=(
        "Number of different colours in the lesion whatever their shade, in bits: the entropy of a* and b* in bins 3 "
        "wide."
    ),
    rationale="A mole is usually one shade of brown.",
    higher_in="melanoma|malignant",
    region="interior",
)
def number_of_hues(scene: tk.Scene) -> float:
    colours, everywhere = _sample(scene, "interior")
    return tk.entropy(colours[..., 1:], everywhere, 3)


@tk.sign(
    definition="Uneven colour in the lesion's outer band: the variation of its yellow-brown tint.",
    rationale="A mole's edge is the same colour all round.",
    higher_in="melanoma|malignant",
    region="rim",
)
def uneven_tan_colour_at_edge(scene: tk.Scene) -> float:
    return tk.spread_in(_yellow_and_pink(scene)[0], scene.rim[HALF])


@tk.sign(
    definition="Uneven colour in the lesion's outer band: the variation of its pink tint.",
    rationale="Inflammation and new vessels colour parts of a malignant lesion's edge.",
    higher_in="melanoma|malignant",
    region="rim",
)
def uneven_pink_colour_at_edge(scene: tk.Scene) -> float:
    return tk.spread_in(_yellow_and_pink(scene)[1], scene.rim[HALF])


@tk.sign(
    definition="Colour variation between eight sectors of the lesion, in its yellow-brown tint.",
    rationale="Colour in a melanoma differs from one area to another.",
    higher_in="melanoma|malignant",
)
def colour_variation_by_sector(scene: tk.Scene) -> float:
    lesion = scene.lesion[HALF].copy()
    centre_x, centre_y = tk.centroid(scene.lesion)
    y, x = np.array(np.nonzero(lesion), np.float32)
    sector = ((np.arctan2(y - centre_y / 2, x - centre_x / 2) / np.pi + 1) * 3.9999).astype(int)
    counts, sums = np.bincount(sector), np.bincount(sector, _yellow_and_pink(scene)[0][lesion])
    return tk.spread_in(sums / np.maximum(counts, 1), counts > 0)


@tk.sign(
    definition="Share of the lesion that is black.",
    rationale="Dense pigment high in the skin looks black.",
    higher_in="melanoma|malignant",
)
def black_colour(scene: tk.Scene) -> float:
    return tk.colour_share(*_sample(scene, "lesion"), (18, 4, 3), 6)


@tk.sign(
    definition="Share of the lesion that is dark brown.",
    rationale="Melanin at the junction of epidermis and dermis looks brown.",
)
def dark_brown_colour(scene: tk.Scene) -> float:
    return tk.colour_share(*_sample(scene, "lesion"), (35, 15, 17), 6)


@tk.sign(
    definition="Share of the lesion and its fringe that is tan or light brown.",
    rationale="An even tan colour is typical of benign lesions.",
)
def tan_colour(scene: tk.Scene) -> float:
    return tk.colour_share(*_sample(scene, "vicinity"), (60, 14, 28))


@tk.sign(
    definition="Share of the lesion and its fringe that is blue-grey.",
    rationale="Melanin deep in the dermis looks blue or grey.",
    higher_in="melanoma|malignant",
)
def blue_grey_colour(scene: tk.Scene) -> float:
    return tk.colour_share(*_sample(scene, "vicinity"), (45, 3, 2))


@tk.sign(
    definition="Share of the lesion and its fringe that is light grey.",
    rationale="Where a melanoma regresses, it leaves grey areas.",
    higher_in="melanoma|malignant",
)
def light_grey_colour(scene: tk.Scene) -> float:
    return tk.colour_share(*_sample(scene, "vicinity"), (62, 3, 2))


@tk.sign(
    definition="Share of the lesion and its fringe that is white.",
    rationale="Scarring and loss of pigment look white.",
    higher_in="melanoma|malignant",
)
def white_colour(scene: tk.Scene) -> float:
    return tk.colour_share(*_sample(scene, "vicinity"), (78, 3, 2))


@tk.sign(
    definition="How dark the darkest tenth of the lesion is: its optical density in red light above that of the skin.",
    rationale="Very dark areas hold dense melanin.",
    region="_darkest_tenth",
)
def darkest_shade(scene: tk.Scene) -> float:
    return tk.mean_in(scene.density[..., 0], _darkest_tenth(scene))


@tk.sign(
    definition="How brown or red, rather than black or grey, the darkest tenth of the lesion is: its chroma.",
    rationale="The darkest part of a mole is brown, and that of a melanoma is often black or blue.",
    lower_in="melanoma|malignant",
    region="_darkest_tenth",
)
def brown_in_darkest_area(scene: tk.Scene) -> float:
    return math.hypot(*tk.median_colour(scene.balanced, _darkest_tenth(scene))[1:])


@tk.sign(
    definition=(
        "Colour variation in patches: log2 of the summed change in redness that runs across the change in yellowness."
    ),
    rationale="A melanoma is a patchwork of different colours, while a mole's colours change together.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def patchwork_of_colours(scene: tk.Scene) -> float:
    return _crossing(scene, 1, 2)


@tk.sign(
    definition=(
        "Colour variation in patches: log2 of the summed change from brown to grey that runs across the change in "
        "shade."
    ),
    rationale="Shades of brown, black and grey lie side by side in a melanoma.",
    higher_in="melanoma|malignant",
    region="vicinity",
)
def patchwork_of_shades(scene: tk.Scene) -> float:
    return _crossing(scene, 0, 2)


@tk.sign(
    definition="Share of the lesion and its fringe that is a warm red-brown.",
    rationale="Shallow pigment over normal vessels is a warm brown.",
)
def red_brown_colour(scene: tk.Scene) -> float:
    return tk.colour_share(*_sample(scene, "vicinity"), (53, 26, 22))


@tk.sign(
    definition="Share of the lesion and its fringe that is a dull, greyish brown.",
    rationale="Pigment under thick keratin looks dull.",
    higher_in="seborrheic|seborrhoeic",
)
def dull_brown_colour(scene: tk.Scene) -> float:
    return tk.colour_share(*_sample(scene, "vicinity"), (45, 4, 16))


@tk.sign(
    definition="How much lighter (L*) than the lesion its most distinct small white or pale patches are.",
    rationale="White streaks and patches within pigment mark scarring in a melanoma.",
    higher_in="melanoma|malignant",
    region="interior",
)
def white_patches_within(scene: tk.Scene) -> float:
    lightness = cv2.extractChannel(scene.balanced, 0)
    patches = cv2.morphologyEx(lightness, cv2.MORPH_TOPHAT, np.ones((11, 11), np.uint8))
    distinct = scene.interior & (patches >= tk.percentile_in(patches, scene.interior, 92))
    return tk.mean_in(lightness, distinct) - tk.mean_in(lightness, scene.interior)
