"""How many planted copies the search for duplicates finds in a cohort, and how its time grows with the cohort.

python benchmarks/duplicates.py recall COHORT
python benchmarks/duplicates.py time 2000 4000 7900 8100 20000
"""

import sys
import time
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from signsmith.cohort.duplicates import find_duplicates
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.pixels import PixelStore
from signsmith.cohort.settings import CohortSettings

COPIES = 60  # of each kind


def cropped(image, top, bottom, left, right):
    height, width = image.shape[:2]
    return image[round(top * height) : round((1 - bottom) * height), round(left * width) : round((1 - right) * width)]


def marked(image):
    for across, down in ((0.3, 0.5), (0.7, 0.5), (0.5, 0.25), (0.5, 0.75)):
        cv2.drawMarker(image, (int(across * image.shape[1]), int(down * image.shape[0])), (255, 255, 255), markerSize=9)
    return image


CHANGES = {
    "re-encoded": lambda image: cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 70])[1], 1),
    "halved": lambda image: cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "turned": np.rot90,
    "marked": marked,
    "cropped by 5%": lambda image: cropped(image, 0.05, 0.05, 0.05, 0.05),
    "cropped by 10%": lambda image: cropped(image, 0.1, 0.1, 0.1, 0.1),
    "cropped by 8% and 5%": lambda image: cropped(image, 0.08, 0, 0, 0.05),
}


def recall(path):
    cohort = load_cohort(CohortSettings(path=Path(path)))
    joining = sum(len({cohort.patients[row] for row in rows}) > 1 for rows in cohort.duplicates if cohort.patients)
    largest = max(map(len, cohort.duplicates), default=0)
    print(f"{len(cohort):,} images: {len(cohort.duplicates)} sets of at most {largest}; {joining} join patients")
    pixels = cohort.pixels
    originals = np.random.default_rng(0).permutation(len(pixels))[: COPIES * len(CHANGES)].reshape(-1, COPIES)
    planted = {
        kind: [(row, pixels.add(change(pixels[row]))) for row in rows]
        for (kind, change), rows in zip(CHANGES.items(), originals, strict=True)
    }
    set_of = {row: rows[0] for rows in find_duplicates(pixels) for row in rows}
    for kind, pairs in planted.items():
        print(f"{kind}: {sum(set_of.get(row, -1) == set_of.get(copy) for row, copy in pairs)} of {COPIES}")


def growth(*sizes):
    random, pixels = np.random.default_rng(0), PixelStore()
    for size in sorted(map(int, sizes)):
        while len(pixels) < size:
            pixels.add(cv2.resize(random.integers(0, 256, (12, 12, 3), np.uint8), (64, 64)))
        start = time.process_time()
        find_duplicates(pixels)
        seconds = time.process_time() - start
        print(f"{size:,} images: {seconds:.1f} s of processor time, {1000 * seconds / size:.2f} ms an image")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        {"recall": recall, "time": growth}[sys.argv[1]](*sys.argv[2:])
