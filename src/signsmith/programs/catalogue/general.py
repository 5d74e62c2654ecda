"""Signs that suit any picture of one finding against a background."""

import math

import numpy as np

from signsmith.programs import toolkit as tk

TOPICS = ()


def _tone(scene: tk.Scene) -> np.ndarray:
    """Lightness; in a scan, without the calipers and text that often track the diagnosis."""
    return tk.tissue(scene) if scene.is_greyscale else scene.grey


@tk.shared
def _lesion_colour(scene: tk.Scene) -> np.ndarray:
    """Rounded, so that grey has no tint: its rounding errors would spell out the lightness."""
    return tk.median_colour(scene.lab, scene.lesion).round(3)


@tk.shared
def _smooth_tone(scene: tk.Scene) -> np.ndarray:
    return tk.blur(_tone(scene), 1)


def _texture_contrast(scene: tk.Scene, sigma: float) -> float:
    detail = np.abs(tk.band_pass(_tone(scene), sigma))
    inside, outside = (tk.mean_in(detail, mask) for mask in (scene.interior, scene.skin))
    return math.log2((inside + 0.02) / (outside + 0.02))


@tk.sign(
    definition="Size of the lesion: the square root of its area as a share of the field of view.",
    rationale="At one magnification, a larger lesion fills more of the picture, and malignant lesions keep growing.",
    higher_in="melanoma|malignant",
)
def lesion_size(scene: tk.Scene) -> float:
    return math.sqrt(tk.mean_in(scene.lesion, scene.field))


@tk.sign(
    definition="Long diameter of the ellipse that matches the lesion, as a share of the picture's longer side.",
    rationale="A large diameter is a warning sign, where pictures are taken at a similar magnification.",
    higher_in="melanoma|malignant",
)
def lesion_diameter(scene: tk.Scene) -> float:
    return tk.axes(scene.lesion)[0] / max(scene.lesion.shape)


@tk.sign(
    definition="How oval the lesion's shape is: 1 minus its short diameter over its long diameter.",
    rationale="Some lesions grow evenly into a round shape, and others along one direction.",
)
def shape_elongation(scene: tk.Scene) -> float:
    long, short, _ = tk.axes(scene.lesion)
    return 1 - tk.ratio(short, long)


@tk.sign(
    definition="Irregularity of the border: 1 minus the circularity of the outline.",
    rationale="Uneven growth lengthens the border for the area that it encloses.",
    higher_in="melanoma|malignant",
)
def border_irregularity(scene: tk.Scene) -> float:
    return 1 - tk.circularity(scene.lesion)


@tk.sign(
    definition="Median lightness (L*) of the lesion as photographed, from dark to light.",
    rationale="How dark a finding is reflects its pigment, blood or density.",
)
def lesion_lightness(scene: tk.Scene) -> float:
    return float(_lesion_colour(scene)[0])


@tk.sign(
    definition="Median redness (a*) of the lesion as photographed.",
    rationale="Blood and inflammation make tissue red.",
)
def lesion_redness(scene: tk.Scene) -> float:
    return float(_lesion_colour(scene)[1])


@tk.sign(
    definition="Median yellowness (b*) of the lesion as photographed, from blue to yellow.",
    rationale="Keratin, fat and shallow pigment look yellow or brown, and deep pigment looks blue.",
)
def lesion_yellowness(scene: tk.Scene) -> float:
    return float(_lesion_colour(scene)[2])


@tk.sign(
    definition="Median lightness (L*) of the tissue round the lesion.",
    rationale="A finding is read against the tissue in which it lies.",
    region="skin",
)
def background_lightness(scene: tk.Scene) -> float:
    return tk.percentile_in(_tone(scene), scene.skin, 50)


@tk.sign(
    definition="How much darker (L*) the lesion is than its surroundings.",
    rationale="Contrast with normal tissue depends less on exposure than lightness does.",
)
def darkness_against_background(scene: tk.Scene) -> float:
    return tk.mean_in(_tone(scene), scene.skin) - tk.mean_in(_tone(scene), scene.lesion)


@tk.sign(
    definition="Variation in shade inside the lesion: the standard deviation of its lightness (L*).",
    rationale="A lesion made of several kinds of tissue is uneven in shade.",
    region="interior",
)
def shade_variation(scene: tk.Scene) -> float:
    return tk.spread_in(_tone(scene), scene.interior)


@tk.sign(
    definition="How much darker (L*) the lesion's centre is than its outer band.",
    rationale="Some lesions are densest at the centre, and others clear or break down there.",
    region="core",
)
def dark_centre(scene: tk.Scene) -> float:
    return tk.mean_in(_tone(scene), scene.rim) - tk.mean_in(_tone(scene), scene.core)


@tk.sign(
    definition=(
        "Sharpness of the border: the steepest change in lightness across it (L* a pixel), averaged round the outline."
    ),
    rationale="A well-defined border and one that fades into its surroundings point to different kinds of growth.",
    region="rim",
)
def border_sharpness(scene: tk.Scene) -> float:
    profiles = tk.border_profiles(_smooth_tone(scene), scene.lesion, 6).T
    return float(np.abs(profiles[1:] - profiles[:-1]).max(axis=0).mean() / 0.75)


@tk.sign(
    definition="Fine texture inside the lesion against that of its surroundings, as a log2 ratio.",
    rationale="A change of texture marks a change of tissue, whatever the camera's sharpness.",
    region="interior",
)
def fine_texture_contrast(scene: tk.Scene) -> float:
    return _texture_contrast(scene, 0.8)


@tk.sign(
    definition="Coarse texture inside the lesion against that of its surroundings, as a log2 ratio.",
    rationale="Lobules, clefts and patches make a lesion coarser than normal tissue.",
    region="interior",
)
def coarse_texture_contrast(scene: tk.Scene) -> float:
    return _texture_contrast(scene, 3)


@tk.sign(
    definition="How far the texture inside the lesion runs in one direction, from 0 (none) to 1 (parallel lines).",
    rationale="Normal lines and fibres run in parallel, and disorderly growth disrupts them.",
    region="interior",
)
def texture_alignment(scene: tk.Scene) -> float:
    return tk.alignment(_smooth_tone(scene), scene.interior, 0)
