"""Stained cells and tissue under the microscope. Sizes are shares of the picture, so magnification must be fixed."""

import cv2
import numpy as np

from signsmith.programs import toolkit as tk

# Not "cell" alone, which is also in "basal cell carcinoma".
TOPICS = (
    *("cytology", "smear", "blood cell", "cell type", "leukocyte", "leukaemia", "leukemia", "malaria", "marrow"),
    *("histology", "histopathology", "h&e", "microscope", "microscopy", "stained", "nucleus", "nuclei"),
)


@tk.shared
def _is_fluorescent(scene: tk.Scene) -> bool:
    """Bright objects on a dark ground, and not merely one stained cell cut out on black."""
    background = float(np.median(scene.grey[::4, ::4]))
    if background >= 35:
        return False
    lit = scene.grey > background + 15
    is_cut_out = background < 3 and not scene.is_greyscale and tk.mean_in(tk.largest_part(lit), lit) > 0.9
    return bool(np.count_nonzero(lit) > np.count_nonzero(scene.grey < background - 20) and not is_cut_out)


@tk.shared
def _density(scene: tk.Scene) -> np.ndarray:
    """Stain in red, green and blue light: optical density or, on a dark field (fluorescence), brightness."""
    if _is_fluorescent(scene):
        return np.maximum(scene.rgb - tk.median_colour(scene.rgb, scene.field), 0) / 255
    return cv2.copyTo(tk.optical_density(scene.rgb), tk.as_bytes(tk.grow(tk.fill_holes(scene.grey > 8), -2)))


@tk.shared
def _chromatin(scene: tk.Scene) -> np.ndarray:
    """Nuclear stains absorb red light, which eosin and haemoglobin let through."""
    red, green, blue = cv2.split(_density(scene))
    if _is_fluorescent(scene):
        return np.maximum(np.maximum(red, green), blue)
    brown = np.maximum(blue - red, 0)  # immunostain and pigment are dark too, but absorb blue most
    return np.maximum(0.75 * red + 0.25 * green - brown, 0)


@tk.shared
def _nuclei(scene: tk.Scene) -> np.ndarray:
    """The densest of three tones (glass, cytoplasm, nucleus), or of two where only two are distinct."""
    stain = tk.blur(_chromatin(scene), 1)
    sample = np.sort(stain[scene.field][::5]).astype(np.float64)
    totals = np.concatenate([[0], sample.cumsum()])
    palest, densest = np.interp(np.array([0.02, 0.998]) * (len(sample) - 1), np.arange(len(sample)), sample)
    tones = np.linspace(palest, densest, 3)
    for _ in range(6):
        cuts = np.array([0, *sample.searchsorted((tones[:-1] + tones[1:]) / 2), len(sample)])
        tones = (totals[cuts[1:]] - totals[cuts[:-1]] + tones) / (cuts[1:] - cuts[:-1] + 1)
    level = min((tones[1] + tones[2]) / 2, tones[0] + 0.6 * (tones[2] - tones[0]))
    return stain > float(max(level, tones[0] + 0.12))


@tk.shared
def _stained(scene: tk.Scene) -> np.ndarray:
    stain = tk.blur(cv2.transform(_density(scene), np.full((1, 3), 1 / 3)), 1)
    palest = tk.percentile_in(stain, scene.field, 3)
    tint = np.hypot(*tk.median_colour(scene.lab, scene.field & (stain <= palest))[1:])
    glass = palest if palest < 0.2 or tint < 12 else 0  # dense tissue and cut-out cells show no glass
    return (stain > glass + 0.08) | _nuclei(scene)


@tk.shared
def _cell(scene: tk.Scene) -> np.ndarray:
    """The central cell, cut from its neighbours at the necks where they touch."""
    stained = tk.fill_holes(_stained(scene))
    nucleus = tk.central_part(_nuclei(scene))
    neck = 0.7 * float(tk.signed_depth(stained)[nucleus].max())
    if stained.all() or neck <= 0:
        return tk.central_part(stained)
    return tk.grow(tk.central_part(tk.grow(stained, -neck)), neck + 2) & stained | nucleus & stained


@tk.shared
def _nucleus(scene: tk.Scene) -> np.ndarray:
    """All the lobes of the central cell's nucleus, without granules. Empty if the cell is evenly stained."""
    if tk.mean_in(_nuclei(scene), _cell(scene)) > 0.97:
        return np.zeros_like(_cell(scene))
    return tk.grow(tk.grow(tk.fill_holes(_nuclei(scene) & _cell(scene)), -3), 3)


@tk.shared
def _cytoplasm(scene: tk.Scene) -> np.ndarray:
    return tk.grow(_cell(scene), -3) & ~tk.grow(_nucleus(scene), 4)


@tk.shared
def _inner_nucleus(scene: tk.Scene) -> np.ndarray:
    return tk.grow(_nucleus(scene), -4)


@tk.shared
def _specks(scene: tk.Scene) -> np.ndarray:
    """Positive on small spots of stain, negative on small clearings."""
    return tk.spots_and_lines(_density(scene)[..., 1], 2.0)[0]


@tk.shared
def _nuclear_areas(scene: tk.Scene) -> np.ndarray:
    return tk.part_areas(_nuclei(scene), 6) / scene.grey.size


def _stroma(scene: tk.Scene) -> np.ndarray:
    return _stained(scene) & ~_nuclei(scene)


@tk.sign(
    definition="Share of the picture that the central cell covers.",
    rationale="Cell types differ in size, and blasts and dysplastic cells are large.",
    region="_cell",
)
def cell_size(scene: tk.Scene) -> float:
    return float(_cell(scene).mean())


@tk.sign(
    definition="Circularity of the central cell, from 0 to 1 for a disc.",
    rationale="Sickled, spindled and amoeboid cells are not round.",
    region="_cell",
)
def cell_roundness(scene: tk.Scene) -> float:
    return tk.circularity(_cell(scene))


@tk.sign(
    definition="Share of the picture that the central cell's nucleus covers.",
    rationale="Nuclear enlargement is a basic sign of atypia.",
    higher_in="malignant|cancer|carcinoma|dysplas|abnormal|blast",
    region="_nucleus",
)
def nucleus_size(scene: tk.Scene) -> float:
    return float(_nucleus(scene).mean())


@tk.sign(
    definition="Share of the central cell that its nucleus fills.",
    rationale="Immature and malignant cells, and lymphocytes, have little cytoplasm.",
    higher_in="malignant|cancer|carcinoma|dysplas|abnormal|blast",
    region="_nucleus",
)
def nucleus_to_cell_ratio(scene: tk.Scene) -> float:
    return tk.mean_in(_nucleus(scene), _cell(scene))


@tk.sign(
    definition="Share of the nucleus's convex envelope that the nucleus does not fill.",
    rationale="Nuclei are round in lymphocytes, kidney-shaped in monocytes and folded in many cancers.",
    region="_nucleus",
)
def nucleus_indentation(scene: tk.Scene) -> float:
    return 1 - tk.solidity(_nucleus(scene)) if _nucleus(scene).any() else 0.0


@tk.sign(
    definition="Number of thick parts of the nucleus that are separated by narrow bridges or gaps.",
    rationale="Mature granulocytes have segmented nuclei.",
    higher_in="neutrophil",
    region="_nucleus",
)
def nucleus_lobe_count(scene: tk.Scene) -> float:
    depth = tk.signed_depth(_nucleus(scene))
    return float(len(tk.part_areas(depth > 0.6 * max(depth.max(), 0), 6)))


@tk.sign(
    definition="Distance between the centres of the nucleus and of the cell, in cell radii.",
    rationale="The nucleus lies to one side in plasma cells, myelocytes and signet-ring cells.",
    region="_nucleus",
)
def nucleus_eccentric_position(scene: tk.Scene) -> float:
    offset = np.subtract(tk.centroid(_nucleus(scene)), tk.centroid(_cell(scene)))
    return tk.ratio(np.hypot(*offset), tk.radius(_cell(scene))) if _nucleus(scene).any() else 0.0


@tk.sign(
    definition="Mean density of stain in the nuclei.",
    rationale="Nuclei with more or tighter chromatin stain darker.",
    higher_in="malignant|cancer|carcinoma|dysplas",
    region="_nuclei",
)
def nuclear_hyperchromasia(scene: tk.Scene) -> float:
    return tk.mean_in(_chromatin(scene), _nuclei(scene))


@tk.sign(
    definition="Unevenness of stain inside the central nucleus, relative to its mean.",
    rationale="Chromatin is fine in blasts, and coarse in mature and in many malignant cells.",
    region="_nucleus",
)
def chromatin_clumping(scene: tk.Scene) -> float:
    inside = _inner_nucleus(scene)
    return tk.ratio(tk.spread_in(_chromatin(scene), inside), tk.mean_in(_chromatin(scene), inside))


@tk.sign(
    definition="Blueness of the central cell's cytoplasm (negative b*).",
    rationale="Cytoplasm rich in RNA stains blue, as in blasts and reactive lymphocytes.",
    region="_cytoplasm",
)
def cytoplasm_basophilia(scene: tk.Scene) -> float:
    return -tk.mean_in(scene.lab[..., 2], _cytoplasm(scene))


@tk.sign(
    definition="Redness of the central cell's cytoplasm (a*).",
    rationale="Eosinophil granules, haemoglobin and keratin take up eosin.",
    higher_in="eosinophil",
    region="_cytoplasm",
)
def cytoplasm_eosinophilia(scene: tk.Scene) -> float:
    return tk.mean_in(scene.lab[..., 1], _cytoplasm(scene))


@tk.sign(
    definition="Mean strength of small spots of stain in the central cell's cytoplasm.",
    rationale="Granules set granulocytes apart from lymphocytes and monocytes.",
    higher_in="eosinophil|basophil",
    region="_cytoplasm",
)
def cytoplasm_granularity(scene: tk.Scene) -> float:
    return tk.mean_in(np.maximum(_specks(scene), 0), _cytoplasm(scene))


@tk.sign(
    definition="Mean strength of small clear spots in the central cell's cytoplasm.",
    rationale="Vacuoles appear in monocytes, in toxic change and in cells that store fat or mucin.",
    region="_cytoplasm",
)
def cytoplasm_vacuolation(scene: tk.Scene) -> float:
    return tk.mean_in(np.maximum(-_specks(scene), 0), _cytoplasm(scene))


@tk.sign(
    definition="Strength of the most distinct small spot of stain inside the central cell.",
    rationale="Parasites and nuclear remnants show as dark dots in a red cell.",
    higher_in="parasit|malaria",
    region="_cell",
)
def cell_inclusion(scene: tk.Scene) -> float:
    return tk.percentile_in(_specks(scene), tk.grow(_cell(scene), -4), 100)


@tk.sign(
    definition="Share of the picture that nuclei cover.",
    rationale="Tumours and lymphoid infiltrates are more cellular than stroma, muscle or fat.",
    higher_in="malignant|cancer|carcinoma|tumor|tumour",
    region="_nuclei",
)
def nuclear_density(scene: tk.Scene) -> float:
    return tk.mean_in(_nuclei(scene), scene.field)


@tk.sign(
    definition="Number of separate nuclei or clusters of nuclei in the picture.",
    rationale="Many small nuclei suggest inflammation; few suggest stroma, fat or necrosis.",
    region="_nuclei",
)
def nuclear_count(scene: tk.Scene) -> float:
    return float(len(_nuclear_areas(scene)))


@tk.sign(
    definition="Standard deviation of the areas of nuclei or clusters, over their mean.",
    rationale="Malignant nuclei vary in size and crowd together.",
    higher_in="malignant|cancer|carcinoma|tumor|tumour",
    region="_nuclei",
)
def nuclear_pleomorphism(scene: tk.Scene) -> float:
    areas = _nuclear_areas(scene)
    return float(areas.std() / areas.mean()) if areas.size else 0.0


@tk.sign(
    definition="Share of the picture that has taken no stain.",
    rationale="Fat, gland lumina and mucin leave clear spaces.",
    higher_in="adipose",
    region="_stained",
)
def unstained_space(scene: tk.Scene) -> float:
    return tk.mean_in(~_stained(scene), scene.field)


@tk.sign(
    definition="Redness (a*) of the stained tissue between the nuclei.",
    rationale="Muscle, collagen and necrotic debris stain pink; epithelium is more violet.",
    region="_stroma",
)
def stroma_eosinophilia(scene: tk.Scene) -> float:
    return tk.mean_in(scene.lab[..., 1], _stroma(scene))


@tk.sign(
    definition="How far the edges in the tissue share one direction, from 0 to 1.",
    rationale="Muscle and collagen run in parallel bundles, which tumour disrupts.",
    higher_in="muscle|stroma",
    region="_stained",
)
def tissue_fibre_alignment(scene: tk.Scene) -> float:
    return tk.alignment(scene.grey, _stained(scene), 1.5)
