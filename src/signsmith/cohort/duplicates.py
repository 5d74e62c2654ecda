"""Images that show the same picture: re-encoded, resized, turned, flipped, slightly cropped or marked with calipers.

Coarse outlines propose a few look-alikes for each image. A pair counts only if, once aligned, its fine texture agrees
over most of the frame: two lesions can share an outline, a vignette or a ruler, but not their pores and speckle.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from signsmith.cohort import duplicate_candidates as candidates
from signsmith.cohort.pixels import PixelStore

_SIDE = 3 * candidates.SIDE  # of the grey thumbnails that are compared
_AGREEMENT_BY_STEP = (0.4, 0.5, 0.6, 0.6)  # of coarse detail, for aligning to go on
_CENTRES = (np.arange(candidates.SIDE) + 0.5) / candidates.SIDE
_POSITIONS = np.array(np.meshgrid(_CENTRES, _CENTRES, [1])).reshape(3, -1)  # x, y and 1 for each pixel of a sketch
_TILES = 6
_BLANK = 0.01  # grey levels
_TEXTURED_SHARE = 0.3
_SAME_TEXTURE = 0.5
_SMALL_SIDE = 64  # below this, an image has little texture apart from its outline
_SAME_SMALL_TEXTURE = 0.9


def find_duplicates(pixels: PixelStore) -> list[np.ndarray]:
    """Sets of rows that show one picture, found from pixels alone and whatever the order of the rows."""
    first: dict[str, int] = {}
    links = [(first.setdefault(digest, row), row) for row, digest in enumerate(pixels.digests)]
    distinct = [first[digest] for digest in sorted(first)]
    thumbnails = PixelStore()
    sketches = np.empty((len(distinct), candidates.SIDE, candidates.SIDE), np.uint8)
    for index, row in enumerate(distinct):
        thumbnail = _resized(cv2.cvtColor(pixels[row], cv2.COLOR_RGB2GRAY), _SIDE)
        thumbnails.add(thumbnail)
        sketches[index] = _resized(thumbnail, candidates.SIDE)
    for pose in candidates.look_alikes(sketches):
        rows = distinct[pose.whole], distinct[pose.part]
        small = max(max(pixels.shapes[row][:2]) for row in rows) < _SMALL_SIDE
        agreement = _agreement(thumbnails[pose.whole], candidates.turned(thumbnails[pose.part], pose.turn), pose)
        if agreement >= (_SAME_SMALL_TEXTURE if small else _SAME_TEXTURE):
            links.append(rows)
    sets = connect(len(pixels), links)
    members = np.split(np.argsort(sets, kind="stable"), np.cumsum(np.bincount(sets))[:-1])
    return [rows for rows in members if len(rows) > 1]


def connect(count: int, links: Iterable[tuple[int, int]]) -> np.ndarray:
    """Number the rows so that linked ones, directly or through others, share a number."""
    from scipy.sparse import coo_array, csgraph  # a night with nothing new never gets here, and is over in a second

    ends = np.array(list(links), int).reshape(-1, 2).T
    graph = coo_array((np.ones(ends.shape[1]), ends), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1].astype(int)


def _resized(grey: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA if max(grey.shape) >= side else cv2.INTER_CUBIC)


def _warped(thumbnail: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """Resample by an affine map that is given in fractions of the side."""
    in_pixels = warp.copy()
    in_pixels[:, 2] = _SIDE * warp[:, 2] + (warp[:, :2].sum(axis=1) - 1) / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(thumbnail, in_pixels, (_SIDE, _SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _aligned(whole: np.ndarray, part: np.ndarray, pose: candidates.Pose) -> np.ndarray | None:
    """`whole` laid over `part` by Lucas-Kanade steps from the pose, or None as soon as they plainly differ."""
    (top, bottom), (left, right) = pose.down, pose.across
    warp = np.array([[right - left, 0, left], [0, bottom - top, top]], float)
    target = _texture(_resized(part, candidates.SIDE))
    solver = None
    for needed in _AGREEMENT_BY_STEP:
        moved = _texture(_resized(_warped(whole, warp), candidates.SIDE))
        if np.vdot(moved, target) <= needed * np.sqrt(np.vdot(moved, moved) * np.vdot(target, target)):
            return None
        solver = _solver(target) if solver is None else solver
        warp -= warp[:, :2] @ (solver @ (moved - target).ravel()).reshape(2, 3)
    return _warped(whole, warp)


def _solver(target: np.ndarray) -> np.ndarray:
    """From a difference to the small affine map of the target that best explains it."""
    slopes = np.array(
        [cv2.Scharr(target, -1, *order, scale=candidates.SIDE / 32).ravel() for order in ((1, 0), (0, 1))]
    )
    effects = (slopes[:, None] * _POSITIONS).reshape(6, -1)
    return np.linalg.inv(effects @ effects.T + np.eye(6)) @ effects


def _agreement(whole: np.ndarray, part: np.ndarray, pose: candidates.Pose) -> float:
    """The median, over the tiles that are not blank, of the correlation between two thumbnails' textures."""
    aligned = _aligned(whole, part, pose)
    if aligned is None:
        return 0
    details = _detail(part), _detail(aligned)
    if any(np.mean(np.abs(detail) > _BLANK) < _TEXTURED_SHARE for detail in details):
        return 0  # any two plain shapes agree once aligned
    first, second = map(_texture, details)  # filtered twice, or the slope of a soft vignette would count as texture
    both, power, other_power = (_resized(product, _TILES) for product in (first * second, first**2, second**2))
    powers = np.maximum(power, other_power)
    textured = powers >= _TEXTURED_SHARE * powers.max()
    return float(np.median(both[textured] / np.sqrt(power * other_power + 1e-9)[textured]))


def _detail(image: np.ndarray) -> np.ndarray:
    grey = np.asarray(image, np.float32)
    return cv2.GaussianBlur(grey, (3, 3), 0) - cv2.GaussianBlur(grey, (7, 7), 0)


def _texture(image: np.ndarray) -> np.ndarray:
    """Fine detail from -1 to 1, clipped so that an edge counts no more than speckle."""
    detail = _detail(image)
    strength = np.abs(detail)
    sample = np.sort(strength[::3, ::3], axis=None)
    typical = max(float(sample[len(sample) // 2]), 2 * _BLANK)
    return np.clip(detail / typical, -1, 1)
