"""Where a cohort is and how to read it."""

import csv
from collections.abc import Iterable
from pathlib import Path

from pydantic import Field, field_validator

from signsmith.storage import Record


def as_one_line(names: Iterable[str]) -> str:
    """As `public_names` reads them."""
    return ",".join('"{}"'.format(name.replace('"', '""')) if {",", '"'} & set(name) else name for name in names)


class CohortSettings(Record):
    """A column left at None is recognised by its usual names; "" ignores that role."""

    path: Path  # a folder of class folders, a table, or a MedMNIST archive
    folders: str | None = None  # what each level is, as in "site/class/patient"; "-" ignores one
    images: Path | None = None  # where a table's images are, if not beside it
    image_column: str | None = None
    label_column: str | None = None
    site_column: str | None = None
    patient_column: str | None = None
    split_column: str | None = None
    subgroups: tuple[str, ...] = ()  # columns to report results by; never inputs
    positive: str | None = None
    public_names: tuple[str, ...] = ()  # classes, sites and subgroups that name no person, and so may be shown and sent
    site_folds: int = Field(default=5, ge=2)  # more sites than this are held out several at a time
    skip_unreadable: bool = False

    @field_validator("public_names", "subgroups", mode="before")
    @classmethod
    def _split_at_commas(cls, names: object) -> object:
        return (
            [name.strip() for name in next(csv.reader([names], skipinitialspace=True))]
            if isinstance(names, str)
            else names
        )

    @field_validator("folders")
    @classmethod
    def _known_roles(cls, layout: str | None) -> str | None:
        if layout is None:
            return None
        roles = [role.strip() for role in layout.lower().replace("\\", "/").strip("/ ").split("/")]
        used = [role for role in roles if role != "-"]
        if "class" not in used or len(set(used)) < len(used) or not set(used) <= {"class", "site", "patient", "split"}:
            raise ValueError('write one of class, site, patient, split or - for each level, as in "site/class/patient"')
        return "/".join(roles)
