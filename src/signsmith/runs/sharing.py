"""A run's folder, but for `private/`, is given to auditors. So nothing about a patient may be written there."""

import os
from pathlib import Path

from signsmith.errors import InputError
from signsmith.runs.folder import PRIVATE, holds_ledger, require_free


def require_unshared(path: Path) -> None:
    """Where the path is spelled and where its links lead, since a copy of the run may follow them."""
    for place in (Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))):
        for folder in filter(holds_ledger, place.parents):
            if PRIVATE not in place.relative_to(folder).parts:
                raise InputError(
                    f"{path} is in the part of the run {folder} that is shared, and would hold patients' data. "
                    f"Name a place outside the run, or in its {PRIVATE}/."
                )


def require_place(run: Path | str) -> None:
    """For a job's `out`, before its cohort is read. A new run within another would put its `private/` on show."""
    require_free(Path(run))
    if not holds_ledger(Path(run)):
        require_unshared(Path(run))
