"""The margin of a mass in a scan: circumscribed, indistinct or spiculated, with a capsule or a halo."""

import cv2
import numpy as np

from signsmith.programs import toolkit as tk

TOPICS = ("ultrasound", "ultrasonography", "sonography", "sonogram", "mammogram", "mammography", "bi-rads", "birads")


@tk.shared
def _pixels_deep(scene: tk.Scene) -> np.ndarray:
    mass = tk.mass(scene)
    return mass.depth * np.float32(tk.radius(mass.lesion))


@tk.shared
def _margin(scene: tk.Scene) -> np.ndarray:
    return (np.abs(tk.mass(scene).depth) < 0.25) | (np.abs(_pixels_deep(scene)) < 3)


@tk.shared
def _near_margin(scene: tk.Scene) -> np.ndarray:
    return _margin(scene) & (np.arange(len(scene.grey))[:, None] < tk.centroid(tk.mass(scene).lesion)[1])


def _deep_margin(scene: tk.Scene) -> np.ndarray:
    return _margin(scene) & ~_near_margin(scene)


@tk.shared
def _collar(scene: tk.Scene) -> np.ndarray:
    mass = tk.mass(scene)
    return ~mass.lesion & ((mass.depth > -0.5) | (_pixels_deep(scene) > -6))


@tk.shared
def _walls(scene: tk.Scene) -> dict[str, np.ndarray]:
    """For each wall, rows of brightness from 8 pixels inside to 8 outside; negated if the mass is a bright one."""
    mass = tk.mass(scene).lesion
    rows = tk.border_profiles(tk.blur(tk.tissue(scene), 0.7), mass, 8)
    if rows[:, :8].mean() > rows[:, 9:].mean():
        rows = -rows
    x, y = tk.outline(mass, 64).T
    downwards = np.argsort(np.sin(np.arctan2(y - y.mean(), x - x.mean())), kind="stable")
    near, side, deep = rows[downwards[:22]], rows[downwards[22:43]], rows[downwards[43:]]
    return {"all": rows, "near": near, "side": side, "deep": deep}


@tk.shared
def _steepest(scene: tk.Scene, wall: str) -> np.ndarray:
    rows = _walls(scene)[wall]
    return (rows[:, 6:13] - rows[:, 4:11]).max(axis=1) / 2


def _abruptness(scene: tk.Scene, wall: str) -> float:
    profile = _walls(scene)[wall].mean(axis=0)
    return float((profile[10] - profile[6]) / (np.ptp(profile) + 1))


@tk.sign(
    definition="Steepest change of brightness across the mass's margin, averaged all round, in L* a pixel.",
    rationale="A circumscribed margin is the main sign of a benign mass.",
    lower_in="malignant|cancer|carcinoma",
    region="_margin",
)
def margin_sharpness(scene: tk.Scene) -> float:
    return float(_steepest(scene, "all").mean())


@tk.sign(
    definition="Steepest change of brightness across the top third of the mass's margin, in L* a pixel.",
    rationale="The wall that faces the probe is crisp unless the mass infiltrates the tissue above it.",
    lower_in="malignant|cancer|carcinoma",
    region="_near_margin",
)
def near_wall_sharpness(scene: tk.Scene) -> float:
    return float(_steepest(scene, "near").mean())


@tk.sign(
    definition="Steepest change of brightness across the sides of the mass, in L* a pixel.",
    rationale="Cancers spread sideways along ducts, which blurs their lateral margins.",
    lower_in="malignant|cancer|carcinoma",
    region="_margin",
)
def side_wall_sharpness(scene: tk.Scene) -> float:
    return float(_steepest(scene, "side").mean())


@tk.sign(
    definition="Steepest change of brightness across the bottom third of the mass's margin, in L* a pixel.",
    rationale="Cysts and fibroadenomas have a crisp back wall; that of a cancer is lost in its shadow.",
    lower_in="malignant|cancer|carcinoma",
    region="_deep_margin",
)
def deep_wall_sharpness(scene: tk.Scene) -> float:
    return float(_steepest(scene, "deep").mean())


@tk.sign(
    definition="Steepness that the crispest sixth of the mass's margin exceeds, in L* a pixel.",
    rationale="A smooth capsule reflects strongly wherever it faces the beam.",
    lower_in="malignant|cancer|carcinoma",
    region="_margin",
)
def sharpest_margin_segment(scene: tk.Scene) -> float:
    return float(np.sort(_steepest(scene, "all"))[-11])


@tk.sign(
    definition="Steepness that the faintest fifth of the mass's margin stays below, in L* a pixel.",
    rationale="A margin counts as indistinct if any part of it cannot be made out.",
    lower_in="malignant|cancer|carcinoma",
    region="_margin",
)
def faintest_margin_segment(scene: tk.Scene) -> float:
    return float(np.sort(_steepest(scene, "all"))[12])


@tk.sign(
    definition="Share of the change in brightness from mass to tissue that lies within 2 pixels of the margin.",
    rationale="Benign masses end abruptly; infiltrating ones fade into the tissue.",
    lower_in="malignant|cancer|carcinoma",
    region="_margin",
)
def margin_abruptness(scene: tk.Scene) -> float:
    return _abruptness(scene, "all")


@tk.sign(
    definition="Share of the change in brightness across the mass's back wall that lies within 2 pixels of it.",
    rationale="An abrupt back wall shows that the mass is enclosed where it is hardest to see.",
    lower_in="malignant|cancer|carcinoma",
    region="_deep_margin",
)
def deep_wall_abruptness(scene: tk.Scene) -> float:
    return _abruptness(scene, "deep")


@tk.sign(
    definition="How far the fine edges along the mass's margin form unbroken lines, from 0 to 1.",
    rationale="A mass that pushes tissue aside has a continuous interface; invasion breaks it up.",
    lower_in="malignant|cancer|carcinoma",
    region="_margin",
)
def margin_continuity(scene: tk.Scene) -> float:
    return tk.mean_in(tk.streakiness(scene), _margin(scene))


@tk.sign(
    definition="Strength of small bright specks along the mass's margin, relative to all edges there.",
    rationale="An infiltrated margin scatters sound as specks instead of reflecting it as a line.",
    higher_in="malignant|cancer|carcinoma",
    region="_margin",
)
def margin_graininess(scene: tk.Scene) -> float:
    return tk.edge_share(scene, np.maximum(tk.structures(scene, 1.0)[0], 0), _margin(scene), 0.7)


@tk.sign(
    definition="How far the edges along the mass's margin run horizontally, from 0 to 1.",
    rationale="Benign masses lie along the tissue planes; cancers cut across them.",
    lower_in="malignant|cancer|carcinoma",
    region="_margin",
)
def margin_parallel_to_skin(scene: tk.Scene) -> float:
    return tk.edge_share(scene, np.abs(tk.slopes(scene, 1.5)[1]), _margin(scene), 1.5)


@tk.sign(
    definition="Mean inward curvature of the strong edges just inside the mass's margin, in radians a pixel.",
    rationale="Tissue caught between small lobes or spicules dents the margin.",
    higher_in="malignant|cancer|carcinoma",
    region="_margin",
)
def margin_scalloping(scene: tk.Scene) -> float:
    across, down, steepness = tk.slopes(scene, 1.0)
    bend = cv2.Sobel(across / (steepness + 0.2), -1, 1, 0) + cv2.Sobel(down / (steepness + 0.2), -1, 0, 1)
    inner = _margin(scene) & tk.mass(scene).lesion
    weight = steepness * steepness * steepness
    return tk.ratio(tk.mean_in(np.maximum(-bend / 8, 0) * weight, inner), tk.mean_in(weight, inner))


@tk.sign(
    definition="How far the edges just outside the mass radiate from it rather than wrap round it, from 0 to 1.",
    rationale="Spicules and straightened ligaments radiate from a cancer.",
    higher_in="malignant|cancer|carcinoma",
    region="_collar",
)
def margin_spiculation(scene: tk.Scene) -> float:
    across, down, _ = tk.slopes(scene, 0.7)
    depth = tk.blur(_pixels_deep(scene), 2)
    inward_x, inward_y = cv2.Sobel(depth, -1, 1, 0), cv2.Sobel(depth, -1, 0, 1)
    radiating = np.abs(across * inward_y - down * inward_x) / (np.sqrt(inward_x**2 + inward_y**2) + 1e-6)
    return tk.edge_share(scene, radiating, _collar(scene), 0.7)


@tk.sign(
    definition="Strength of thin bright lines along the upper margin of the mass, relative to all edges there.",
    rationale="A thin bright pseudocapsule forms round a slowly growing benign mass.",
    lower_in="malignant|cancer|carcinoma",
    region="_near_margin",
)
def thin_echogenic_capsule(scene: tk.Scene) -> float:
    return tk.edge_share(scene, np.maximum(tk.structures(scene, 1.0)[1], 0), _near_margin(scene), 0.7)


@tk.sign(
    definition="Brightness of a broad band round the top and sides of the mass, less that of tissue further out.",
    rationale="A thick bright rim is the tissue's fibrous reaction to an invasive cancer.",
    higher_in="malignant|cancer|carcinoma",
    region="_collar",
)
def echogenic_halo(scene: tk.Scene) -> float:
    mass, tissue = tk.mass(scene), tk.tissue(scene)
    upper = np.arange(len(tissue))[:, None] < tk.centroid(mass.lesion)[1]
    band = upper & _collar(scene) & (_pixels_deep(scene) < -2)
    beyond = upper & ~mass.lesion & ~_collar(scene) & ((mass.depth > -1) | (_pixels_deep(scene) > -14))
    return tk.mean_in(tissue, band) - tk.mean_in(tissue, beyond) if band.any() and beyond.any() else 0.0


@tk.sign(
    definition="Mean steepness of the fine edges just outside the mass, in L* a pixel.",
    rationale="Oedema and infiltration blur the tissue round a cancer.",
    lower_in="malignant|cancer|carcinoma",
    region="_collar",
)
def surrounding_edge_contrast(scene: tk.Scene) -> float:
    return tk.mean_in(tk.slopes(scene, 0.7)[2], _collar(scene))


@tk.sign(
    definition="Strength of thin bright lines just outside the mass, relative to all edges there.",
    rationale="Fascia and ligaments stay intact round a benign mass.",
    lower_in="malignant|cancer|carcinoma",
    region="_collar",
)
def surrounding_fibrous_lines(scene: tk.Scene) -> float:
    return tk.edge_share(scene, np.maximum(tk.structures(scene, 1.0)[1], 0), _collar(scene), 0.7)
