"""Which images look alike from afar, and in what pose: the few pairs that are worth comparing closely."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

SIDE = 32  # of the grey sketches that outlines are taken from
_FREQUENCIES = 12
_SPANS = ((0, 1), (0.04, 1), (0, 0.96), (0.08, 1), (0, 0.92), (0.04, 0.96), (0.09, 0.91))  # crops, along one axis
_SHORTLIST = 32
_IMAGES_PER_LANDMARK = 100
_LANDMARKS_PER_OUTLINE = 80  # 32 are faster, and lose 6 of the 255 sets in HAM10000
_LANDMARKS_PER_QUERY = 12  # a copy's query is near its original's, even where its outline is near other landmarks
_KEPT = 2
_ALIKE = 0.75
_BLOCK = 2**22  # similarities held at once
_ODD = np.resize(np.array([1, -1], np.float32), _FREQUENCIES)  # a flip negates the odd frequencies
_FLIP_SIGNS = np.array([np.outer(_ODD**down, _ODD**across) for across in (0, 1) for down in (0, 1)])[:, None]


class Pose(NamedTuple):
    """Image `part`, after one of eight flips and quarter turns, resembles these spans of image `whole`."""

    whole: int
    part: int
    turn: int
    down: tuple[float, float]
    across: tuple[float, float]


def turned(image: np.ndarray, turn: int) -> np.ndarray:
    flipped = image[:: -1 if turn & 1 else 1, :: -1 if turn & 2 else 1]
    return np.ascontiguousarray(flipped.T if turn & 4 else flipped)


def look_alikes(sketches: np.ndarray) -> list[Pose]:
    """At most two poses for each of the uint8 sketches, of shape (images, SIDE, SIDE)."""
    outlines = np.empty((len(sketches), _FREQUENCIES**2), np.float32)
    queries = np.empty_like(outlines)
    for index, sketch in enumerate(sketches):
        crops = _outlines(sketch)
        outlines[index], queries[index] = crops[0], crops.mean(axis=0)  # the mean is near to every crop
    best: dict[frozenset[int], tuple[float, Pose]] = {}
    for whole, shortlist in _shortlists(queries, outlines):
        scores = _in_every_turn(outlines[shortlist]).reshape(-1, _FREQUENCIES**2) @ _outlines(sketches[whole]).T
        scores = scores.reshape(8, len(shortlist), len(_SPANS), len(_SPANS))
        likeness = scores.max(axis=0).max(axis=(1, 2))
        for rank in np.argsort(-likeness, kind="stable")[:_KEPT]:
            pair = frozenset((whole, int(shortlist[rank])))
            if likeness[rank] > best.get(pair, (_ALIKE,))[0]:
                turn, down, across = np.unravel_index(scores[:, rank].argmax(), scores[:, rank].shape)
                best[pair] = likeness[rank], Pose(whole, int(shortlist[rank]), int(turn), _SPANS[down], _SPANS[across])
    return [pose for _, pose in best.values()]


def _shortlists(queries: np.ndarray, outlines: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each image with the others whose outlines are nearest to its query."""
    for seekers, members in _neighbourhoods(queries, outlines):
        for seeker, nearest in zip(seekers, _nearest(queries[seekers], outlines[members], _SHORTLIST), strict=True):
            if len(others := members[nearest][members[nearest] != seeker]):
                yield int(seeker), others


def _neighbourhoods(queries: np.ndarray, outlines: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each landmark, the images whose queries are nearest to it, and those whose outlines or queries are near it.

    An outline is near a fixed number of landmarks, so an image meets about as many others in a cohort of any size. In a
    small cohort that is every landmark, and all meet all.
    """
    landmarks = queries[::_IMAGES_PER_LANDMARK]
    if len(landmarks) <= _LANDMARKS_PER_OUTLINE:
        yield np.arange(len(outlines)), np.arange(len(outlines))
        return
    sides = (queries, _LANDMARKS_PER_QUERY), (outlines, _LANDMARKS_PER_OUTLINE)
    near = np.hstack([np.array(list(_nearest(each, landmarks, count)), np.int32) for each, count in sides])
    ends = np.cumsum(np.bincount(near.ravel()))
    members = np.split(np.argsort(near, axis=None) // near.shape[1], ends[:-1])
    for landmark in np.unique(near[:, 0]):
        yield np.flatnonzero(near[:, 0] == landmark), np.unique(members[landmark])


def _nearest(outlines: np.ndarray, among: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """For each outline, the indexes of the most similar in any turn, best first."""
    count = min(count, len(among))
    step = max(1, _BLOCK // (8 * max(len(among), _FREQUENCIES**2)))
    for start in range(0, len(outlines), step):
        block = _in_every_turn(outlines[start : start + step]).reshape(-1, _FREQUENCIES**2)
        similarity = (block @ among.T).reshape(8, -1, len(among)).max(axis=0)
        best = np.argpartition(similarity, -count, axis=1)[:, -count:]
        yield from np.take_along_axis(best, np.argsort(-np.take_along_axis(similarity, best, 1), kind="stable"), 1)


def _outlines(sketch: np.ndarray) -> np.ndarray:
    """Each crop's low frequencies, of unit length. Roots keep the strong ones, which lesions share, from ruling."""
    waves, spans = _waves(), len(_SPANS)
    spectra = waves @ (sketch - sketch.mean(dtype=np.float32)) @ waves.T
    spectra = spectra.reshape(spans, _FREQUENCIES, spans, _FREQUENCIES).swapaxes(1, 2).reshape(spans**2, -1)
    spectra[:, 0] = 0
    strength = np.abs(spectra)
    return np.copysign(np.sqrt(strength / np.maximum(strength.sum(axis=1, keepdims=True), 1)), spectra)


@cache
def _waves() -> np.ndarray:
    """The cosine transform of each span, as rows that apply to a whole sketch."""
    edges = np.linspace(0, 1, SIDE + 1)
    rows = []
    for low, high in _SPANS:
        position = np.clip((edges - low) / (high - low), 0, 1)
        rows.append(np.diff(position * np.sinc(np.arange(_FREQUENCIES)[:, None] * position)))
    return (np.concatenate(rows) * SIDE).astype(np.float32)


def _in_every_turn(outlines: np.ndarray) -> np.ndarray:
    """(8, images, values): the outlines that `turned` sketches would have."""
    square = outlines.reshape(-1, _FREQUENCIES, _FREQUENCIES)
    flipped = square * _FLIP_SIGNS
    return np.concatenate([flipped, flipped.swapaxes(2, 3)]).reshape(8, len(outlines), -1)
