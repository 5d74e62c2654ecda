"""A cohort with its sandbox and all that has been measured on it. It holds no search's choices, so all may share it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from signsmith.cache import Cache
from signsmith.cohort.cohort import Cohort
from signsmith.models.inference import Inputs, Toolkit, cohort_inputs
from signsmith.models.signs import SignModel
from signsmith.programs.sign import Sign
from signsmith.programs.toolkit import Scene
from signsmith.runs.seal import Predicted
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.worker import ProgramFault
from signsmith.search.measurements import Measurements
from signsmith.search.rehearsal import Rehearsals

CACHE_NAME = "measurements.sqlite"
IMAGES_TO_TELL_COLOUR = 5


class MeasuredCohort:
    def __init__(self, cohort: Cohort, sandbox: Sandbox, cache: Path | None = None) -> None:
        """`cache` lies in a run's `private/` and serves that run alone, so deleting the run deletes every value."""
        self.cohort, self.sandbox, self.cache = cohort, sandbox, Cache(cache)
        self.measurements = Measurements(cohort, sandbox, self.cache)
        self._rehearsals = {grey: Rehearsals(sandbox, grey) for grey in (False, True)}

    def inputs(self, rows: np.ndarray) -> Inputs:
        """These rows as a model's `infer` takes them, with no sign measured twice."""
        fresh = cohort_inputs(self.cohort, rows, self.sandbox)

        def sign_values(signs: Sequence[Sign], toolkit: Toolkit) -> np.ndarray:
            if toolkit != self.sandbox.toolkit:  # the model is from before an upgrade
                with Sandbox(self.sandbox.settings, toolkit) as own:
                    values = (older := cohort_inputs(self.cohort, rows, own)).sign_values(signs, toolkit)
                fresh.faults.update(older.faults)
                return values
            try:
                return self.measurements.read(signs, rows).values
            except ProgramFault:
                return fresh.sign_values(signs, toolkit)  # which loses only the images at fault

        return replace(fresh, sign_values=sign_values)

    def predict(self, model: SignModel, rows: np.ndarray) -> Predicted:
        outputs = model.infer(self.inputs(rows))
        return outputs.probabilities, outputs.calls, outputs.problems

    def rehearsals_like(self, rows: list[int]) -> Rehearsals:
        """In grey if most of these images are."""
        sample = rows[:IMAGES_TO_TELL_COLOUR]
        return self._rehearsals[2 * sum(Scene(self.cohort.pixels[row]).is_greyscale for row in sample) > len(sample)]
