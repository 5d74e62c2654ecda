"""What a clinician is shown of one photograph: the measured regions, and each sign beside its range in each class."""

from typing import Any

import numpy as np

from signsmith.models.predictor import Prediction, Predictor
from signsmith.programs.sign import Sign
from signsmith.programs.toolkit.field import without_padding
from signsmith.reports.gallery import data_url, outline_path, region_of
from signsmith.sandbox.worker import ProgramFault

MAIN_REGION = "lesion"


def explain(predictor: Predictor, pixels: np.ndarray, prediction: Prediction) -> dict[str, Any]:
    model, shown = predictor.model.sign_model, without_padding(pixels)  # signs see no padding
    retained = model.manifest.signs if model else ()
    leading = [each.sign for each in prediction.reasons if each.contribution > 0]
    order = sorted(retained, key=lambda each: ([*leading, each.sign.name].index(each.sign.name), -each.importance))
    regions = {region_of(each.sign): each.sign for each in order if each.sign.region}
    if order:
        regions[MAIN_REGION] = order[0].sign.model_copy(update={"region": MAIN_REGION})
    outlines = _outlines(predictor, regions, pixels)
    signs = [
        {"retained": each, "value": prediction.signs[each.sign.name], "outline": outlines.get(region_of(each.sign))}
        for each in order
    ]
    return {
        "picture": {"url": data_url(shown), "width": shown.shape[1], "height": shown.shape[0]},
        "outline": outlines.get(MAIN_REGION),
        "leading": signs[: len(leading)],
        "others": signs[len(leading) :],
        "classes": predictor.model.manifest.classes,
    }


def _outlines(predictor: Predictor, regions: dict[str, Sign], pixels: np.ndarray) -> dict[str, str]:
    if not (predictor.sandbox and regions):
        return {}
    try:
        (masks,) = predictor.sandbox.outline(list(regions.values()), [pixels], np.asarray)
    except ProgramFault:
        return {}
    return dict(zip(regions, map(outline_path, masks), strict=True))
