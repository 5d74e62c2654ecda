"""The skin round a lesion, which shows the sun damage in which many skin cancers arise."""

import math

import cv2
import numpy as np

from signsmith.programs import toolkit as tk

TOPICS = ("skin", "cutaneous", "melanoma", "nevus", "naevus", "mole", "basal cell", "keratosis", "dermoscopy")
HALF = np.s_[::2, ::2]  # the pixels that `cv2.pyrDown` keeps, after smoothing by a sigma of 1


@tk.shared
def _clear_skin(scene: tk.Scene) -> np.ndarray:
    far = scene.skin & (scene.depth < -0.5)
    return far if np.count_nonzero(far) > 400 else scene.skin


@tk.shared
def _clear_half(scene: tk.Scene) -> np.ndarray:
    return _clear_skin(scene)[HALF].copy()


@tk.shared
def _outside(scene: tk.Scene) -> np.ndarray:
    """At half size, which holds all that smoothing leaves: the dark, red and yellow tints of the optical density
    outside the lesion, and as a fourth channel the share of each pixel that lies outside."""
    outside = tk.as_bytes(scene.field & ~scene.lesion)
    red, green, blue = cv2.split(cv2.pyrDown(cv2.copyTo(scene.density, outside)))
    return cv2.merge([blue, green - red, blue - green, cv2.pyrDown(outside.astype(np.float32))])


@tk.shared
def _smoothed(scene: tk.Scene, sigma: float) -> dict[str, np.ndarray]:
    dark, red, yellow, share = cv2.split(tk.blur(_outside(scene), (sigma * sigma - 1) ** 0.5 / 2))
    share += 1e-6
    return {"dark": dark / share, "red": red / share, "yellow": yellow / share}


@tk.shared
def _mottling(scene: tk.Scene, tint: str, fine: bool = False) -> np.ndarray:
    """Spots and patches in optical density, with the lesion left out so that its edge does not count."""
    narrow, wide = (2, 4) if fine else (4, 10)
    return _smoothed(scene, narrow)[tint] - _smoothed(scene, wide)[tint]


def _typical(scene: tk.Scene, tint: str) -> float:
    return tk.percentile_in(np.abs(_mottling(scene, tint)), _clear_half(scene), 50)


@tk.sign(
    definition=(
        "Mottled pigment in the surrounding skin: the median depth of its darker and paler patches, in optical density."
    ),
    rationale="Years of sun leave the skin mottled, and skin cancers arise in sun-damaged skin.",
    higher_in="melanoma|malignant|carcinoma|keratosis",
    region="skin",
)
def surrounding_mottled_pigment(scene: tk.Scene) -> float:
    return _typical(scene, "dark")


@tk.sign(
    definition=(
        "Mottled tan colour in the surrounding skin: the median strength of its yellow-brown patches, in optical "
        "density."
    ),
    rationale="Uneven tanning marks sun damage, and is not mimicked by shadows.",
    higher_in="melanoma|malignant|carcinoma|keratosis",
    region="skin",
)
def surrounding_mottled_tan(scene: tk.Scene) -> float:
    return _typical(scene, "yellow")


@tk.sign(
    definition="Blotchy redness of the surrounding skin: the median strength of its red patches, in optical density.",
    rationale="Sun-damaged skin has widened vessels and is unevenly red.",
    higher_in="melanoma|malignant|carcinoma|keratosis",
    region="skin",
)
def surrounding_blotchy_redness(scene: tk.Scene) -> float:
    return _typical(scene, "red")


@tk.sign(
    definition=(
        "Strength of the most distinct brown spots, such as freckles, in the surrounding skin, in optical density."
    ),
    rationale="Freckles and solar lentigines mark sun exposure.",
    higher_in="melanoma|malignant|carcinoma|keratosis",
    region="skin",
)
def surrounding_freckles(scene: tk.Scene) -> float:
    return tk.percentile_in(_mottling(scene, "yellow"), _clear_half(scene), 97)


@tk.sign(
    definition="Strength of the most distinct small red spots and vessels in the surrounding skin, in optical density.",
    rationale="Telangiectasia marks chronic sun damage.",
    region="skin",
)
def surrounding_red_spots(scene: tk.Scene) -> float:
    return tk.percentile_in(_mottling(scene, "red", True), _clear_half(scene), 97)


@tk.sign(
    definition="Strength of the most distinct pale patches in the surrounding skin, in optical density.",
    rationale="Sun-damaged skin loses pigment in spots.",
    region="skin",
)
def surrounding_pale_spots(scene: tk.Scene) -> float:
    return -tk.percentile_in(_mottling(scene, "dark"), _clear_half(scene), 3)


@tk.sign(
    definition="Uneven colour in the skin just beyond the border: the mean strength of its small yellow-brown patches.",
    rationale="Pigment that spreads from a lesion stains the skin beside it unevenly.",
    higher_in="melanoma|malignant",
    region="halo",
)
def uneven_colour_beyond_border(scene: tk.Scene) -> float:
    return tk.mean_in(np.abs(_mottling(scene, "yellow", True)), scene.halo[HALF])


@tk.sign(
    definition="Redness of the skin just beyond the border, above that of the skin further out, in optical density.",
    rationale="Inflammation spreads redness round a sore or malignant lesion.",
    region="halo",
)
def redness_beyond_border(scene: tk.Scene) -> float:
    return tk.mean_in(scene.erythema, scene.halo) - tk.mean_in(scene.erythema, scene.skin)


@tk.sign(
    definition="Tan colour (b*) of the skin just beyond the border, above that of the skin further out.",
    rationale="Pigmented lesions fade out in tan, and inflamed ones in pink.",
    region="halo",
)
def tan_beyond_border(scene: tk.Scene) -> float:
    yellowness = cv2.extractChannel(scene.balanced, 2)
    return tk.mean_in(yellowness, scene.halo) - tk.mean_in(yellowness, scene.skin)


@tk.sign(
    definition="Colour contrast of the lesion with the skin, over the skin's own unevenness, as a log2 ratio.",
    rationale="A mole stands out from clear skin, while an actinic keratosis merges with damaged skin.",
)
def colour_contrast_with_skin(scene: tk.Scene) -> float:
    lesion, skin = (tk.sample_in(scene.balanced, region)[None] for region in (scene.lesion, scene.skin))
    typical = tk.median_colour(skin, np.ones(skin.shape[:2], bool))
    inside, outside = (tk.colour_distance(sample, typical).sum() / sample.shape[1] for sample in (lesion, skin))
    return math.log2((inside + 0.1) / (outside + 0.1))


@tk.sign(
    definition=(
        "Thin red lines, such as vessels, in the surrounding skin, against thin pale lines there, as a log2 ratio."
    ),
    rationale="Visible small vessels mark thin, sun-damaged skin.",
    higher_in="melanoma|malignant|carcinoma|keratosis",
    region="skin",
)
def surrounding_telangiectasia(scene: tk.Scene) -> float:
    lines = tk.spots_and_lines(scene.erythema, 2)[1]
    red, pale = (abs(tk.percentile_in(lines, _clear_skin(scene), percent)) for percent in (98, 2))
    return math.log2((red + 1e-4) / (pale + 1e-4))


@tk.sign(
    definition=(
        "How far the surrounding skin's redness varies in a few isolated spots: its standard deviation over its mean "
        "size."
    ),
    rationale="Young skin is clear between its few marks, and damaged skin is uneven all over.",
    region="skin",
)
def surrounding_isolated_spots(scene: tk.Scene) -> float:
    spots = _mottling(scene, "red", True)
    return tk.spread_in(spots, _clear_half(scene)) / (tk.mean_in(np.abs(spots), _clear_half(scene)) + 1e-4)


@tk.sign(
    definition=(
        "How coarse the surrounding skin's texture is: medium against fine light and dark detail, as a log2 ratio."
    ),
    rationale="Skin markings coarsen with age and sun.",
    region="skin",
)
def surrounding_coarse_texture(scene: tk.Scene) -> float:
    sharp, softer, softest = (tk.blur(scene.grey, sigma) for sigma in (1, 2, 4))
    medium, fine = (tk.mean_in(np.abs(detail), _clear_skin(scene)) for detail in (softer - softest, sharp - softer))
    return math.log2((medium + 0.02) / (fine + 0.02))
