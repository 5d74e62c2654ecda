"""What a frozen model says of rows of the cohort in the lab, from what has already been measured and encoded."""

import numpy as np

from signsmith.classifiers import calling
from signsmith.classifiers.stacknet.encoding import Encodings
from signsmith.classifiers.vision.pictures import prepare
from signsmith.runs.models.signs import Model
from signsmith.runs.models.stack import IMAGES_AT_ONCE, StackModel
from signsmith.runs.search.lab import Lab
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.worker import ProgramFault


def sign_values(model: Model, lab: Lab, rows: np.ndarray) -> np.ndarray:
    """A model from before an upgrade runs with its own toolkit."""
    if model.toolkit != lab.sandbox.toolkit:
        with Sandbox(lab.sandbox.settings, model.toolkit) as own:
            return model.measure_rows(own, lab.cohort, rows)
    try:
        return lab.measurements.read(model.signs, rows).values
    except ProgramFault:
        return model.measure_rows(lab.sandbox, lab.cohort, rows)  # which loses only the images at fault


def judged_by_signs(model: Model, lab: Lab, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and calls."""
    probabilities = model.learner.probabilities(sign_values(model, lab, rows))
    return probabilities, model.learner.calls(probabilities)


def judged_by_stack(
    model: StackModel, lab: Lab, encodings: Encodings, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and calls, with a first axis for the stack's `judges`."""
    values = sign_values(model.sign_model, lab, rows) if model.sign_model else np.zeros((len(rows), 0))
    encoded = encodings.read(rows)
    logits = model.logits(encoded, values)
    if model.manifest.networks:
        size, batches = model.manifest.layout.genome.image_size, np.array_split(rows, 1 + len(rows) // IMAGES_AT_ONCE)
        passes = [model.network_logits(prepare(map(lab.cohort.pixels.__getitem__, each), size)) for each in batches]
        logits |= {name: np.vstack([each[name] for each in passes]) for name in model.manifest.networks}
    probabilities = [model.probabilities(logits, encoded, name) for name in model.manifest.judges]
    return np.stack(probabilities), np.stack([calling.calls(each, model.thresholds) for each in probabilities])
