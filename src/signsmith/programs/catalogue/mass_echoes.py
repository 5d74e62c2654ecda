"""Ultrasound: the echoes inside a mass, the tissue behind it, and the layers round it."""

import cv2
import numpy as np

from signsmith.programs import toolkit as tk

TOPICS = ("ultrasound", "ultrasonography", "sonography", "sonogram", "bi-rads", "birads")


@tk.shared
def _interior(scene: tk.Scene) -> np.ndarray:
    depth = tk.mass(scene).depth
    return depth >= min(0.25, depth.max())


@tk.shared
def _zones(scene: tk.Scene) -> dict[str, np.ndarray]:
    """Parts of the picture round the mass. One that falls outside the frame is replaced by all the tissue."""
    mass = tk.mass(scene)
    left, top, width, height = cv2.boundingRect(tk.as_bytes(mass.lesion))
    y, x = np.arange(len(scene.grey))[:, None], np.arange(scene.grey.shape[1])
    sideways = np.abs(x + 0.5 - left - width / 2) / width
    path, flanks = sideways < 0.35, (sideways > 0.5) & (sideways < 1.2)
    below = (y >= top + height) & (y < top + height + max(0.8 * height, 16))
    cap = ~mass.lesion & (mass.depth > -0.5) & (y < top + height / 2)
    zones = {
        "above": path & (y < top) | cap,
        "beside": flanks & (y >= top) & (y < top + height),
        "behind": path & below,
        "beside_behind": flanks & below,
        "far_behind": path & (y >= top + height),
    }
    elsewhere = ~mass.lesion | mass.lesion.all()
    return {name: zone if zone.any() else elsewhere for name, zone in zones.items()} | {"elsewhere": elsewhere}


def _above(scene: tk.Scene) -> np.ndarray:
    return _zones(scene)["above"]


def _beside(scene: tk.Scene) -> np.ndarray:
    return _zones(scene)["beside"]


def _behind(scene: tk.Scene) -> np.ndarray:
    return _zones(scene)["behind"]


def _far_behind(scene: tk.Scene) -> np.ndarray:
    return _zones(scene)["far_behind"]


def _elsewhere(scene: tk.Scene) -> np.ndarray:
    return _zones(scene)["elsewhere"]


def _shallow_tissue(scene: tk.Scene) -> np.ndarray:
    return _elsewhere(scene) & (np.arange(len(scene.grey))[:, None] < len(scene.grey) / 2)


def _brightness(scene: tk.Scene, zone: np.ndarray) -> float:
    return tk.mean_in(tk.tissue(scene), zone)


def _echo_ratio(scene: tk.Scene, zone: np.ndarray, other: np.ndarray) -> float:
    # The offset keeps two nearly black zones from seeming far apart.
    return float(np.log((_brightness(scene, zone) + 30) / (_brightness(scene, other) + 30)))


@tk.sign(
    definition="Brightness inside the mass against that of the tissue beside it, as a log ratio.",
    rationale="Masses are classed as anechoic, hypoechoic, isoechoic or hyperechoic against the tissue round them.",
    region="_interior",
)
def mass_echogenicity(scene: tk.Scene) -> float:
    return _echo_ratio(scene, _interior(scene), _beside(scene))


@tk.sign(
    definition="Share of the mass's interior that is nearly black.",
    rationale="Fluid returns no echoes, and a simple cyst is benign.",
    lower_in="malignant|cancer|carcinoma",
    region="_interior",
)
def mass_anechoic_share(scene: tk.Scene) -> float:
    return tk.mean_in(tk.tissue(scene) < 8, _interior(scene))


@tk.sign(
    definition="Standard deviation of brightness inside the mass, in L*.",
    rationale="Necrosis, fibrosis and mixed cystic and solid parts make the echo pattern uneven.",
    higher_in="malignant|cancer|carcinoma",
    region="_interior",
)
def mass_heterogeneity(scene: tk.Scene) -> float:
    return tk.spread_in(tk.tissue(scene), _interior(scene))


@tk.sign(
    definition="How far the echoes inside the mass form lines rather than specks, from 0 to 1.",
    rationale="Thin septa and orderly stroma are seen in fibroadenomas.",
    lower_in="malignant|cancer|carcinoma",
    region="_interior",
)
def mass_internal_streaks(scene: tk.Scene) -> float:
    return tk.mean_in(tk.streakiness(scene), _interior(scene))


@tk.sign(
    definition="Strength of the most distinct small bright spots inside the mass, in L*.",
    rationale="Calcifications in a mass show as bright foci and raise the suspicion of cancer.",
    higher_in="malignant|cancer|carcinoma",
    region="_interior",
)
def mass_echogenic_foci(scene: tk.Scene) -> float:
    return tk.percentile_in(tk.structures(scene, 1.5)[0], _interior(scene), 99.5)


@tk.sign(
    definition="Strength of bright specks throughout the mass, relative to all edges there.",
    rationale="Disordered tumour tissue scatters sound as specks, not as lines.",
    higher_in="malignant|cancer|carcinoma",
    region="_interior",
)
def mass_granular_echoes(scene: tk.Scene) -> float:
    return tk.edge_share(scene, np.maximum(tk.structures(scene, 1.5)[0], 0), _interior(scene), 1.5)


@tk.sign(
    definition="Brightness of the upper half of the mass less that of its lower half, in L*.",
    rationale="Dense tumour stroma absorbs the beam within the mass itself.",
    higher_in="malignant|cancer|carcinoma",
    region="_interior",
)
def mass_fading_with_depth(scene: tk.Scene) -> float:
    inside = _interior(scene)
    upper = inside & (np.arange(len(inside))[:, None] < tk.centroid(inside)[1])
    return _brightness(scene, upper) - _brightness(scene, inside & ~upper) if upper.any() else 0.0


@tk.sign(
    definition="Brightness of the outer part of the mass's interior less that of its centre, in L*.",
    rationale="A cancer has a dark fibrous centre and mingles with tissue further out; a cyst is evenly dark.",
    higher_in="malignant|cancer|carcinoma",
    region="_interior",
)
def mass_brighter_periphery(scene: tk.Scene) -> float:
    core = tk.mass(scene).core
    periphery = _interior(scene) & ~core
    return _brightness(scene, periphery) - _brightness(scene, core) if periphery.any() else 0.0


@tk.sign(
    definition="Brightness below the mass against that of tissue beside it at the same depth, as a log ratio.",
    rationale="Fluid brightens the tissue behind it, whereas many cancers cast an acoustic shadow.",
    lower_in="malignant|cancer|carcinoma",
    region="_behind",
)
def posterior_enhancement(scene: tk.Scene) -> float:
    return _echo_ratio(scene, _behind(scene), _zones(scene)["beside_behind"])


@tk.sign(
    definition="Brightness below the mass against that of the tissue above it, as a log ratio.",
    rationale="The more sound a mass absorbs, the darker the tissue behind it is than the tissue in front.",
    lower_in="malignant|cancer|carcinoma",
    region="_behind",
)
def through_transmission(scene: tk.Scene) -> float:
    return _echo_ratio(scene, _behind(scene), _above(scene))


@tk.sign(
    definition="Mean brightness from the bottom of the mass to the bottom of the image, in L*.",
    rationale="An acoustic shadow runs on to the full depth of the scan.",
    lower_in="malignant|cancer|carcinoma",
    region="_far_behind",
)
def posterior_brightness(scene: tk.Scene) -> float:
    return _brightness(scene, _far_behind(scene))


@tk.sign(
    definition="Mean steepness of the edges just below the mass, in L* a pixel.",
    rationale="Tissue planes stay visible behind a benign mass and vanish in a shadow.",
    lower_in="malignant|cancer|carcinoma",
    region="_behind",
)
def posterior_detail(scene: tk.Scene) -> float:
    return tk.mean_in(tk.slopes(scene, 1.5)[2], _behind(scene))


@tk.sign(
    definition="Mean steepness of the fine edges above the mass, in L* a pixel.",
    rationale="Infiltration and oedema blur the planes between a cancer and the skin.",
    lower_in="malignant|cancer|carcinoma",
    region="_above",
)
def overlying_layer_contrast(scene: tk.Scene) -> float:
    return tk.mean_in(tk.slopes(scene, 0.7)[2], _above(scene))


@tk.sign(
    definition="How far the edges above the mass form unbroken lines, from 0 to 1.",
    rationale="A cancer interrupts the fascia above it; a benign mass only lifts it.",
    lower_in="malignant|cancer|carcinoma",
    region="_above",
)
def overlying_layer_continuity(scene: tk.Scene) -> float:
    return tk.mean_in(tk.streakiness(scene), _above(scene))


@tk.sign(
    definition="How far the edges above the mass run vertically, from 0 to 1.",
    rationale="Architectural distortion pulls ligaments out of the horizontal.",
    higher_in="malignant|cancer|carcinoma",
    region="_above",
)
def overlying_layer_distortion(scene: tk.Scene) -> float:
    return tk.edge_share(scene, np.abs(tk.slopes(scene, 1.5)[0]), _above(scene), 1.5)


@tk.sign(
    definition="Strength of small bright spots above the mass, relative to all edges there.",
    rationale="Infiltrated fat turns from layered to granular.",
    higher_in="malignant|cancer|carcinoma",
    region="_above",
)
def overlying_tissue_graininess(scene: tk.Scene) -> float:
    return tk.edge_share(scene, np.maximum(tk.structures(scene, 1.5)[0], 0), _above(scene), 1.5)


@tk.sign(
    definition="Mean steepness of the edges to the left and right of the mass, in L* a pixel.",
    rationale="Tissue planes remain distinct right up to a benign mass.",
    lower_in="malignant|cancer|carcinoma",
    region="_beside",
)
def flanking_layer_contrast(scene: tk.Scene) -> float:
    return tk.mean_in(tk.slopes(scene, 1.5)[2], _beside(scene))


@tk.sign(
    definition="Mean steepness of the broad edges outside the mass, in L* a pixel.",
    rationale="Oedema and diffuse infiltration erase the contrast between fat, gland and muscle.",
    lower_in="malignant|cancer|carcinoma",
    region="_elsewhere",
)
def background_tissue_contrast(scene: tk.Scene) -> float:
    return tk.mean_in(tk.slopes(scene, 3.0)[2], _elsewhere(scene))


@tk.sign(
    definition="Strength of small dark spots outside the mass in the upper half of the scan, relative to all edges.",
    rationale="Microcysts and ducts seen end-on go with benign fibrocystic change.",
    lower_in="malignant|cancer|carcinoma",
    region="_shallow_tissue",
)
def small_dark_spots_in_tissue(scene: tk.Scene) -> float:
    return tk.edge_share(scene, np.maximum(-tk.structures(scene, 1.5)[0], 0), _shallow_tissue(scene), 1.5)
