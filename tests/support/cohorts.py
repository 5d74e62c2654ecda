"""Small generated images and cohorts."""

import numpy as np
from PIL import Image

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.pixels import PixelStore


def speckle(seed, side=12):
    return np.random.default_rng(seed).integers(0, 256, (side, side, 3), np.uint8)


def save_speckle(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(speckle(seed)).save(path, "PNG")
    return path


def cohort_of(rows, split=None):
    """From (picture number, class number, site number, group number) rows, without looking for duplicates."""
    pixels = PixelStore()
    for picture, *_ in rows:
        pixels.add(np.frombuffer(int(picture).to_bytes(3, "big"), np.uint8).reshape(1, 1, 3))
    _, labels, sites, groups = np.array(rows).T
    classes, labels = np.unique(labels, return_inverse=True)
    site_names, sites = np.unique(sites, return_inverse=True)
    return Cohort(
        names=[f"{row}.png" for row in range(len(rows))],
        pixels=pixels,
        classes=tuple(f"class {number}" for number in classes),
        labels=labels,
        positive=None,
        site_names=tuple(f"clinic {number}" for number in site_names) if len(site_names) > 1 else (),
        sites=sites,
        groups=groups,
        patients=list(map(str, groups)),
        split=None if split is None else np.array(split),
    )
