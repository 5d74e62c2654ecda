"""A small study on drawn images, with a note that describes them, for trying signsmith with no data, key or network."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from signsmith.destinations import Destination
from signsmith.programs.phantoms import Spot, draw
from signsmith.spreadsheet import to_csv
from signsmith.study.loading import load_study
from signsmith.study.settings import Study

CLINICS = {"north": (1.0, 1.0, 1.0), "harbour": (0.93, 0.95, 1.02), "valley": (1.04, 0.98, 0.92)}  # each camera's tint
STUDY = """\
version = 1
task = "melanoma versus nevus in drawn pictures of moles"

[cohort]
path = "labels.csv"
public_names = ["north", "harbour", "valley"]

[evidence]
literature = "literature"

[network]
offline = true
"""
NOTE = """\
---
title: How the demo's moles are drawn (a model-written note, not medical literature)
publisher: signsmith
---
This note describes the drawn pictures of melanoma and nevus in the demo. It is not medical advice.

A drawn melanoma tends to be asymmetric in shape, so that one half does not match the other half.

The border of a drawn melanoma is often irregular, with a ragged or notched edge, while a nevus has a smooth border.

The colour of a drawn melanoma is often uneven, with several shades of brown and black; a nevus has one colour.

A drawn melanoma is usually larger in diameter than a nevus.
"""


def write_demo(folder: Path, per_class: int = 25) -> Study:
    """Draw `per_class` images of each class at each of three clinics. The classes overlap, as real ones do."""
    files: dict[Path, bytes] = {}
    random, rows = np.random.default_rng(0), [("image", "label", "site", "patient")]
    for clinic, tint in CLINICS.items():
        for label, typical in (("nevus", 0.22), ("melanoma", 0.5)):
            for _ in range(per_class):
                number, telling = len(rows), random.normal(typical, 0.2, 4).clip(0, 1)
                spot = Spot(
                    **dict(zip(("size", "asymmetry", "border_irregularity", "colour_variation"), telling, strict=True)),
                    **{
                        name: random.uniform(0.05, 0.6) for name in ("elongation", "border_blur", "darkness", "texture")
                    },
                )
                Image.fromarray(draw(spot, 100 + number, tint=tint)).save(content := io.BytesIO(), "JPEG", quality=92)
                rows.append((f"images/mole-{number:03}.jpg", label, clinic, f"person-{number:03}"))
                files[folder / rows[-1][0]] = content.getvalue()
    for name, text in (("labels.csv", to_csv(rows)), ("literature/drawn-moles.md", NOTE), ("study.toml", STUDY)):
        files[folder / name] = text.encode()
    due = [Destination(path) for path, data in files.items() if not (path.is_file() and path.read_bytes() == data)]
    for destination in due:
        destination.write(files[destination.path])
    return load_study(folder / "study.toml")
