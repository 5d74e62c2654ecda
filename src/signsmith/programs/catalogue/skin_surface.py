"""The surface of a skin lesion: roughness, scale, crust, shine, and the shading that shows it to be raised."""

import math

import cv2
import numpy as np

from signsmith.programs import toolkit as tk

TOPICS = ("skin", "cutaneous", "basal cell", "keratosis", "dermatofibroma", "wart", "rash", "eczema", "psoriasis")


@tk.shared
def _surface_shade(scene: tk.Scene) -> np.ndarray:
    """Lightness on a log scale, so that texture counts the same on dark and on pale ground."""
    return 70 * np.log(scene.balanced[..., 0] + 16)


@tk.shared
def _softened(scene: tk.Scene, sigma: float, red: bool) -> np.ndarray:
    """Shade or redness (a*). Each scale is the top of one band of detail and the bottom of the next."""
    return tk.blur(scene.balanced[..., 1] if red else _surface_shade(scene), sigma)


@tk.shared
def _relief(scene: tk.Scene, sigma: float, red: bool = False) -> np.ndarray:
    return _softened(scene, sigma, red) - _softened(scene, 2 * sigma, red)


def _log_ratio(first: float, second: float) -> float:
    return math.log2((first + 0.02) / (second + 0.02))


def _strength(detail: np.ndarray, region: np.ndarray) -> float:
    return tk.mean_in(np.abs(detail), region)


def _flecks(scene: tk.Scene, width: int, pale: bool) -> np.ndarray:
    """How much paler, or darker, each pixel is than a surface that ignores anything narrower than `width`."""
    operation = cv2.MORPH_TOPHAT if pale else cv2.MORPH_BLACKHAT
    return cv2.morphologyEx(cv2.extractChannel(scene.balanced, 0), operation, np.ones((width, width), np.uint8))


@tk.shared
def _fleck_colour(scene: tk.Scene, pale: bool) -> np.ndarray:
    """L*, a* and b* of the most distinct flecks, less those of the lesion."""
    flecks = _flecks(scene, 15, pale)
    chosen = scene.interior & (flecks >= tk.percentile_in(flecks, scene.interior, 92))
    with_flecks, overall = (cv2.mean(scene.balanced, tk.as_bytes(mask)) for mask in (chosen, scene.interior))
    return np.subtract(with_flecks, overall)


@tk.shared
def _glints(scene: tk.Scene) -> np.ndarray:
    return tk.glare_mask(scene.lab)


@tk.shared
def _lightness_across_border(scene: tk.Scene) -> np.ndarray:
    return tk.border_profiles(tk.blur(scene.balanced[..., 0], 1), scene.lesion, max(0.4 * tk.radius(scene.lesion), 3))


def _one_sidedness(round_the_border: np.ndarray) -> float:
    return float(2 * abs(np.fft.rfft(round_the_border)[1]) / len(round_the_border))


@tk.sign(
    definition="Roughness of the lesion's surface: the mean strength of its fine light and dark texture.",
    rationale="Keratoses and squamous tumours are rough, and moles smooth.",
    higher_in="keratosis|squamous",
    region="interior",
)
def rough_surface(scene: tk.Scene) -> float:
    return _strength(_relief(scene, 0.8), scene.interior)


@tk.sign(
    definition="How lumpy or warty the lesion's surface looks: the mean strength of its medium light and dark texture.",
    rationale="Warty ridges, lobules and crusts cast small shadows.",
    region="interior",
)
def lumpy_surface(scene: tk.Scene) -> float:
    return _strength(_relief(scene, 1.6), scene.interior)


@tk.sign(
    definition="How fine-grained the lesion's surface texture is: fine against coarse texture, as a log2 ratio.",
    rationale="Scale is fine-grained, while nodules and ulcers are coarse.",
    region="interior",
)
def fine_grained_surface(scene: tk.Scene) -> float:
    return _log_ratio(_strength(_relief(scene, 0.8), scene.interior), _strength(_relief(scene, 3.2), scene.interior))


@tk.sign(
    definition="Broad against coarse unevenness of the lesion's surface, as a log2 ratio.",
    rationale="A smooth dome changes broadly, and a crusted plaque in smaller patches.",
    region="interior",
)
def large_surface_undulation(scene: tk.Scene) -> float:
    return _log_ratio(_strength(_relief(scene, 6.4), scene.interior), _strength(_relief(scene, 3.2), scene.interior))


@tk.sign(
    definition="Whether the surface texture is made of pale flecks (positive) or dark pits (negative): its skewness.",
    rationale="Scale and shine are pale, while plugs and pigment dots are dark.",
    region="interior",
)
def pale_flecks_over_pits(scene: tk.Scene) -> float:
    detail = _relief(scene, 0.8) - tk.mean_in(_relief(scene, 0.8), scene.interior)
    squared = detail * detail
    spread = math.sqrt(tk.mean_in(squared, scene.interior))
    return math.asinh(tk.mean_in(squared * detail, scene.interior) / (spread + 1e-3) ** 3)


@tk.sign(
    definition="How evenly texture covers the lesion's surface: its mean strength over its standard deviation.",
    rationale="A warty surface is textured all over, and a smooth one only at a few glints.",
    region="interior",
)
def even_surface_texture(scene: tk.Scene) -> float:
    detail = _relief(scene, 0.8)
    return _strength(detail, scene.interior) / (tk.spread_in(detail, scene.interior) + 0.02)


@tk.sign(
    definition=(
        "Strength (L*) of the most distinct white flecks, such as scale, on the lesion, against the skin's, as a log2"
        " ratio."
    ),
    rationale="Actinic keratosis and squamous cell carcinoma are scaly.",
    higher_in="actinic|squamous",
    region="interior",
)
def white_scale(scene: tk.Scene) -> float:
    flecks = _flecks(scene, 7, True)
    return _log_ratio(tk.percentile_in(flecks, scene.interior, 98), tk.percentile_in(flecks, scene.skin, 98))


@tk.sign(
    definition=(
        "Fine white flecks, such as scale, just beyond the border, against those of the skin further out, as a log2 "
        "ratio."
    ),
    rationale="Scaling and stretched, shiny skin extend beyond an ill-defined lesion.",
    region="halo",
)
def scale_beyond_border(scene: tk.Scene) -> float:
    flecks = _flecks(scene, 3, True)
    return _log_ratio(tk.mean_in(flecks, scene.halo), tk.mean_in(flecks, scene.skin))


@tk.sign(
    definition="How much more yellow (b*) the lesion's pale flecks, such as scale, are than the rest of it.",
    rationale="Keratin is yellowish, while a reflection is white or bluish.",
    higher_in="actinic|squamous",
    region="interior",
)
def yellow_scale(scene: tk.Scene) -> float:
    return float(_fleck_colour(scene, True)[2])


@tk.sign(
    definition="How much redder (a*) the lesion's dark flecks, such as crusts, are than the rest of it.",
    rationale="Dark flecks of dried blood mark a lesion that bleeds.",
    higher_in="carcinoma",
    region="interior",
)
def red_crust(scene: tk.Scene) -> float:
    return float(_fleck_colour(scene, False)[1])


@tk.sign(
    definition="How much more yellow-brown (b*) the lesion's dark flecks, such as crusts, are than the rest of it.",
    rationale="Keratin plugs and dried serum are brown, and deep pigment is grey.",
    region="interior",
)
def brown_crust(scene: tk.Scene) -> float:
    return float(_fleck_colour(scene, False)[2])


@tk.sign(
    definition="Share of the lesion's fine surface texture that is dark lines, such as fissures.",
    rationale="A seborrhoeic keratosis has a cracked surface.",
    higher_in="seborrheic|seborrhoeic",
    region="interior",
)
def surface_fissures(scene: tk.Scene) -> float:
    spots, lines = tk.spots_and_lines(_surface_shade(scene), 1)
    total = _strength(spots, scene.interior) + _strength(lines, scene.interior)
    return tk.mean_in(np.maximum(-lines, 0), scene.interior) / (total + 1e-3)


@tk.sign(
    definition="Share of the lesion that shines with small bright reflections.",
    rationale="Basal cell carcinoma is often shiny or pearly.",
    higher_in="basal cell|bcc",
    region="interior",
)
def shiny_surface(scene: tk.Scene) -> float:
    return tk.mean_in(_glints(scene), scene.interior)


@tk.sign(
    definition="Share of the surrounding skin that shines with small bright reflections.",
    rationale="Oily facial skin and thin, sun-damaged skin are shiny.",
    region="skin",
)
def shiny_surrounding_skin(scene: tk.Scene) -> float:
    return tk.mean_in(_glints(scene), scene.skin)


@tk.sign(
    definition="Blotchy redness of the lesion: the mean strength (a*) of its small red and pale patches.",
    rationale="Vessels, erosions and scale break up the surface of a carcinoma.",
    higher_in="carcinoma",
    region="interior",
)
def blotchy_red_surface(scene: tk.Scene) -> float:
    return _strength(_relief(scene, 1.6, True), scene.interior)


@tk.sign(
    definition="Coarse red patches in the lesion against those of the surrounding skin, as a log2 ratio.",
    rationale="A keratosis is hardly more blotchy than the damaged skin round it.",
    region="interior",
)
def red_patches_against_skin(scene: tk.Scene) -> float:
    patches = _relief(scene, 3.2, True)
    return _log_ratio(_strength(patches, scene.interior), _strength(patches, scene.skin))


@tk.sign(
    definition="Strength (a*) of the most distinct round patches that are less red than what surrounds them.",
    rationale="Pearly nodules, scale and crust stand out on a red base.",
    region="interior",
)
def pale_islands_in_red(scene: tk.Scene) -> float:
    return -tk.percentile_in(tk.spots_and_lines(scene.balanced[..., 1], 2.5)[0], scene.interior, 0.5)


@tk.sign(
    definition="Roughness of the surrounding skin: the mean strength of its fine light and dark texture.",
    rationale="Aged, sun-damaged skin is wrinkled and rough.",
    region="skin",
)
def surrounding_skin_roughness(scene: tk.Scene) -> float:
    return _strength(_relief(scene, 0.8), scene.skin)


@tk.sign(
    definition=(
        "How much lighter (L*) one side of the lesion is than the other, as a raised surface is under slanting light."
    ),
    rationale="A raised lesion has a lit side and a shaded side.",
    region="rim",
)
def raised_surface_shading(scene: tk.Scene) -> float:
    return _one_sidedness(_lightness_across_border(scene)[:, 2:7].mean(axis=1))


@tk.sign(
    definition="Strength (L*) of a shadow along one side of the lesion, such as a raised edge casts.",
    rationale="A nodule or stuck-on plaque casts a shadow, and a flat patch does not.",
    region="halo",
)
def raised_edge_shadow(scene: tk.Scene) -> float:
    profiles = _lightness_across_border(scene)
    return _one_sidedness(profiles[:, 8:11].mean(axis=1) - profiles[:, 14:].mean(axis=1))


@tk.sign(
    definition=(
        "Whether the darker specks of the lesion's surface texture are redder (towards 1) or greyer (towards -1)."
    ),
    rationale="Vessels and erosions between scales are red, while shadows and pigment are not.",
    region="interior",
)
def redness_in_surface_hollows(scene: tk.Scene) -> float:
    return -tk.correlation_in(_relief(scene, 0.8), _relief(scene, 0.8, True), scene.interior)
