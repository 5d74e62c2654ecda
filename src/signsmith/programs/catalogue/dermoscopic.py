"""Structures seen through a dermoscope. Each sign measures the look of a structure, and does not recognise it."""

import cv2
import numpy as np

from signsmith.programs import toolkit as tk

TOPICS = ("dermoscopy", "dermoscopic", "dermatoscopy", "dermatoscopic", "dermoscope", "dermatoscope")


@tk.shared
def _near(scene: tk.Scene, layer: str) -> np.ndarray:
    """A layer of the scene, cut to the lesion with room for smoothing: usually under half of the picture."""
    left, top, width, height = (each // 2 * 2 for each in cv2.boundingRect(tk.as_bytes(scene.lesion)))
    return getattr(scene, layer)[max(top - 10, 0) : top + height + 12, max(left - 10, 0) : left + width + 12].copy()


@tk.shared
def _shade(scene: tk.Scene) -> np.ndarray:
    """Lightness on a log scale, so that a structure counts the same on dark and on pale ground."""
    return 70 * np.log(_near(scene, "balanced")[..., 0] + 16)


@tk.shared
def _structures(scene: tk.Scene, sigma: float, red: bool = False) -> tuple[np.ndarray, np.ndarray]:
    return tk.spots_and_lines(_near(scene, "balanced")[..., 1] if red else _shade(scene), sigma)


@tk.shared
def _mix(scene: tk.Scene, sigma: float, red: bool = False) -> list[float]:
    """Shares of the interior's detail that are bright spots, dark spots, bright lines and dark lines."""
    interior, strengths = _near(scene, "interior"), []
    for structure in _structures(scene, sigma, red):
        size, excess = tk.mean_in(np.abs(structure), interior), tk.mean_in(structure, interior)
        strengths += [(size + excess) / 2, (size - excess) / 2]
    return [strength / (sum(strengths) + 1e-3) for strength in strengths]


@tk.shared
def _busyness(scene: tk.Scene) -> np.ndarray:
    return tk.blur(np.abs(tk.band_pass(_shade(scene), 0.8)), 4, _near(scene, "interior"))


@tk.sign(
    definition="Share of the lesion's fine detail that is thin dark lines, as in a pigment network.",
    rationale="A network of brown lines marks a melanocytic lesion.",
    region="interior",
)
def pigment_network(scene: tk.Scene) -> float:
    return _mix(scene, 1)[3]


@tk.sign(
    definition=(
        "How unevenly thin dark lines, as in a pigment network, are spread: their variation between areas over their "
        "mean."
    ),
    rationale="A melanoma's network is prominent in some areas and absent in others.",
    higher_in="melanoma|malignant",
    region="interior",
)
def atypical_pigment_network(scene: tk.Scene) -> float:
    interior = _near(scene, "interior")
    lines = tk.blur(np.maximum(-_structures(scene, 1)[1], 0), 4, interior)
    return tk.spread_in(lines, interior) / (tk.mean_in(lines, interior) + 0.01)


@tk.sign(
    definition="Share of the lesion's fine detail that is thin pale lines, as in a negative network.",
    rationale="Pale lines between dark globules are a clue to melanoma.",
    higher_in="melanoma|malignant",
    region="interior",
)
def negative_network(scene: tk.Scene) -> float:
    return _mix(scene, 1)[2]


@tk.sign(
    definition="Strength of the most distinct dark dots in the lesion.",
    rationale="Dots are small clumps of pigment.",
    region="interior",
)
def dark_dots(scene: tk.Scene) -> float:
    return -tk.percentile_in(_structures(scene, 1)[0], _near(scene, "interior"), 0.5)


@tk.sign(
    definition="Share of the lesion's medium detail that is round dark globules.",
    rationale="Nests of melanocytes look like globules.",
    region="interior",
)
def globules(scene: tk.Scene) -> float:
    return _mix(scene, 2)[1]


@tk.sign(
    definition="Mean strength of dark globules in the lesion's outer band.",
    rationale="Globules at the edge mark a growing lesion.",
    region="rim",
)
def peripheral_globules(scene: tk.Scene) -> float:
    return tk.mean_in(np.maximum(-_structures(scene, 2)[0], 0), _near(scene, "rim"))


@tk.sign(
    definition=(
        "Share of the fine detail in the lesion's outer band that runs outwards, as streaks do, and not along the edge."
    ),
    rationale="Radial streaks and pseudopods mark horizontal growth.",
    higher_in="melanoma|malignant",
    region="rim",
)
def streaks(scene: tk.Scene) -> float:
    shade = tk.blur(_shade(scene), 1)
    y, x = np.nonzero(_near(scene, "rim"))
    across, down = (cv2.Sobel(shade, cv2.CV_32F, *order)[y, x] for order in ((1, 0), (0, 1)))
    centre_x, centre_y = tk.centroid(_near(scene, "lesion"))
    angle = np.arctan2(y - centre_y, x - centre_x)
    return tk.ratio(np.abs(down * np.cos(angle) - across * np.sin(angle)).mean(), np.hypot(across, down).mean() + 0.01)


@tk.sign(
    definition="Strength of the most distinct small white dots in the lesion, as milia-like cysts are.",
    rationale="Keratin cysts are typical of seborrhoeic keratosis.",
    higher_in="seborrheic|seborrhoeic",
    region="interior",
)
def milia_like_cysts(scene: tk.Scene) -> float:
    return tk.percentile_in(_structures(scene, 1)[0], _near(scene, "interior"), 99.5)


@tk.sign(
    definition="Share of the lesion's coarse detail that is round pale areas enclosed by pigment.",
    rationale="Pale areas in several places suggest regression.",
    higher_in="melanoma|malignant",
    region="interior",
)
def hypopigmented_islands(scene: tk.Scene) -> float:
    return _mix(scene, 4)[0]


@tk.sign(
    definition="Share of the lesion that is a hazy whitish blue with little fine detail, as a blue-white veil is.",
    rationale="Thickened epidermis over deep pigment looks like a veil.",
    higher_in="melanoma|malignant",
)
def blue_white_veil(scene: tk.Scene) -> float:
    lightness, _, yellowness = cv2.split(_near(scene, "balanced"))
    blue = (yellowness < 5) & (lightness > 30) & (lightness < 62)
    return tk.mean_in(blue & (_busyness(scene) < 1.5), _near(scene, "lesion"))


@tk.sign(
    definition="Share of the lesion that is structureless: with under half of its mean fine detail.",
    rationale="Structureless areas beside patterned ones make a multicomponent pattern.",
    region="interior",
)
def structureless_areas(scene: tk.Scene) -> float:
    busyness, interior = _busyness(scene), _near(scene, "interior")
    return tk.mean_in(busyness < tk.mean_in(busyness, interior) / 2, interior)


@tk.sign(
    definition=(
        "Asymmetry of structure: the difference in fine texture between opposite points of the lesion, over its mean."
    ),
    rationale="Structures are arranged symmetrically in a mole and chaotically in a melanoma.",
    higher_in="melanoma|malignant",
    region="interior",
)
def structure_asymmetry(scene: tk.Scene) -> float:
    texture = tk.upright(_busyness(scene), _near(scene, "lesion"), 48)
    inside = tk.upright(_near(scene, "interior"), _near(scene, "lesion"), 48) > 0.5
    mismatch = tk.mean_in(np.abs(texture - texture[::-1, ::-1]), inside & inside[::-1, ::-1])
    return mismatch / (tk.mean_in(texture, inside) + 0.01)


@tk.sign(
    definition="Share of the fine detail in the lesion's redness that is thin red lines, as linear vessels are.",
    rationale="Branching vessels are typical of basal cell carcinoma.",
    higher_in="basal cell|bcc",
    region="interior",
)
def linear_vessels(scene: tk.Scene) -> float:
    return _mix(scene, 1.2, True)[2]


@tk.sign(
    definition="Share of the fine detail in the lesion's redness that is red dots, as dotted vessels are.",
    rationale="Dotted and coiled vessels occur in melanoma and Bowen's disease.",
    region="interior",
)
def dotted_vessels(scene: tk.Scene) -> float:
    return _mix(scene, 1.2, True)[0]


@tk.sign(
    definition="Strength (a*) of the most distinct round red patches in the lesion, as lacunae are.",
    rationale="Blood-filled spaces are typical of angioma.",
    higher_in="vascular|angioma|haemangioma|hemangioma",
    region="interior",
)
def red_lacunae(scene: tk.Scene) -> float:
    return tk.percentile_in(_structures(scene, 2.5, True)[0], _near(scene, "interior"), 99.5)
