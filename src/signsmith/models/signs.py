"""A frozen model of signs: their code and evidence, the toolkit that they were written for, and the learner."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field

from signsmith.classifiers.learner import Learner
from signsmith.evidence.verdict import Verdict
from signsmith.models.container import ModelFile
from signsmith.models.diagnostics import SignDiagnostics
from signsmith.models.inference import Inputs, Outputs
from signsmith.models.manifest import Header
from signsmith.programs.sign import Sign
from signsmith.programs.static_checks import InvalidProgram, checked_tree
from signsmith.storage import Record, canonical_json, sha256

MAX_MODEL_SIGNS = 2000


class RetainedSign(Record):
    sign: Sign
    program: str  # the candidate that it first came from
    verdict: Verdict | None  # None only in an ungrounded model
    importance: float
    findings: SignDiagnostics
    quartiles: tuple[tuple[float, float, float] | None, ...]  # by class; None where a class is too small to show


class Manifest(Header):
    kind: Literal["signs"] = "signs"
    classes: tuple[str, ...] = Field(min_length=2)
    validation_balanced_accuracy: float  # chosen on, so optimistic: the run's held-out score is the estimate
    versions: dict[str, str]
    signs: tuple[RetainedSign, ...] = Field(min_length=1, max_length=MAX_MODEL_SIGNS)


@dataclass(frozen=True)
class SignModel:
    manifest: Manifest
    learner: Learner
    toolkit: dict[str, str]

    @property
    def signs(self) -> list[Sign]:
        return [each.sign for each in self.manifest.signs]

    @property
    def fingerprint(self) -> str:
        """Equal for models that predict alike, whenever their evidence was retrieved."""
        arrays = {name: sha256(array.tobytes()) for name, array in self.learner.arrays().items()}
        signs = [sign.digest for sign in self.signs]
        return sha256(canonical_json([signs, arrays, self.toolkit, *self.manifest.scale.identity]))

    @property
    def thresholds(self) -> np.ndarray:
        return self.learner.thresholds

    @property
    def concepts(self) -> dict[str, float]:
        return {}

    @property
    def sign_model(self) -> Self:
        return self

    def infer(self, inputs: Inputs) -> Outputs:
        learner, values = self.learner, self.measure(inputs)
        return Outputs.decided(
            learner.probabilities(values),
            self.thresholds,
            unfamiliar=learner.ood_distance(values) > learner.novelty_limit,
            signs=values,
            problems=inputs.problems(values),
        )

    def measure(self, inputs: Inputs) -> np.ndarray:
        """Its signs' values, one row an image."""
        return inputs.sign_values(self.signs, self.toolkit)

    def save(self, path: Path) -> None:
        ModelFile(self.manifest.model_dump_json(indent=1).encode(), self.learner.arrays(), self.toolkit).write(path)


@functools.lru_cache(maxsize=MAX_MODEL_SIGNS)
def _check(code: str) -> None:
    """A run's models share most of their signs."""
    checked_tree(code)


def restore(manifest: Manifest, arrays: dict[str, np.ndarray], toolkit: dict[str, str]) -> SignModel:
    """Raises ValueError or KeyError unless the parts make a whole model. None of its code runs here."""
    try:
        for each in manifest.signs:
            _check(each.sign.code)
    except InvalidProgram as error:
        raise ValueError(str(error)) from None
    if not manifest.ungrounded and not all(
        each.verdict and each.verdict.status == "verified" for each in manifest.signs
    ):
        raise ValueError("it claims to be grounded, but a sign has no verified evidence")
    return SignModel(manifest, Learner.from_arrays(arrays, len(manifest.signs), len(manifest.classes)), toolkit)
