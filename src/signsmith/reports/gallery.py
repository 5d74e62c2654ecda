"""The private page that shows, for each sign, its lowest and highest images with the measured region outlined."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from signsmith.models.signs import SignModel
from signsmith.programs.sign import Sign
from signsmith.programs.toolkit import Scene
from signsmith.reports.pages import templates
from signsmith.reports.run_log import GALLERY
from signsmith.sandbox.worker import ProgramFault
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.storage import write_atomically

AT_EACH_END = 3


def outline_path(mask: np.ndarray) -> str:
    """A mask's edges as an SVG path, in the mask's own pixels."""
    contours = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    corners = (cv2.approxPolyDP(contour, 0.7, True)[:, 0] for contour in sorted(contours, key=len)[-40:])
    return "".join("M" + " ".join(f"{x},{y}" for x, y in points) + "Z" for points in corners)


def thumbnail(image: np.ndarray) -> str:
    """The image as signs see it, which is what an outline is drawn over, as a data URL."""
    return data_url(Scene(image).rgb)


def region_of(sign: Sign) -> str:
    """Equal for signs that outline the same thing."""
    return sign.digest if f"def {sign.region}(" in sign.code else sign.region


def data_url(rgb: np.ndarray) -> str:
    encoded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.tobytes()).decode()}"


def write_gallery(run: Path, measured: MeasuredCohort, model: SignModel) -> None:
    cohort, signs = measured.cohort, model.signs
    values = measured.measurements.read(signs, np.arange(len(cohort))).values
    ranked = [
        order[~np.isnan(column[order])] for column, order in zip(values.T, values.argsort(0, "stable").T, strict=True)
    ]
    extremes = [[*order[:AT_EACH_END], *order[-AT_EACH_END:]] for order in ranked]
    pictures = _pictures(
        measured, signs, sorted({row for rows in extremes for row in rows}, key=cohort.digests.__getitem__)
    )
    regions = list(map(region_of, signs))
    shown = [
        {
            "retained": retained,
            "images": [
                {
                    "row": row,
                    "name": cohort.names[row],
                    "label": cohort.as_written(cohort.classes)[cohort.labels[row]],
                    "value": f"{values[row, index]:.3g}",
                    "outline": pictures[row]["outlines"].get(regions[index], ""),
                }
                for row in extremes[index]
            ],
        }
        for index, retained in enumerate(model.manifest.signs)
    ]
    page = (
        templates()
        .get_template("gallery.html")
        .render(
            identity={"task": model.manifest.task, **model.manifest.model_dump(include={"ungrounded", "author"})},
            signs=sorted(shown, key=lambda each: -each["retained"].importance),
            pictures={row: picture["thumbnail"] for row, picture in pictures.items()},
            aspects={row: round(cohort.pixels.shapes[row][1] / cohort.pixels.shapes[row][0], 2) for row in pictures},
        )
    )
    write_atomically(run / GALLERY, page)


def _pictures(measured: MeasuredCohort, signs: Sequence[Sign], rows: list[int]) -> dict[int, dict[str, Any]]:
    """Each row's thumbnail, and its outlines by region. Most signs share a region, so one outlines it for all."""
    outliners, pixels = {region_of(sign): sign for sign in signs if sign.region}, measured.cohort.pixels
    try:
        masks = measured.sandbox.outline(list(outliners.values()), rows, pixels.__getitem__) if outliners else None
    except ProgramFault:
        masks = None
    return {
        row: {
            "thumbnail": thumbnail(pixels[row]),
            "outlines": {} if masks is None else dict(zip(outliners, map(outline_path, masks[place]), strict=True)),
        }
        for place, row in enumerate(rows)
    }
