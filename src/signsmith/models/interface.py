"""What every kind of model offers, so that predicting, evaluating and auditing are written once."""

from pathlib import Path
from typing import Protocol

import numpy as np

from signsmith.models.inference import Inputs, Outputs
from signsmith.models.manifest import Header
from signsmith.models.signs import SignModel


class FrozenModel(Protocol):
    @property
    def manifest(self) -> Header: ...

    @property
    def fingerprint(self) -> str:
        """Equal for models that predict alike."""

    @property
    def thresholds(self) -> np.ndarray:
        """By class. The call is the class whose probability is the largest multiple of its own."""

    @property
    def concepts(self) -> dict[str, float]:
        """The concepts that it names, each with the probability from which it counts as present."""

    @property
    def sign_model(self) -> SignModel | None:
        """Its signs, which are the only code that a model can hold."""

    def infer(self, inputs: Inputs) -> Outputs:
        """The one route from images to calls: for `predict`, `evaluate`, every test and every night."""

    def save(self, path: Path) -> None: ...
