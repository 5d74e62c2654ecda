"""The sandbox's settings."""

from pathlib import Path
from typing import Literal, get_args

from pydantic import Field

from signsmith.errors import InputError
from signsmith.storage import Record

SandboxKind = Literal["auto", "docker", "kernel"]


class SandboxSettings(Record):
    """The `[sandbox]` table of a study, as in `SandboxSettings(kind="kernel", workers=1)`."""

    kind: SandboxKind = "auto"
    seconds_per_image: float = Field(default=5, gt=0, le=600)
    memory_mb: int = Field(default=512, ge=64)  # for a program, on top of its libraries
    workers: int | None = Field(default=None, ge=1)  # by default one a core, at most eight


def sandbox_settings(given: SandboxSettings | str | None) -> SandboxSettings:
    """From the settings themselves, or from the name of a kind."""
    if isinstance(given, SandboxSettings):
        return given
    if given not in (None, *get_args(SandboxKind)):
        raise InputError(f"The sandbox is docker or kernel, not {given!r}.")
    return SandboxSettings.model_validate({"kind": given or "auto"})


class TrainingSettings(Record):
    """Budgets are for one training task, such as one genome on one fold."""

    seconds: float = Field(default=3600, gt=0, le=14 * 86400)
    memory_mb: int = Field(default=8192, ge=64)  # on top of torch and the task's inputs
    workers: int | None = Field(default=None, ge=1)  # by default one a GPU, or one a core and at most eight
    weights: Path | None = None  # a folder of pretrained models, in place of the hub


class ClusterSettings(Record):
    address: str | None = None  # of a Ray cluster's head, as HOST:PORT
    workers: int | None = Field(default=None, ge=1)  # by default one for each free GPU, or else each free core
