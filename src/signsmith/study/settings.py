"""A study: one TOML file that names a cohort, a task, an author and budgets."""

import difflib
import os
import tomllib
from collections.abc import Mapping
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
from signsmith.sandbox.settings import ClusterSettings, SandboxSettings, TrainingSettings
from signsmith.storage import Record, read_text, require_version
from signsmith.study.evolve import EvolveSettings
from signsmith.study.refine import RefineSettings

FORMAT_VERSION = 1
MAX_STUDY_BYTES = 64 << 10
MAX_DEPTH = 4
PATH_SETTINGS = (
    "program",
    "cohort.path",
    "cohort.images",
    "evidence.literature",
    "network.ca_bundle",
    "evolve.stack",
    "stack.base",
    "training.weights",
)


class Study(Record):
    version: int = FORMAT_VERSION
    task: str = Field(min_length=3, max_length=1000)
    cohort: CohortSettings
    program: Path | None = None  # the user's own, in place of a search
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

    @model_validator(mode="after")
    def _one_author(self) -> Self:
        if self.program and self.author.kind != "catalogue":
            raise ValueError("a study has either its own program or an author, not both")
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
    def uses_catalogue(self) -> bool:
        return not (self.program or self.uses_language_model)

    @property
    def author_label(self) -> str:
        if self.program:
            return "the user's own program (no language model)"
        if self.author.kind == "exchange":
            return "a language model, through the exchange folder"
        return (
            f"{self.author.kind}:{self.author.target}" if self.uses_language_model else "catalogue (no language model)"
        )

    def changed(self, settings: Mapping[str, Any]) -> "Study":
        """A copy with settings replaced, each named as in `budget.rounds`."""
        return _validated(_merged(self.model_dump(exclude_unset=True), settings), "The study")


def load_study(source: Path | str, settings: Mapping[str, Any] | None = None) -> Study:
    """From a TOML file, or from a cohort with a `task` among `settings`, which are named as in `budget.rounds`.

    Paths in the file are relative to the file, and those in `settings` to the working directory. None is ignored.
    """
    source, given = Path(source).expanduser(), _merged({}, settings or {})
    if source.suffix.lower() == ".toml":
        stored = _anchored(_read_toml(source), source.parent)
    elif "task" in given or not source.exists():
        stored = _anchored({"cohort": {"path": str(source)}}, Path())
        if not source.exists():
            raise InputError(f"{source} does not exist. Give a study, a table of labels or a folder of images.")
    else:
        raise InputError(f'{source} is a cohort, so say what to tell apart in it: --task "melanoma versus nevus".')
    return _validated(
        _merged(stored, _flattened(_anchored(given, Path()))),
        str(source) if source.suffix.lower() == ".toml" else "The command",
    )


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        fields = _in_lower_case(tomllib.loads(read_text(path, MAX_STUDY_BYTES)), path)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, and a Windows path in single ones."
        ) from None
    require_version(fields.get("version", FORMAT_VERSION), FORMAT_VERSION, str(path))
    if isinstance(fields.get("cohort"), str):
        fields["cohort"] = {"path": fields["cohort"]}
    if isinstance(fields.get("author"), str):
        fields["author"] = {"name": fields["author"]}
    return fields


def _in_lower_case(fields: Mapping[str, Any], path: Path, depth: int = 0) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise InputError(f"{path} has tables that are nested too deeply.")
    lowered: dict[str, Any] = {}
    for typed, value in fields.items():
        if (name := typed.strip().lower().replace("-", "_")) in lowered:
            raise InputError(f"In {path}, the setting {name} is given twice.")
        lowered[name] = _in_lower_case(value, path, depth + 1) if isinstance(value, dict) else value
    return lowered


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        flat |= _flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else {f"{prefix}{name}": value}
    return flat


def _merged(fields: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(fields)
    for name, value in settings.items():
        table, dot, rest = name.partition(".")
        if value is not None:
            inner = merged.get(table)
            merged[table] = _merged(inner if isinstance(inner, dict) else {}, {rest: value}) if dot else value
    return merged


def _anchored(fields: dict[str, Any], folder: Path) -> dict[str, Any]:
    def absolute(path: str | Path) -> str:
        if "\0" in str(path):
            raise InputError(f"{path!r} is not a path.")
        return str((folder / os.path.expanduser(str(path).replace("\\", "/"))).absolute())  # noqa: PTH111 (never raises)

    flat = _flattened(fields)
    paths = {name: absolute(flat[name]) for name in PATH_SETTINGS if isinstance(flat.get(name), str | Path)}
    kind, _, target = str(flat.get("author.name")).partition(":")
    if kind.strip().lower() == "exchange" and target.strip():
        paths["author.name"] = f"exchange:{absolute(target.strip())}"
    return _merged(fields, paths)


def _validated(fields: dict[str, Any], where: str) -> Study:
    try:
        return Study.model_validate(fields)
    except ValidationError as error:
        problems = [_explained(".".join(map(str, each["loc"])), each["type"], each["msg"]) for each in error.errors()]
        raise InputError(f"{where} has a wrong setting. {' '.join(problems[:5])}") from None


def _explained(name: str, kind: str, message: str) -> str:
    if kind != "extra_forbidden":
        return f"{name + ': ' if name else ''}{message.removeprefix('Value error, ')}."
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
