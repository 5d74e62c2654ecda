"""The `[evolve]` table of a study."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from signsmith.errors import InputError
from signsmith.programs.genome import TrunkName
from signsmith.programs.genome_space import Space
from signsmith.storage import Record
from signsmith.validation import problems

PRESETS: dict[str, dict[str, Any]] = {
    "default": {"strategy": "halving", "population": 5, "generations": 2, "folds": 3, "epochs": 2},
    "paper": {"strategy": "ga", "population": 5, "generations": 20, "folds": 5, "epochs": 50, "test_folds": 1},
}


class SearchSize(Record):
    """One that is left at None is the recipe's."""

    strategy: Literal["halving", "ga", "random"] | None = None
    population: int | None = Field(default=None, ge=2, le=200)
    generations: int | None = Field(default=None, ge=0, le=500)
    folds: int | None = Field(default=None, ge=2, le=10)  # of the cross-validation that gives fitness
    epochs: int | None = Field(default=None, ge=1, le=1000)
    test_folds: int | None = Field(default=None, ge=1)  # how many of the held-out folds are searched and scored
    teraflops: float | None = Field(default=None, gt=0, allow_inf_nan=False)  # the most that one search may spend


class Design(Record):
    """A search with every setting filled in."""

    space: Space
    strategy: Literal["halving", "ga", "random"]
    population: int
    generations: int
    folds: int
    epochs: int
    test_folds: int | None = None
    teraflops: float | None = None

    @property
    def most_flops(self) -> float:
        return 1e12 * (self.teraflops or float("inf"))


class EvolveSettings(SearchSize):
    trunk: TrunkName | None = None  # by default DINOv2-small, and none in the paper's recipe
    space: dict[str, Any] = {}  # changes to the recipe's `Space`
    targets: Literal["auto", "classes"] = "auto"  # a table's concepts if it has any
    stack: Path | None = None  # a study or a cohort to build StackNet on afterwards

    def design(self, recipe: str) -> Design:
        trunk = self.trunk or ("dinov2-small" if recipe == "default" else None)
        try:
            space = Space.over(trunk, **self.space) if trunk else Space.model_validate(self.space)
        except ValidationError as error:
            name, problem, _ = problems(error, "evolve.space")[0]
            raise InputError(f"{name}: {problem}. Its settings are {', '.join(Space.model_fields)}.") from None
        given = self.model_dump(include=set(SearchSize.model_fields), exclude_none=True)
        return Design(space=space, **PRESETS[recipe] | given)
