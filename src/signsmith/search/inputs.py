"""What a frozen model says of rows of the cohort in the lab, from what has already been measured and encoded."""

import numpy as np

from signsmith.classifiers import decision_rule
from signsmith.classifiers.stacknet.encoding import Encodings
from signsmith.models.signs import SignModel
from signsmith.models.stack import IMAGES_AT_ONCE, StackModel
from signsmith.networks.preprocessing import prepare
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.worker import ProgramFault
from signsmith.search.measured_cohort import MeasuredCohort


def sign_values(model: SignModel, measured: MeasuredCohort, rows: np.ndarray) -> np.ndarray:
    """A model from before an upgrade runs with its own toolkit."""
    if model.toolkit != measured.sandbox.toolkit:
        with Sandbox(measured.sandbox.settings, model.toolkit) as own:
            return model.measure_rows(own, measured.cohort, rows)
    try:
        return measured.measurements.read(model.signs, rows).values
    except ProgramFault:
        return model.measure_rows(measured.sandbox, measured.cohort, rows)  # which loses only the images at fault


def judged_by_signs(model: SignModel, measured: MeasuredCohort, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and calls."""
    probabilities = model.learner.probabilities(sign_values(model, measured, rows))
    return probabilities, model.learner.calls(probabilities)


def judged_by_stack(
    model: StackModel, measured: MeasuredCohort, encodings: Encodings, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and calls, with a first axis for the stack's `judges`."""
    values = sign_values(model.sign_model, measured, rows) if model.sign_model else np.zeros((len(rows), 0))
    encoded = encodings.read(rows)
    logits = model.logits(encoded, values)
    if model.manifest.networks:
        size, batches = model.manifest.layout.genome.image_size, np.array_split(rows, 1 + len(rows) // IMAGES_AT_ONCE)
        passes = [
            model.network_logits(prepare(map(measured.cohort.pixels.__getitem__, each), size)) for each in batches
        ]
        logits |= {name: np.vstack([each[name] for each in passes]) for name in model.manifest.networks}
    probabilities = [model.probabilities(logits, encoded, name) for name in model.manifest.judges]
    return np.stack(probabilities), np.stack([decision_rule.calls(each, model.thresholds) for each in probabilities])
