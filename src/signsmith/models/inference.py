"""What goes into a model's `infer`, and what comes out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from signsmith.classifiers import decision_rule
from signsmith.cohort.cohort import Cohort
from signsmith.errors import InputError
from signsmith.programs.sign import Sign
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.worker import ProgramFault

if TYPE_CHECKING:
    from signsmith.classifiers.stacknet.encoding import Backbone
    from signsmith.networks.weights import Weights
    from signsmith.programs.genome import Genome

Load = Callable[[Any], np.ndarray]  # from an item to its RGB pixels
Toolkit = dict[str, str]

NO_VALUE = "None of the model's signs gave a value."
FAULTS = {
    "timeout": "The model's signs ran past their time limit.",
    "crash": "The model's signs crashed or ran out of memory.",
    "flood": "The model's signs sent too much output.",
}


@dataclass(frozen=True)
class Inputs:
    """Images, and how to get what a model reads in them."""

    items: Sequence[Any]
    load: Load
    sign_values: Callable[[Sequence[Sign], Toolkit], np.ndarray]  # NaN where there is none
    # A job that has already passed the images through the frozen networks gives these, and spares the model that pass.
    encodings: "Callable[[Backbone], Weights] | None" = None
    vit_logits: "Callable[[Genome, Weights], np.ndarray] | None" = None
    faults: dict[int, str] = field(default_factory=dict)  # by row, how the signs gave out; `sign_values` fills it in

    def problems(self, values: np.ndarray) -> dict[int, str]:
        """By row, why an image with these values of signs has no result."""
        blank = np.flatnonzero(np.isnan(values).all(1)).tolist() if values.size else []
        return {row: self.faults.get(row, NO_VALUE) for row in blank}


@dataclass(frozen=True)
class Outputs:
    """One row an image. An array for something that the model lacks is empty."""

    probabilities: np.ndarray
    calls: np.ndarray
    unsure: np.ndarray
    unfamiliar: np.ndarray
    concepts: np.ndarray = field(default_factory=partial(np.zeros, (0, 0)))  # probabilities
    signs: np.ndarray = field(default_factory=partial(np.zeros, (0, 0)))  # NaN where there is no value
    problems: dict[int, str] = field(default_factory=dict)  # by row, why it has no result: its call is only a guess

    @classmethod
    def decided(cls, probabilities: np.ndarray, thresholds: np.ndarray, **rest: Any) -> Self:
        """With the calls that the decision rule makes."""
        calls, unsure = decision_rule.calls(probabilities, thresholds), decision_rule.unsure(probabilities, thresholds)
        return cls(probabilities, calls, unsure, **rest)


def image_inputs(
    items: Sequence[Any], load: Load, sandbox: Sandbox | None, order: Sequence[int] | None = None
) -> Inputs:
    """`sandbox` is needed for a model with signs, and was opened with that model's toolkit. It gets rows in `order`."""
    rows, faults = order or range(len(items)), dict[int, str]()

    def sign_values(signs: Sequence[Sign], toolkit: Toolkit) -> np.ndarray:
        if sandbox is None or sandbox.toolkit != toolkit:
            raise ValueError("A model must be measured in a sandbox that was opened with its own toolkit.")
        try:
            values, kinds = sandbox.measure_each(signs, [items[row] for row in rows], load)
        except ProgramFault:
            raise InputError(
                "The model's code does not load in the sandbox; `signsmith doctor` shows its libraries."
            ) from None
        faults.update({rows[place]: FAULTS[kind] for place, kind in kinds.items()})
        return values[np.argsort(rows)]

    return Inputs(items, load, sign_values, faults=faults)


def cohort_inputs(cohort: Cohort, rows: np.ndarray, sandbox: Sandbox | None) -> Inputs:
    """The sandbox sees the images in the order of their hashes, since a cohort's own order follows its labels."""
    order = np.argsort([cohort.digests[row] for row in rows], kind="stable").tolist()
    return image_inputs(list(rows), cohort.pixels.__getitem__, sandbox, order)
