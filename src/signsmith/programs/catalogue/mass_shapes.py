"""The size, orientation and shape of a mass in a scan, in the words of the BI-RADS lexicon."""

import math

import cv2
import numpy as np

from signsmith.programs import toolkit as tk

TOPICS = ("ultrasound", "ultrasonography", "sonography", "sonogram", "mammogram", "mammography", "bi-rads", "birads")


def _mass(scene: tk.Scene) -> np.ndarray:
    return tk.mass(scene).lesion


@tk.shared
def _outline(scene: tk.Scene) -> np.ndarray:
    """64 points round the mass, as complex numbers."""
    x, y = tk.outline(_mass(scene), 64).astype(np.float64).T
    return x + 1j * y


@tk.shared
def _amplitudes(scene: tk.Scene) -> list[float]:
    """Index n holds the wave that fits n times round the outline, and -n the one that runs the other way."""
    return np.abs(np.fft.fft(_outline(scene))).tolist()


def _undulation(scene: tk.Scene, fewest: int, most: int) -> float:
    """Amplitude of the waves that fit between `fewest` and `most` times round the outline, over the mass's radius."""
    waves = _amplitudes(scene)
    return tk.ratio(math.hypot(*waves[fewest : most + 1], *waves[-most : 1 - fewest]), max(waves[1], waves[-1]))


@tk.sign(
    definition="Diameter of the disc with the mass's area, as a share of the image's longer side.",
    rationale="Cancers tend to be larger than benign masses by the time that they are scanned.",
    higher_in="malignant|cancer|carcinoma",
    region="_mass",
)
def mass_size(scene: tk.Scene) -> float:
    return 2 * tk.radius(_mass(scene)) / max(scene.grey.shape)


@tk.sign(
    definition="Height of the mass over its width.",
    rationale="A mass that is taller than wide (not parallel) grows across tissue planes.",
    higher_in="malignant|cancer|carcinoma",
    region="_mass",
)
def mass_height_to_width(scene: tk.Scene) -> float:
    _, _, width, height = cv2.boundingRect(tk.as_bytes(_mass(scene)))
    return height / width


@tk.sign(
    definition="Long diameter of the mass over its short diameter.",
    rationale="Fibroadenomas, flattened cysts and normal lymph nodes are oval.",
    lower_in="malignant|cancer|carcinoma",
    region="_mass",
)
def mass_elongation(scene: tk.Scene) -> float:
    long, short, _ = tk.axes(_mass(scene))
    return tk.ratio(long, short)


@tk.sign(
    definition="Depth of the mass's lowest point, as a share of the image's height.",
    rationale="Invasive masses extend deep into the gland, and their shadow carries the dark area deeper.",
    higher_in="malignant|cancer|carcinoma",
    region="_mass",
)
def mass_depth_reached(scene: tk.Scene) -> float:
    return float(_outline(scene).imag.max()) / len(scene.grey)


@tk.sign(
    definition="Share of the mass that its mirror image misses, averaged over its two axes.",
    rationale="Benign masses are round or oval; malignant ones are irregular.",
    higher_in="malignant|cancer|carcinoma",
    region="_mass",
)
def mass_shape_asymmetry(scene: tk.Scene) -> float:
    return sum(tk.mirror_asymmetry(_mass(scene))) / 2


@tk.sign(
    definition="Height of the broad waves (4 to 6 a turn) in the mass's outline, relative to its radius.",
    rationale="More than two or three undulations make a shape irregular rather than oval.",
    higher_in="malignant|cancer|carcinoma",
    region="_mass",
)
def mass_lobulation(scene: tk.Scene) -> float:
    return _undulation(scene, 4, 6)


@tk.sign(
    definition="Height of the short waves (7 to 16 a turn) in the mass's outline, relative to its radius.",
    rationale="A microlobulated margin is a suspicious finding.",
    higher_in="malignant|cancer|carcinoma",
    region="_mass",
)
def mass_microlobulation(scene: tk.Scene) -> float:
    return _undulation(scene, 7, 16)


@tk.sign(
    definition="Share of the mass's convex envelope that the mass does not fill.",
    rationale="Infiltrating growth leaves bays between its extensions.",
    higher_in="malignant|cancer|carcinoma",
    region="_mass",
)
def mass_indentation(scene: tk.Scene) -> float:
    return 1 - tk.solidity(_mass(scene))


@tk.sign(
    definition="Number of bays in the mass's outline.",
    rationale="Each bay separates two lobes or extensions of an irregular mass.",
    higher_in="malignant|cancer|carcinoma",
    region="_mass",
)
def mass_notch_count(scene: tk.Scene) -> float:
    return float(len(tk.notch_depths(_mass(scene))))


@tk.sign(
    definition="Mean of the sharpest eighth of the turns in the mass's outline, in degrees.",
    rationale="Corners in the margin mark where a tumour invades along paths of low resistance.",
    higher_in="malignant|cancer|carcinoma",
    region="_mass",
)
def mass_angular_margin(scene: tk.Scene) -> float:
    points = _outline(scene)
    turns = np.angle((np.roll(points, -3) - points) * np.conj(points - np.roll(points, 3)), deg=True)
    return float(np.sort(np.abs(turns))[-8:].mean())
