"""Signs of a whole greyscale scan, for pictures with no single mass: radiographs, OCT, CT and MRI slices."""

import cv2
import numpy as np

from signsmith.programs import toolkit as tk

TOPICS = (
    *("x-ray", "xray", "radiograph", "radiography", "chest", "pneumonia", "mammogram", "mammography"),
    *("oct", "tomography", "ct", "mri", "scan", "ultrasound", "sonography", "greyscale", "grayscale"),
)


def _zone(scene: tk.Scene, top: float, bottom: float, inner: float, outer: float) -> np.ndarray:
    """Between two shares of the height and, on both sides, between two shares of the width from the midline."""
    height, width = scene.grey.shape
    y, x = (np.arange(height)[:, None] + 0.5) / height, np.abs((np.arange(width) + 0.5) / width - 0.5)
    return (y >= top) & (y <= bottom) & (x >= inner) & (x <= outer)


@tk.shared
def _body(scene: tk.Scene) -> np.ndarray:
    """The picture without its edges, where labels and collimation lie."""
    return _zone(scene, 0.08, 0.92, 0, 0.42)


def _upper_zones(scene: tk.Scene) -> np.ndarray:
    return _zone(scene, 0.12, 0.36, 0.1, 0.38)


def _middle_zones(scene: tk.Scene) -> np.ndarray:
    return _zone(scene, 0.36, 0.6, 0.1, 0.38)


def _lower_zones(scene: tk.Scene) -> np.ndarray:
    return _zone(scene, 0.6, 0.84, 0.1, 0.38)


def _midline(scene: tk.Scene) -> np.ndarray:
    return _zone(scene, 0.12, 0.84, 0, 0.1)


@tk.shared
def _smooth(scene: tk.Scene) -> np.ndarray:
    return tk.blur(tk.tissue(scene), 2)


@tk.shared
def _contrast(scene: tk.Scene) -> float:
    return tk.spread_in(_smooth(scene), _body(scene))


def _relative_brightness(scene: tk.Scene, zone: np.ndarray) -> float:
    return (tk.mean_in(_smooth(scene), zone) - tk.mean_in(_smooth(scene), _body(scene))) / (_contrast(scene) + 1)


def _texture(scene: tk.Scene, sigma: float) -> float:
    return tk.spread_in(tk.band_pass(tk.tissue(scene), sigma), _body(scene)) / (_contrast(scene) + 1)


@tk.shared
def _bright_tissue(scene: tk.Scene) -> np.ndarray:
    return _smooth(scene) > tk.otsu(_smooth(scene)[::2, ::2], _body(scene)[::2, ::2]) + 0.5


@tk.shared
def _bright_band(scene: tk.Scene) -> np.ndarray:
    """In each column, everything from the first bright tissue to the last: the retina, in OCT."""
    bright = _bright_tissue(scene) & _body(scene)
    y = np.arange(1, len(bright) + 1, dtype=np.uint8)[:, None]  # the working size fits in a byte
    return (y <= (bright * y).max(axis=0)) & (y[::-1] <= (bright * y[::-1]).max(axis=0))


@tk.shared
def _band_thickness(scene: tk.Scene) -> np.ndarray:
    thickness = _bright_band(scene).mean(axis=0)
    return thickness[thickness > 0] if thickness.any() else thickness


@tk.sign(
    definition="Mean brightness of the scan, in L*.",
    rationale="Fluid, consolidation and dense tissue raise the overall opacity.",
    region="_body",
)
def scan_brightness(scene: tk.Scene) -> float:
    return tk.mean_in(_smooth(scene), _body(scene))


@tk.sign(
    definition="Standard deviation of brightness across the scan, in L*.",
    rationale="Diffuse disease evens out the difference between air, fluid and soft tissue.",
    region="_body",
)
def scan_contrast(scene: tk.Scene) -> float:
    return _contrast(scene)


@tk.sign(
    definition="Share of the scan that falls in the brighter of its two main tones.",
    rationale="Opacities take the place of dark, aerated or fluid-filled areas.",
    region="_bright_tissue",
)
def scan_bright_share(scene: tk.Scene) -> float:
    return tk.mean_in(_bright_tissue(scene), _body(scene))


@tk.sign(
    definition="Brightness of the upper zones on both sides against the whole scan, in units of its contrast.",
    rationale="Tuberculosis and some fibroses favour the upper zones of the lungs.",
    region="_upper_zones",
)
def upper_zone_opacity(scene: tk.Scene) -> float:
    return _relative_brightness(scene, _upper_zones(scene))


@tk.sign(
    definition="Brightness of the middle zones on both sides against the whole scan, in units of its contrast.",
    rationale="Perihilar infiltrates and oedema whiten the middle zones of the lungs.",
    region="_middle_zones",
)
def middle_zone_opacity(scene: tk.Scene) -> float:
    return _relative_brightness(scene, _middle_zones(scene))


@tk.sign(
    definition="Brightness of the lower zones on both sides against the whole scan, in units of its contrast.",
    rationale="Effusions and most pneumonias whiten the bases of the lungs.",
    region="_lower_zones",
)
def lower_zone_opacity(scene: tk.Scene) -> float:
    return _relative_brightness(scene, _lower_zones(scene))


@tk.sign(
    definition="Brightness of the central strip against the whole scan, in units of its contrast.",
    rationale="The mediastinum stands out from clear lungs and merges with opaque ones.",
    region="_midline",
)
def midline_opacity(scene: tk.Scene) -> float:
    return _relative_brightness(scene, _midline(scene))


@tk.sign(
    definition="Width of the bright area that crosses the midline below the centre, as a share of the image.",
    rationale="An enlarged heart widens the central shadow of a chest radiograph.",
    higher_in="cardiomegaly",
    region="_bright_tissue",
)
def central_shadow_width(scene: tk.Scene) -> float:
    height, width = scene.grey.shape
    rows = _bright_tissue(scene)[height // 2 : height * 7 // 10 + 1]
    halves = (rows[:, : width // 2][:, ::-1], rows[:, width // 2 :])
    return float(np.median(sum(np.logical_and.accumulate(half, axis=1).sum(axis=1) for half in halves))) / width


@tk.sign(
    definition="Mean difference between the scan and its mirror image, in units of its contrast.",
    rationale="Paired organs look alike in health, and focal disease affects one side.",
    region="_body",
)
def left_right_asymmetry(scene: tk.Scene) -> float:
    return tk.mean_in(np.abs(_smooth(scene) - _smooth(scene)[:, ::-1]), _body(scene)) / (_contrast(scene) + 1)


@tk.sign(
    definition="Brightness of the picture's left half against the whole scan, in units of its contrast.",
    rationale="Which side is denser tells apart paired organs and one-sided disease.",
    region="_body",
)
def left_side_opacity(scene: tk.Scene) -> float:
    width = scene.grey.shape[1]
    return _relative_brightness(scene, _body(scene) & (np.arange(width) < width / 2))


@tk.sign(
    definition="Strength of detail about a fiftieth of the image wide, in units of the scan's contrast.",
    rationale="Fine markings increase in interstitial disease and vanish in fluid.",
    region="_body",
)
def scan_fine_texture(scene: tk.Scene) -> float:
    return _texture(scene, 1.5)


@tk.sign(
    definition="Strength of detail about a twentieth of the image wide, in units of the scan's contrast.",
    rationale="Ribs, vessels and tissue layers lie at this scale, and haze hides them.",
    region="_body",
)
def scan_medium_texture(scene: tk.Scene) -> float:
    return _texture(scene, 4)


@tk.sign(
    definition="Strength of patches about a tenth of the image wide, in units of the scan's contrast.",
    rationale="Patchy opacities are typical of infection and of multifocal disease.",
    region="_body",
)
def scan_patchiness(scene: tk.Scene) -> float:
    return _texture(scene, 8)


@tk.sign(
    definition="Strength of the most distinct round bright spots, in L*.",
    rationale="Nodules, deposits and calcifications show as round opacities.",
    region="_body",
)
def scan_nodularity(scene: tk.Scene) -> float:
    return tk.percentile_in(tk.structures(scene, 3.0)[0], _body(scene), 99.7)


@tk.sign(
    definition="Strength of thin bright lines, relative to all edges in the scan.",
    rationale="Thickened septa, fibrosis and intact fascia show as thin lines.",
    region="_body",
)
def scan_linear_markings(scene: tk.Scene) -> float:
    return tk.edge_share(scene, np.maximum(tk.structures(scene, 1.5)[1], 0), _body(scene), 1.5)


@tk.sign(
    definition="How far the scan's edges run horizontally, from 0 to 1.",
    rationale="The retina and the body wall are layered, and lesions disturb the layers.",
    region="_body",
)
def scan_horizontal_layering(scene: tk.Scene) -> float:
    return tk.edge_share(scene, np.abs(tk.slopes(scene, 1.5)[1]), _body(scene), 1.5)


@tk.sign(
    definition="Mean height from the first bright tissue in a column to the last, as a share of the image.",
    rationale="Oedema and new vessels thicken the retina in OCT; atrophy thins it.",
    region="_bright_band",
)
def bright_band_thickness(scene: tk.Scene) -> float:
    return float(_band_thickness(scene).mean())


@tk.sign(
    definition="Greatest thickness of the band of bright tissue over its median thickness.",
    rationale="Fluid and neovascular membranes swell the retina in one place.",
    region="_bright_band",
)
def bright_band_bulge(scene: tk.Scene) -> float:
    thickness = _band_thickness(scene)
    return tk.ratio(thickness.max(), np.median(thickness))


@tk.sign(
    definition="Share of the band of bright tissue that is dark.",
    rationale="Cysts and fluid within or under the retina are dark in OCT.",
    region="_bright_band",
)
def dark_pockets_in_band(scene: tk.Scene) -> float:
    return tk.mean_in(~_bright_tissue(scene), _bright_band(scene))


@tk.sign(
    definition="Mean distance of the brightest layer from a smooth arc, as a share of the image's height.",
    rationale="Drusen and detachments lift the bright pigment epithelium into bumps.",
    region="_bright_band",
)
def brightest_layer_waviness(scene: tk.Scene) -> float:
    body = _body(scene)
    left, top, width, height = cv2.boundingRect(tk.as_bytes(body))
    columns = cv2.blur(_smooth(scene), (5, 1))[top : top + height, left : left + width]
    depth = np.rint(columns).argmax(axis=0)[:, None] / len(body)
    parabola = (np.arange(width)[:, None] / width) ** np.arange(3)
    return float(np.abs(depth - parabola @ cv2.solve(parabola, depth, flags=cv2.DECOMP_SVD)[1]).mean())
