"""Pink, red and yellow in skin lesions: vessels, erosion and keratin. Colours are named after matching the skin."""

import math

import cv2
import numpy as np

from signsmith.programs import toolkit as tk

TOPICS = ("skin", "cutaneous", "basal cell", "keratosis", "dermatofibroma", "wart", "rash", "eczema", "psoriasis")


def _share(scene: tk.Scene, colour: tuple[float, float, float]) -> float:
    return tk.colour_share(scene.balanced, scene.vicinity, colour)


@tk.shared
def _densities(scene: tk.Scene) -> list[np.ndarray]:
    return list(cv2.split(tk.blur(scene.density, 1.5)))


@tk.shared
def _yellow_density(scene: tk.Scene) -> np.ndarray:
    return _densities(scene)[2] - _densities(scene)[1]


@tk.shared
def _depth_of_colour(scene: tk.Scene) -> np.ndarray:
    red, green, blue = _densities(scene)
    return np.maximum(red + green + blue, 0) / 3 + 0.08


@tk.shared
def _pink_tint(scene: tk.Scene) -> np.ndarray:
    """Blood absorbs green light more than red or blue, which melanin does not."""
    red, green, blue = _densities(scene)
    return (green - (red + blue) / 2) / _depth_of_colour(scene)


@tk.shared
def _reddest(scene: tk.Scene) -> np.ndarray:
    redness = tk.blur(scene.balanced[..., 1], 1.5)
    return scene.interior & (redness >= tk.percentile_in(redness, scene.interior, 85))


def _centre_minus_edge(scene: tk.Scene, values: np.ndarray) -> float:
    return tk.mean_in(values, scene.core) - tk.mean_in(values, scene.rim)


@tk.sign(
    definition="Share of the lesion and its fringe that is pink.",
    rationale="Basal cell carcinoma is often a pink patch or bump.",
    higher_in="basal cell|bcc",
)
def pink_colour(scene: tk.Scene) -> float:
    return _share(scene, (62, 26, 8))


@tk.sign(
    definition="Share of the lesion and its fringe that is a pale, pearly pink.",
    rationale="A pearly pink colour is typical of basal cell carcinoma.",
    higher_in="basal cell|bcc",
)
def pale_pink_colour(scene: tk.Scene) -> float:
    return _share(scene, (78, 22, 6))


@tk.sign(
    definition="Share of the lesion and its fringe that is bright red.",
    rationale="An open sore or bleeding surface is bright red.",
    higher_in="carcinoma",
)
def bright_red_colour(scene: tk.Scene) -> float:
    return _share(scene, (54, 40, 22))


@tk.sign(
    definition="Share of the lesion and its fringe that is dark red, like blood or a scab.",
    rationale="Lesions that bleed form dark red crusts.",
    higher_in="carcinoma|vascular",
)
def dark_red_colour(scene: tk.Scene) -> float:
    return _share(scene, (27, 36, 19))


@tk.sign(
    definition="Share of the lesion and its fringe that is purple.",
    rationale="Blood deeper in the skin looks purple.",
)
def purple_colour(scene: tk.Scene) -> float:
    return _share(scene, (36, 26, 7))


@tk.sign(
    definition="Share of the lesion and its fringe that is pale yellow.",
    rationale="Thick keratin and dried serum are yellow.",
    higher_in="keratosis|squamous",
)
def yellow_colour(scene: tk.Scene) -> float:
    return _share(scene, (76, 8, 27))


@tk.sign(
    definition="Median redness of the lesion above that of the skin, in optical density.",
    rationale="Vessels and inflammation redden a lesion.",
    region="interior",
)
def typical_redness(scene: tk.Scene) -> float:
    return tk.percentile_in(scene.erythema, scene.interior, 50)


@tk.sign(
    definition="Redness (a*) of the reddest 2% of the lesion.",
    rationale="Erosions and vessels are redder than any pigment.",
    higher_in="carcinoma",
    region="_reddest",
)
def peak_redness(scene: tk.Scene) -> float:
    return tk.percentile_in(scene.balanced[..., 1], scene.interior, 98)


@tk.sign(
    definition="Redness (a*) of the least red 2% of the lesion.",
    rationale="Grey pigment and white scale hide the red of the skin.",
    region="interior",
)
def least_redness(scene: tk.Scene) -> float:
    return tk.percentile_in(scene.balanced[..., 1], scene.interior, 2)


@tk.sign(
    definition="Uneven pink colour: the variation of the lesion's pink tint.",
    rationale="Vessels, erosions and scale make a carcinoma unevenly pink.",
    higher_in="carcinoma",
    region="interior",
)
def uneven_pink_colour(scene: tk.Scene) -> float:
    return tk.spread_in(_pink_tint(scene), scene.interior)


@tk.sign(
    definition="Pink tint of the least pink 5% of the lesion, for its depth of colour.",
    rationale="A fleshy mole is pinkish throughout, while a keratosis has grey or yellow parts.",
    region="interior",
)
def pink_throughout(scene: tk.Scene) -> float:
    return tk.percentile_in(_pink_tint(scene), scene.interior, 5)


@tk.sign(
    definition="Pink tint of the pinkest 5% of the lesion, for its depth of colour.",
    rationale="It tells the pink of blood from the red-brown of pigment.",
    higher_in="carcinoma",
    region="interior",
)
def pinkest_tint(scene: tk.Scene) -> float:
    return tk.percentile_in(_pink_tint(scene), scene.interior, 95)


@tk.sign(
    definition="Median yellow-brown tint of the lesion above that of the skin, in optical density.",
    rationale="Melanin and keratin are yellow-brown, and blood is not.",
    region="interior",
)
def yellow_brown_tint(scene: tk.Scene) -> float:
    return tk.percentile_in(_yellow_density(scene), scene.interior, 50)


@tk.sign(
    definition="Violet tint of the least yellow 15% of the lesion against the skin, in optical density.",
    rationale="Vessels and deep pigment give a violet cast.",
    region="interior",
)
def violet_tint(scene: tk.Scene) -> float:
    return -tk.percentile_in(_yellow_density(scene), scene.interior, 15)


@tk.sign(
    definition="How much more yellow the lesion's centre is than its outer band, for its depth of colour.",
    rationale="A plug of keratin or a crust often fills the centre of a squamous tumour.",
    higher_in="squamous",
    region="core",
)
def yellow_centre(scene: tk.Scene) -> float:
    return _centre_minus_edge(scene, _yellow_density(scene) / _depth_of_colour(scene))


@tk.sign(
    definition="How much redder (a*) the lesion's centre is than its outer band.",
    rationale="A central ulcer is red, while central pigment or keratin is not.",
    region="core",
)
def red_centre(scene: tk.Scene) -> float:
    return _centre_minus_edge(scene, scene.balanced[..., 1])


@tk.sign(
    definition="Asymmetry of redness: the distance from the lesion's centre to that of its reddest 15%, in radii.",
    rationale="An erosion may lie at the centre or to one side.",
    region="_reddest",
)
def red_area_asymmetry(scene: tk.Scene) -> float:
    return math.dist(tk.centroid(_reddest(scene)), tk.centroid(scene.lesion)) / tk.radius(scene.lesion)


@tk.sign(
    definition="Whether the darker parts of the lesion are redder (towards 1) or greyer (towards -1) than the rest.",
    rationale="Blood darkens a lesion with red, and melanin with brown or black.",
    region="interior",
)
def redness_of_dark_areas(scene: tk.Scene) -> float:
    return tk.correlation_in(scene.density[..., 0], scene.erythema, scene.interior)


@tk.sign(
    definition="Whether the darker parts of the lesion are browner (towards 1) or bluer (towards -1) than the rest.",
    rationale="Shallow pigment deepens to brown, and deep pigment to blue.",
    region="interior",
)
def brownness_of_dark_areas(scene: tk.Scene) -> float:
    return tk.correlation_in(scene.density[..., 0], _yellow_density(scene), scene.interior)


@tk.sign(
    definition="Whether the redder parts of the lesion are also more yellow (towards 1) or less (towards -1).",
    rationale="Brown pigment raises both together, while pink tissue alternates with yellow crust.",
    region="interior",
)
def red_with_yellow_colour(scene: tk.Scene) -> float:
    return tk.correlation_in(scene.balanced[..., 1], scene.balanced[..., 2], scene.interior)


@tk.sign(
    definition="Lightness (L*) of the lightest 2% of the lesion, with the skin at 69.",
    rationale="Scale and shine are lighter than skin, while a deeply pigmented lesion has no light part.",
    region="interior",
)
def lightest_shade(scene: tk.Scene) -> float:
    return tk.percentile_in(scene.balanced[..., 0], scene.interior, 98)
