"""What the manifest of every kind of model holds."""

from typing import Self

from pydantic import model_validator

from signsmith.storage import Record

FORMAT_VERSION = 1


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
