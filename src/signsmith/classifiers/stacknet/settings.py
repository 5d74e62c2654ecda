"""The [stack] table of a study."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from signsmith.storage import Record

Unfreezing = Literal["full", "gradual"]


class StackSettings(Record):
    base: Path | None = None  # a model from `evolve`; by default DINOv2-small as published
    signs: bool = True
    # The paper's recipe alone. It names these hyperparameters, but gives no values save the folds'.
    folds: tuple[Annotated[int, Field(ge=2, le=20)], ...] = Field(default=(5, 10), min_length=1)
    unfreezing: tuple[Unfreezing, ...] = Field(default=("full", "gradual"), min_length=1)
    learning_rates: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(default=(1e-4, 1e-3), min_length=1)
    momentums: tuple[Annotated[float, Field(ge=0, lt=1)], ...] = Field(default=(0.8, 0.9), min_length=1)
    batch_sizes: tuple[Annotated[int, Field(ge=1, le=1024)], ...] = Field(default=(16, 32), min_length=1)
    epochs: int = Field(default=20, ge=1, le=1000)
    meta_epochs: int = Field(default=20, ge=1, le=1000)

    def has_signs(self, recipe: str) -> bool:
        return self.signs and recipe != "paper"
