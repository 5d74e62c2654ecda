"""What one call of the benchmark adds to its folder."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator

from signsmith.errors import InputError
from signsmith.storage import Record

ENCODERS = (
    "microsoft/resnet-50",
    "facebook/dinov2-small",
    "facebook/dinov3-vitb16-pretrain-lvd1689m",
    "microsoft/BiomedCLIP-PubMedBERT_256-vit_base_patch16_224",
    "google/derm-foundation",
)


class Plan(Record):
    arms: tuple[str, ...] = ()  # names of arms or of their groups; none means all
    seeds: int = Field(default=5, ge=1, le=100)
    fractions: tuple[Annotated[float, Field(gt=0, le=1)], ...] = (0.1, 0.25, 0.5, 0.75, 1)
    shifts: bool = True
    encoders: tuple[str, ...] = ENCODERS  # names on Hugging Face, or folders
    vlm: str = "google/medgemma-1.5-4b-it"
    finetuning: Literal["auto", "quick", "full"] = "auto"
    authors: tuple[str, ...] = ()  # besides the study's own
    resamples: int = Field(default=10_000, ge=100, le=100_000)
    permutations: int = Field(default=1000, ge=1, le=10_000)
    validation_only: bool = False

    @field_validator("fractions")
    @classmethod
    def _with_the_whole(cls, fractions: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted({*fractions, 1.0}))

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """None leaves a default."""
        try:
            return cls.model_validate({name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"--{first['loc'][0]} is wrong: {first['msg']}.") from None
