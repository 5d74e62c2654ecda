"""A study's settings: a cohort, a task, an author and budgets. Each table's own record lies beside its code."""

import difflib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from signsmith.agents.budget import Budget
from signsmith.agents.providers.settings import AuthorSettings
from signsmith.boundary.feedback import FeedbackMode
from signsmith.boundary.gateway import NetworkSettings
from signsmith.classifiers.recipe import RECIPES, Recipe
from signsmith.classifiers.stacknet.settings import StackSettings
from signsmith.cohort.settings import CohortSettings
from signsmith.errors import InputError
from signsmith.evidence.settings import EvidenceSettings
from signsmith.programs.static_checks import MAX_PROGRAM_CHARACTERS
from signsmith.sandbox.settings import ClusterSettings, SandboxSettings, TrainingSettings
from signsmith.storage import Record
from signsmith.study.evolve import EvolveSettings
from signsmith.study.refine import RefineSettings
from signsmith.validation import Problem, merged, problems

FORMAT_VERSION = 1


class Study(Record):
    """All the settings of a job, as docs/runs.md lists them. `load_study` makes one.

    Examples
    --------
    >>> signsmith.load_study("moles/study.toml").changed({"budget.rounds": 5}).budget.rounds
    5
    """

    version: int = FORMAT_VERSION
    task: str = Field(min_length=3, max_length=1000)
    cohort: CohortSettings
    program: Path | None = None  # the user's own: in place of a search, or beside the catalogue's if that is named
    recipe: Literal["default", "paper"] = "default"
    seed: int = Field(default=0, ge=0, lt=2**31)
    author: AuthorSettings = Field(default_factory=AuthorSettings)
    evidence: EvidenceSettings = Field(default_factory=EvidenceSettings)
    budget: Budget = Field(default_factory=Budget)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    cluster: ClusterSettings = Field(default_factory=ClusterSettings)
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    evolve: EvolveSettings = Field(default_factory=EvolveSettings)
    stack: StackSettings = Field(default_factory=StackSettings)
    refine: RefineSettings = Field(default_factory=RefineSettings)
    # For ablations.
    without: tuple[Literal["folds", "pool", "linear", "prior", "calibration", "toolkit"], ...] = ()
    feedback: FeedbackMode = "full"

    @field_validator("task")
    @classmethod
    def _on_one_line(cls, task: str) -> str:
        return " ".join(task.split())

    @field_validator("program")
    @classmethod
    def _small_enough(cls, program: Path | None) -> Path | None:
        with suppress(OSError):  # whoever reads it says why it cannot be read
            if program and program.stat().st_size > MAX_PROGRAM_CHARACTERS:
                raise ValueError(f"{program} is larger than the limit of {MAX_PROGRAM_CHARACTERS:,} bytes")
        return program

    @model_validator(mode="after")
    def _one_author(self) -> Self:
        if self.program and self.author.kind != "catalogue":
            raise ValueError(
                "your own program can be joined by the catalogue, but not by a language model: drop one of them"
            )
        return self

    @property
    def method(self) -> Recipe:
        return RECIPES[self.recipe].model_copy(update=dict.fromkeys(self.without, False))

    @property
    def ungrounded(self) -> bool:
        return self.evidence.ungrounded or (self.program is not None and not self.evidence.verify_citations)

    @property
    def uses_language_model(self) -> bool:
        return self.author.kind != "catalogue"

    @property
    def searches(self) -> bool:
        """Whether an author writes programs. Beside the user's own, one does only if it was named."""
        return self.program is None or "name" in self.author.model_fields_set

    @property
    def uses_catalogue(self) -> bool:
        """And nothing else."""
        return not (self.program or self.uses_language_model)

    @property
    def author_label(self) -> str:
        if self.program:
            return f"the user's own program{' and the catalogue' * self.searches} (no language model)"
        if self.author.kind == "exchange":
            return "a language model, through the exchange folder"
        return (
            f"{self.author.kind}:{self.author.target}" if self.uses_language_model else "catalogue (no language model)"
        )

    def changed(self, settings: Mapping[str, Any]) -> "Study":
        """A copy with settings replaced, each named as in `budget.rounds`."""
        return validated(overridden(self.model_dump(exclude_unset=True), settings), "The study")


def overridden(fields: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """With `settings` put into their tables. A program that is given later takes the place of the catalogue."""
    author = fields.get("author")
    if settings.get("program") and isinstance(author, dict) and str(author.get("name")).strip().lower() == "catalogue":
        fields = {**fields, "author": {name: value for name, value in author.items() if name != "name"}}
    return merged(fields, settings)


def validated(fields: dict[str, Any], where: str) -> Study:
    try:
        return Study.model_validate(fields)
    except ValidationError as error:
        explanations = " ".join(map(_explained, problems(error)[:5]))
        raise InputError(f"{where} has a wrong setting. {explanations}") from None


def _explained(problem: Problem) -> str:
    name, message, is_unknown = problem
    if not is_unknown:
        return f"{name}: {message}." if name else f"{message}."
    known = _setting_names(Study)
    elsewhere = [each for each in known if each.rpartition(".")[2] == name.rpartition(".")[2].lower()]
    near = elsewhere or difflib.get_close_matches(name.lower(), known, 1)
    return f"There is no setting {name}" + (f"; did you mean {near[0]}?" if near else ".")


def _setting_names(table: type[BaseModel], prefix: str = "") -> list[str]:
    names = []
    for name, field in table.model_fields.items():
        names.append(prefix + name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                names += _setting_names(kind, f"{prefix}{name}.")
    return names
