"""An arm is one method under test. It is fitted once for each fraction, seed and fold: a unit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.splits import Fold, subsample
from signsmith.errors import SignsmithError
from signsmith.storage import Record, canonical_json, sha256

Group = Literal["signs", "baselines", "controls", "ablations", "learners", "deletion"]
COMPARED: tuple[Group, ...] = ("signs", "baselines", "controls")
WITH_PROBABILITIES: tuple[Group, ...] = (*COMPARED, "ablations", "learners")
Choice = dict[str, Any]  # what validation chose: aggregates, as JSON
Predictions = dict[str, np.ndarray]  # "probabilities" and "calls"; or only calls, with one row a variant


class Unavailable(SignsmithError):
    """A library or a checkpoint is missing. The arm is listed as not run, with this cause, and the others go on."""


class Description(Record):
    """What the ledger holds of an arm."""

    name: str
    title: str
    group: Group
    settings: Any = None  # results are redone when these change
    basis: str = ""  # for an arm built on signs, the digest of the code and settings that all of those share
    reference: str = ""  # the sign arm that this one departs from
    ungrounded: bool = False
    no_language_model: bool = False
    note: str = ""
    permutations: int = 0  # how many, for a permutation test
    aliases: tuple[str, ...] = Field(default=(), exclude=True)  # what selects it in --arms, besides its name and group

    @classmethod
    def from_ledger(cls, data: dict[str, Any]) -> Self:
        if data["basis"] and "permutations" not in data:  # 0.2.0 recorded it only as a sign arm's last setting
            data = data | {"permutations": data["settings"][-1]}
        return cls.model_validate(data)

    @property
    def digest(self) -> str:
        return sha256(canonical_json([self.name, self.settings, self.basis]))[:16]

    @property
    def label(self) -> str:
        marks = ["ungrounded"] * self.ungrounded + ["no language model"] * self.no_language_model
        return f"{self.title} ({', '.join(marks)})" if marks else self.title


@dataclass(frozen=True)
class Unit:
    fraction: float
    seed: int
    fold: Fold

    def rows(self, cohort: Cohort) -> np.ndarray:
        """Its development data, the same for every arm."""
        development = self.fold.development
        return development if self.fraction == 1 else subsample(cohort, development, self.fraction, self.seed)

    def key(self, arm: Description) -> str:
        return f"{arm.digest}-{self.fraction:g}-{self.seed}-{self.fold.name}"


@dataclass(frozen=True)
class Fitted:
    validation: float | None  # balanced accuracy on the inner folds
    choice: Choice
    predict: Callable[[np.ndarray, str], Predictions]  # for rows of the cohort, under a shift


@dataclass(frozen=True)
class Arm:
    description: Description
    fit: Callable[[Unit, Choice | None], Fitted]  # given an earlier call's choice, it does not choose again
    stressed: bool = False  # whether it also runs on fractions of the data and on shifted images
    once: bool = False  # whether the first seed is enough
