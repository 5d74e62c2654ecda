"""Scars in photographs: the items of the Vancouver scale (VSS) and of POSAS that can be seen, and the scar's shape.

Pliability, pain and itch cannot be seen. Height is only inferred from shading, so it depends on the light.
"""

import cv2
import numpy as np

from signsmith.programs import toolkit as tk

TOPICS = ("scar", "scars", "scarring", "keloid", "keloids", "cicatrix", "burn", "vss", "posas")


@tk.shared
def _lab(scene: tk.Scene) -> np.ndarray:
    """Without hair and pen marks."""
    return tk.to_lab(scene.clean)


@tk.shared
def _change(scene: tk.Scene) -> list[np.ndarray]:
    """L*, a* and b* less those of the patient's own skin, which both scales take as the reference."""
    return list(cv2.split(_lab(scene) - tk.illumination(_lab(scene), scene.skin)))


@tk.shared
def _surface(scene: tk.Scene) -> np.ndarray:
    """The scar without its edge, whose contrast is not texture."""
    inner = tk.grow(scene.lesion, -4)
    return inner if inner.any() else scene.lesion


@tk.shared
def _highlights(scene: tk.Scene) -> np.ndarray:
    return tk.glare_mask(_lab(scene)) & scene.lesion


@tk.shared
def _thickness(scene: tk.Scene) -> float:
    """Diameter in pixels of the largest disc that fits into the scar."""
    return 2 * float(scene.depth.max()) * tk.radius(scene.lesion)


@tk.shared
def _extensions(scene: tk.Scene) -> np.ndarray:
    """The parts that are less than half as thick as the scar's body."""
    reach = _thickness(scene) / 4
    return scene.lesion & ~tk.grow(tk.grow(scene.lesion, -reach), reach + 2)


@tk.shared
def _depth_slopes(scene: tk.Scene) -> tuple[np.ndarray, np.ndarray]:
    depth = tk.blur(scene.depth, 2)
    return cv2.Sobel(depth, -1, 1, 0), cv2.Sobel(depth, -1, 0, 1)


def _roughness(scene: tk.Scene, sigma: float, region: np.ndarray) -> float:
    light = cv2.extractChannel(_lab(scene), 0)
    detail = tk.blur(light, sigma, region) - tk.blur(light, 2.5 * sigma, region)
    return 100 * tk.spread_in(detail, region) / (tk.mean_in(light, region) + 5)


def _lopsidedness(scene: tk.Scene, band: np.ndarray) -> float:
    """How much lighter, in L*, the parts of the band that face one way are than the average."""
    across, down = (slope[band] for slope in _depth_slopes(scene))
    facing = np.arctan2(down, across)
    light = _change(scene)[0][band]
    light -= light.mean()
    return 2 * float(np.hypot(np.mean(light * np.cos(facing)), np.mean(light * np.sin(facing))))


@tk.sign(
    definition="Redness (a*) of the scar less that of the skin round it.",
    rationale="Vascularity is scored from normal through pink and red to purple; active scars are red.",
)
def scar_vascularity(scene: tk.Scene) -> float:
    return tk.mean_in(_change(scene)[1], scene.lesion)


@tk.sign(
    definition="Blueness (negative b*) of the scar's reddened parts, less that of the skin round it.",
    rationale="Purple is the highest grade of vascularity on the Vancouver scale.",
)
def scar_purple_hue(scene: tk.Scene) -> float:
    return -tk.mean_in(_change(scene)[2] * (_change(scene)[1] > 2), scene.lesion)


@tk.sign(
    definition="Mean strength of thin red lines on the scar, in a*.",
    rationale="Dilated vessels are often seen on the surface of keloids.",
    higher_in="keloid",
    region="_surface",
)
def scar_visible_vessels(scene: tk.Scene) -> float:
    return tk.mean_in(np.maximum(tk.spots_and_lines(_lab(scene)[..., 1], 1.2)[1], 0), _surface(scene))


@tk.sign(
    definition="Redness (a*) of the scar's rim less that of its centre.",
    rationale="A keloid grows at a red edge while its centre pales.",
    higher_in="keloid",
    region="rim",
)
def scar_red_advancing_edge(scene: tk.Scene) -> float:
    return tk.mean_in(_change(scene)[1], scene.rim) - tk.mean_in(_change(scene)[1], scene.core)


@tk.sign(
    definition="Mean amount by which the scar is darker than the skin round it, in L*.",
    rationale="Pigmentation is scored against the patient's normal skin.",
)
def scar_hyperpigmentation(scene: tk.Scene) -> float:
    return tk.mean_in(np.maximum(-_change(scene)[0], 0), scene.lesion)


@tk.sign(
    definition="Mean amount by which the scar is paler than the skin round it, in L*.",
    rationale="Mature and atrophic scars often lose pigment.",
)
def scar_hypopigmentation(scene: tk.Scene) -> float:
    return tk.mean_in(np.maximum(_change(scene)[0], 0), scene.lesion)


@tk.sign(
    definition="Spread of colour between patches of the scar, in Delta E.",
    rationale="Mixed pigmentation is a grade of its own in POSAS.",
    region="_surface",
)
def scar_mixed_pigmentation(scene: tk.Scene) -> float:
    patches = tk.blur(cv2.merge(_change(scene)), 3, _surface(scene))
    return float(np.linalg.norm([tk.spread_in(channel, _surface(scene)) for channel in cv2.split(patches)]))


@tk.sign(
    definition="Strength of light and dark bumps on the scar, as a percentage of its lightness.",
    rationale="Relief is the extent of surface irregularities; keloids are often nodular.",
    higher_in="keloid",
    region="_surface",
)
def scar_relief(scene: tk.Scene) -> float:
    return _roughness(scene, 2.5, _surface(scene))


@tk.sign(
    definition="Strength of fine texture on the skin less that on the scar, as percentages of their lightness.",
    rationale="Scar tissue lacks pores and skin lines, and is smoothest where it is stretched.",
    region="_surface",
)
def scar_loss_of_skin_texture(scene: tk.Scene) -> float:
    return _roughness(scene, 0.8, scene.skin) - _roughness(scene, 0.8, _surface(scene))


@tk.sign(
    definition="How much lighter the scar's rim is where it faces one way than on average, in L*.",
    rationale="A raised scar has a lit slope and a shaded one, which a flat scar lacks.",
    higher_in="keloid",
    region="rim",
)
def scar_apparent_height(scene: tk.Scene) -> float:
    return _lopsidedness(scene, scene.rim)


@tk.sign(
    definition="How much darker the skin next to the scar is on one side than on average, in L*.",
    rationale="A thick or overhanging scar throws a shadow on the skin.",
    higher_in="keloid",
    region="halo",
)
def scar_cast_shadow(scene: tk.Scene) -> float:
    return _lopsidedness(scene, scene.halo)


@tk.sign(
    definition="Share of the scar that small bright reflections cover.",
    rationale="The taut, thin epidermis of a keloid is glossy.",
    higher_in="keloid",
    region="_highlights",
)
def scar_shine(scene: tk.Scene) -> float:
    return tk.mean_in(_highlights(scene), scene.lesion)


@tk.sign(
    definition="Share of the field of view that the scar covers.",
    rationale="Keloids spread beyond the original wound. The value also depends on the camera's distance.",
    higher_in="keloid",
)
def scar_surface_area(scene: tk.Scene) -> float:
    return tk.mean_in(scene.lesion, scene.field)


@tk.sign(
    definition="Length of the scar over its width.",
    rationale="A hypertrophic scar keeps to the line of the wound, whereas a keloid spreads.",
    lower_in="keloid",
)
def scar_linearity(scene: tk.Scene) -> float:
    long, short, _ = tk.axes(scene.lesion)
    return tk.ratio(long, short)


@tk.sign(
    definition="Width of the scar at its broadest, as a share of the image's longer side.",
    rationale="Keloids form broad plaques and nodules.",
    higher_in="keloid",
)
def scar_bulk(scene: tk.Scene) -> float:
    return _thickness(scene) / max(scene.lesion.shape)


@tk.sign(
    definition="Share of the scar that lies in projections less than half as thick as its body.",
    rationale="Keloids send claw-like extensions into normal skin.",
    higher_in="keloid",
    region="_extensions",
)
def scar_claw_like_extensions(scene: tk.Scene) -> float:
    return tk.mean_in(_extensions(scene), scene.lesion)


@tk.sign(
    definition="Width of the scar's narrower end less that of its middle, as a share of its greatest width.",
    rationale="Keloids under tension grow at both ends, into a dumbbell or a butterfly.",
    higher_in="keloid",
)
def scar_dumbbell_shape(scene: tk.Scene) -> float:
    widths = tk.upright(scene.lesion, scene.lesion).sum(axis=0)
    widths = widths[widths > 0.5]
    if len(widths) < 5:
        return 0.0
    first, second, middle, fourth, last = np.array_split(widths, 5)
    ends = min(max(first.max(), second.max()), max(fourth.max(), last.max()))
    return tk.ratio(ends - middle.mean(), widths.max())


@tk.sign(
    definition="Mean steepness of the change in colour across the scar's edge, in Delta E a pixel.",
    rationale="Keloids are sharply demarcated; hypertrophic scars blend into the skin as they mature.",
    higher_in="keloid",
    region="rim",
)
def scar_edge_definition(scene: tk.Scene) -> float:
    across = tk.border_profiles(_lab(scene), scene.lesion, 8)
    return float(np.linalg.norm(across[:, 2:] - across[:, :-2], axis=2).max(axis=1).mean()) / 2
