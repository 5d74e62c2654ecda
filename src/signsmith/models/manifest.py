"""What the manifest of every kind of model holds."""

from typing import Any, Self

from pydantic import model_validator

from signsmith.cohort.scale import Scale
from signsmith.storage import Record

FORMAT_VERSION = 2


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
    scale: Scale = Scale()  # of deep images

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("version") == 1:
            return fields | {"version": FORMAT_VERSION, "scale": Scale(by_brightest_pixel=True)}
        return fields

    @model_validator(mode="after")
    def _positive_is_a_class(self) -> Self:
        if self.positive not in (None, *range(len(self.classes))):
            raise ValueError("its positive class is not one of its classes")
        return self
