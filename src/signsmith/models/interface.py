"""What every kind of model offers, so that predicting, evaluating and auditing are written once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
from pydantic import model_validator

from signsmith.cohort.cohort import Cohort
from signsmith.sandbox.pool import Sandbox
from signsmith.storage import Record

if TYPE_CHECKING:
    from signsmith.models.signs import SignModel

FORMAT_VERSION = 1
Load = Callable[[Any], np.ndarray]  # from an item to its RGB pixels


class Header(Record):
    """How every manifest begins."""

    version: int = FORMAT_VERSION
    kind: str
    task: str
    classes: tuple[str, ...]
    positive: int | None
    ungrounded: bool
    author: str
    uses_language_model: bool
    recipe: str
    development_images: int
    development_fingerprint: str

    @model_validator(mode="after")
    def _positive_is_a_class(self) -> Self:
        if self.positive not in (None, *range(len(self.classes))):
            raise ValueError("its positive class is not one of its classes")
        return self


def _no_columns() -> np.ndarray:
    return np.zeros((0, 0))


@dataclass(frozen=True)
class Outputs:
    """One row an image. An array for something that the model lacks is empty."""

    probabilities: np.ndarray
    calls: np.ndarray
    unsure: np.ndarray
    unfamiliar: np.ndarray
    unreadable: np.ndarray  # the model could measure nothing, so its call is a guess
    concepts: np.ndarray = field(default_factory=_no_columns)  # probabilities
    signs: np.ndarray = field(default_factory=_no_columns)  # NaN where there is no value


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
    def sign_model(self) -> "SignModel | None":
        """Its signs, which are the only code that a model can hold."""

    def examine(self, sandbox: Sandbox | None, items: Sequence[Any], load: Load) -> Outputs:
        """`sandbox` is needed where there is a `sign_model`, and is opened with that one's toolkit."""

    def save(self, path: Path) -> None: ...


def hash_order(cohort: Cohort, rows: np.ndarray) -> np.ndarray:
    """The order in which a sandbox may see these rows: a cohort's own follows its labels."""
    return np.argsort([cohort.digests[row] for row in rows], kind="stable")


def examine_rows(model: FrozenModel, sandbox: Sandbox | None, cohort: Cohort, rows: np.ndarray) -> Outputs:
    order = hash_order(cohort, rows)
    outputs = model.examine(sandbox, list(rows[order]), cohort.pixels.__getitem__)
    filled = {each.name: array for each in fields(outputs) if len(array := getattr(outputs, each.name))}
    return replace(outputs, **{name: array[np.argsort(order)] for name, array in filled.items()})
