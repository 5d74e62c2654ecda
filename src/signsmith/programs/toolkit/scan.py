"""Greyscale scans: erasing burned-in marks, finding a mass, and the grain of tissue."""

import functools
from typing import Any, TypeAlias

import cv2
import numpy as np

from .declaration import shared
from .regions import as_bytes, fill_holes, largest_part, mean_in
from .texture import blur, sobel, spots_and_lines

_Scene: TypeAlias = Any  # a `Scene`, which imports this module to find a scan's lesion

_SIDE = 128  # the search's longer side; lengths below are in its pixels
_BLOB_SCALES = (3.0, 4.5, 6.7, 10.0, 15.0, 22.0)
_SEEDS = (20, 4)  # dark, bright
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_RADII = np.geomspace(0.45, 3.8, 24)  # along each ray, in units of the seed's scale
_RAY_X, _RAY_Y = (np.outer(turn(_ANGLES), _RADII).astype(np.float32) for turn in (np.cos, np.sin))
# Matrices that turn the values along a ray into their rise over two steps, and into their running total.
_RISE = 2 * np.gradient(np.eye(len(_RADII), dtype=np.float32), axis=1)
_SO_FAR = np.triu(np.ones_like(_RISE))
_STIFFNESS = 0.04
_FULL_EDGE = 0.16  # a rise in log brightness beyond which an edge is no more convincing
_BRIGHT_HANDICAP = 0.25


def erase_marks(grey: np.ndarray) -> np.ndarray:
    """`grey` (float32 HxW, 0..100, about 200 px) without calipers, text or any bright detail under 3 px wide."""
    # Strokes and dots are narrow from side to side, whereas echoes are smeared across the beam.
    near_mark = cv2.dilate(as_bytes(grey - _opened(grey, 1, 5) > 18), np.ones((7, 7), np.uint8))
    return _opened(cv2.copyTo(_opened(grey, 5, 5), near_mark, grey.copy()) if near_mark.any() else grey, 3, 3)


@shared
def tissue(scene: _Scene) -> np.ndarray:
    """Float32 HxW, 0..100, read-only: `scene.grey` without burned-in marks. Measure scans on this."""
    erased = erase_marks(scene.grey)
    erased.flags.writeable = False
    return erased


@shared
def mass(scene: _Scene) -> _Scene:
    """The scene with the scan's mass as its `lesion` (and `depth`, `core`, `rim`), even if the scan is tinted."""
    if scene.is_greyscale:
        return scene
    return scene.with_lesion(find_mass(tissue(scene), np.ones_like(scene.field)))


@shared
def slopes(scene: _Scene, sigma: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three float32 HxW maps of `tissue` smoothed by `sigma`, in L* a pixel: slope rightwards, downwards, steepness."""
    across, down = sobel(tissue(scene), sigma)
    return across, down, np.sqrt(across * across + down * down)


def edge_share(scene: _Scene, values: np.ndarray, mask: np.ndarray, sigma: float) -> float:
    """Mean of HxW `values` in the mask over the mean steepness of `slopes` there: a texture measure free of gain."""
    return mean_in(values, mask) / (mean_in(slopes(scene, sigma)[2], mask) + 0.01)


@shared
def streakiness(scene: _Scene) -> np.ndarray:
    """Float32 HxW, 0..1: 1 where the fine edges of `tissue` near a pixel run one way, 0 in speckle or flat areas."""
    across, down, _ = slopes(scene, 0.7)
    xx, yy, xy = (blur(product, 2.75) for product in (across * across, down * down, across * down))
    return np.sqrt((xx - yy) ** 2 + 4 * xy * xy) / (xx + yy + 0.02)


@shared
def structures(scene: _Scene, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """`spots_and_lines` of `tissue`: two float32 HxW maps in L*, positive where bright and negative where dark."""
    return spots_and_lines(tissue(scene), sigma)


def segment_scan(grey: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Bool HxW mask, never empty, of the best enclosed mass in `grey` (float32 HxW, 0..100) within bool `field`."""
    if not field.any():
        field = np.ones_like(field)
    return find_mass(np.where(field, erase_marks(grey), np.float32(grey[field].mean())), field)


def find_mass(grey: np.ndarray, field: np.ndarray) -> np.ndarray:
    """`segment_scan` of a map whose marks are already erased."""
    outlines, scores = _candidates(grey, field)
    masks = np.zeros((min(len(scores), 6), *grey.shape), np.uint8)
    order = np.argsort(-scores, kind="stable")[: len(masks)]
    for mask, outline in zip(masks, outlines[order], strict=True):
        cv2.fillPoly(mask, [np.rint(outline * 8).astype(np.int32)], (1,), shift=3)
    # Outlines of the same mass from other seeds vote, which steadies the margin.
    votes, total = np.zeros(grey.shape, np.float32), 0.0
    for mask, score in zip(masks, scores[order], strict=True):
        if np.count_nonzero(mask & masks[0]) > 0.4 * np.count_nonzero(mask | masks[0]):
            weight = float(score / scores.max()) ** 3
            votes += np.float32(weight) * mask
            total += weight
    found = fill_holes(largest_part((votes > total / 2) & field))
    return found if found.any() else field.copy()


def _candidates(grey: np.ndarray, field: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Closed outlines (K x rays x 2, as x and y in `grey`) and a positive score for each."""
    shape = np.array(grey.shape[::-1])
    size = np.maximum(np.rint(shape * _SIDE / shape.max()), 1).astype(int)
    seen = cv2.resize(field.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    # Speckle is multiplicative; the offset keeps noise in black areas from looking like contrast.
    echo = np.log(cv2.resize(grey.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA) + 30)
    x, y, scale, polarity = _seeds(echo)[..., None, None]
    xs, ys = x + scale * _RAY_X, y + scale * _RAY_Y
    rays = polarity * _sample(cv2.GaussianBlur(echo, (0, 0), 0.7), xs, ys, cv2.BORDER_REPLICATE)
    visible = _sample(seen, xs, ys, cv2.BORDER_CONSTANT) > 0.9
    rise = rays @ _RISE * visible
    path = _best_loops(np.tanh(rise / _FULL_EDGE) - 0.02 * (~visible @ _SO_FAR))
    starts = np.arange(0, rays.size, len(_RADII)).reshape(path.shape)

    def at(values: np.ndarray, step: int = 0) -> np.ndarray:
        return values.take(starts + np.minimum(np.maximum(path + step, 0), len(_RADII) - 1))

    outlines = (np.stack([at(xs), at(ys)], axis=2) + 0.5) / size
    contrast = (at(rays, 2) + at(rays, 4) - at(rays, -2) - at(rays, -5)) / 2 * at(visible, 2)
    # A mass has an edge all the way round and a floor, which a shadow or a layer of fat lacks.
    weakest_fifth = np.sort(contrast)[:, 6:8] @ (0.8, 0.2)  # the 20th percentile of 32 rays
    edge, weakest, floor = np.maximum([at(rise).mean(1), weakest_fifth, contrast[:, 4:13].mean(1)], 0) + 0.03
    extent = np.ptp(outlines.clip(0, 1), axis=1).prod(1) + 1e-6
    scores = edge * (weakest * floor) ** (1 / 3) * extent**0.1 * _framing(*outlines.mean(1).T)
    return outlines * shape - 0.5, scores * np.where(polarity.ravel() > 0, 1, _BRIGHT_HANDICAP)


def _framing(x: np.ndarray | float, y: np.ndarray) -> np.ndarray:
    """How likely an operator is to frame the target at this share of the width and depth: central and shallow."""
    return np.exp(-0.5 * (((x - 0.5) / 0.55) ** 2 + ((y - 0.33) / 0.27) ** 2))


@functools.lru_cache(maxsize=8)
def _seed_grid(shape: tuple[int, ...]) -> tuple[list[tuple[int, int]], np.ndarray]:
    """The size at which each blob scale is searched, and for all their pixels, rows of x, y, scale and prior."""
    sizes, places = [], []
    for scale in _BLOB_SCALES:
        height, width = (max(round(side * 2 / scale), 1) for side in shape)
        y, x = (np.indices((height, width)).reshape(2, -1) + 0.5) / [[height], [width]]
        sizes.append((width, height))
        places.append([x * shape[1] - 0.5, y * shape[0] - 0.5, np.full_like(x, scale), _framing(0.5, y) * scale**0.4])
    return sizes, np.hstack(places).astype(np.float32)


def _seeds(echo: np.ndarray) -> np.ndarray:
    """Rows of x, y, scale and polarity (1 dark, -1 bright), with a column for each of the strongest round blobs."""
    sizes, places = _seed_grid(echo.shape)
    strengths, peaks, start = [], [], 0
    for width, height in sizes:
        level = cv2.resize(echo, (width, height), interpolation=cv2.INTER_AREA)
        level = cv2.GaussianBlur(level, (0, 0), 1.6, borderType=cv2.BORDER_REPLICATE)
        xx, yy, xy = cv2.Sobel(level, -1, 2, 0), cv2.Sobel(level, -1, 0, 2), cv2.Sobel(level, -1, 1, 1, scale=2)
        bowl, ridge = xx + yy, 0.6 * np.sqrt((xx - yy) ** 2 + xy * xy)
        prior = places[3, start : start + level.size].reshape(level.shape)
        blobs = cv2.merge([(bowl - ridge) * prior, (-bowl - ridge) * prior])
        strengths.append(blobs.reshape(-1, 2))
        peaks.append((blobs >= cv2.dilate(blobs, _NEIGHBOURS)).reshape(-1, 2))
        start += level.size
    chosen = []
    for strength, peak, count in zip(np.vstack(strengths).T, np.vstack(peaks).T, _SEEDS, strict=True):
        chosen.append(peak.nonzero()[0][np.argsort(-strength[peak], kind="stable")[:count]])
    seeds = places[:, np.concatenate(chosen)]
    seeds[3, : len(chosen[0])], seeds[3, len(chosen[0]) :] = 1, -1
    return seeds


def _best_loops(gain: np.ndarray) -> np.ndarray:
    """For each seed and ray of `gain` (seeds x rays x radii), the radius on the smooth loop that gains most."""
    _, rays, radii = gain.shape
    overlap = rays // 4  # going a quarter turn too far at each end closes the loop without trying every start
    steps = np.arange(radii, dtype=np.float32)
    bend = np.float32(_STIFFNESS) * (steps[:, None] - steps) ** 2
    by_ray = np.ascontiguousarray(gain.transpose(1, 2, 0), np.float32)
    totals = [by_ray[-overlap]]
    for ray in range(1 - overlap, rays + overlap):
        totals.append((totals[-1][:, None] - bend[..., None]).max(0) + by_ray[ray % rays])
    path = [totals.pop().argmax(0)]
    for total in reversed(totals):
        path.append((total - bend.take(path[-1], axis=1)).argmax(0))
    return np.array(path[::-1][overlap:-overlap]).T


def _sample(values: np.ndarray, xs: np.ndarray, ys: np.ndarray, border: int) -> np.ndarray:
    flat = (-1, xs.shape[-1])
    return cv2.remap(values, xs.reshape(flat), ys.reshape(flat), cv2.INTER_LINEAR, borderMode=border).reshape(xs.shape)


def _opened(grey: np.ndarray, height: int, width: int) -> np.ndarray:
    """Without the bright detail that a box of this size does not fit into."""
    return cv2.morphologyEx(grey, cv2.MORPH_OPEN, np.ones((height, width), np.uint8))
