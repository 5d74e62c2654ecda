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


@dataclass(frozen=True)
class Inputs:
    """Images, and how to get what a model reads in them."""

    items: Sequence[Any]
    load: Load
    sign_values: Callable[[Sequence[Sign], Toolkit], np.ndarray]  # NaN where there is none
    # A job that has already passed the images through the frozen networks gives these, and spares the model that pass.
    encodings: "Callable[[Backbone], Weights] | None" = None
    vit_logits: "Callable[[Genome, Weights], np.ndarray] | None" = None


@dataclass(frozen=True)
class Outputs:
    """One row an image. An array for something that the model lacks is empty."""

    probabilities: np.ndarray
    calls: np.ndarray
    unsure: np.ndarray
    unfamiliar: np.ndarray
    unreadable: np.ndarray  # the model could measure nothing, so its call is a guess
    concepts: np.ndarray = field(default_factory=partial(np.zeros, (0, 0)))  # probabilities
    signs: np.ndarray = field(default_factory=partial(np.zeros, (0, 0)))  # NaN where there is no value

    @classmethod
    def decided(cls, probabilities: np.ndarray, thresholds: np.ndarray, **rest: np.ndarray) -> Self:
        """With the calls that the decision rule makes."""
        calls, unsure = decision_rule.calls(probabilities, thresholds), decision_rule.unsure(probabilities, thresholds)
        return cls(probabilities, calls, unsure, **{"unreadable": np.zeros(len(calls), bool)} | rest)


def image_inputs(items: Sequence[Any], load: Load, sandbox: Sandbox | None) -> Inputs:
    """`sandbox` is needed for a model with signs, and was opened with that model's toolkit."""
    return Inputs(items, load, partial(_measure, sandbox, items, load))


def cohort_inputs(cohort: Cohort, rows: np.ndarray, sandbox: Sandbox | None) -> Inputs:
    """The sandbox sees the images in the order of their hashes, since a cohort's own order follows its labels."""
    order, load = np.argsort([cohort.digests[row] for row in rows], kind="stable"), cohort.pixels.__getitem__
    shuffled = image_inputs(list(rows[order]), load, sandbox)
    return Inputs(list(rows), load, lambda signs, toolkit: shuffled.sign_values(signs, toolkit)[np.argsort(order)])


def _measure(
    sandbox: Sandbox | None, items: Sequence[Any], load: Load, signs: Sequence[Sign], toolkit: Toolkit
) -> np.ndarray:
    """An image on which the program gives out costs only its own row."""
    if sandbox is None or sandbox.toolkit != toolkit:
        raise ValueError("A model must be measured in a sandbox that was opened with its own toolkit.")
    try:
        return sandbox.measure(signs, items, load).values
    except ProgramFault as fault:
        if fault.kind == "load_error":
            raise InputError(
                "The model's code does not load in the sandbox; `signsmith doctor` shows its libraries."
            ) from None
        if len(items) == 1:
            return np.full((1, len(signs)), np.nan, np.float32)
        half = len(items) // 2
        return np.vstack([_measure(sandbox, part, load, signs, toolkit) for part in (items[:half], items[half:])])
