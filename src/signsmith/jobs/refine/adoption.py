"""Takes over a finished run's model as the first champion."""

from pathlib import Path

from signsmith.auditing.audit import audit
from signsmith.boundary.ledger import Ledger, read_entries
from signsmith.cohort.aliases import is_alias
from signsmith.errors import InputError
from signsmith.models.interface import FrozenModel
from signsmith.models.loading import load_model
from signsmith.runs.folder import FINAL, require_run
from signsmith.runs.refinement import is_refinement
from signsmith.search.stacks import signs_search
from signsmith.storage import write_atomically
from signsmith.study.settings import Study

ADOPTED = "another run"  # what such a model is made from


def adopt(run: Path, study: Study, ledger: Ledger) -> FrozenModel:
    """The run's sources and its final search's programs are copied to `ledger`, to be audited and remembered."""
    entries = read_entries(require_run(run))
    if (checked := audit(run)).status == "failed":
        raise InputError(f"{run} cannot supply a champion: it fails its audit ({checked.faults[0].name}).")
    if is_refinement(entries):
        raise InputError(f"{run} is a refinement already. To go on with it, give it as --out.")
    model = load_model(run)
    if model.manifest.task != study.task:
        raise InputError(f"The model in {run} is for another task: {model.manifest.task}")
    if model.manifest.ungrounded and not study.ungrounded:
        raise InputError(f"The model in {run} is ungrounded, and this study is not. Pass --ungrounded, or another run.")
    if any(map(is_alias, model.manifest.classes)):
        raise InputError(f"The model in {run} has unnamed classes. Make it again with --public-names.")
    for entry in entries:
        if entry.kind == "source_archived" or (
            entry.kind in ("program", "trial") and entry.data["search"] in (FINAL, signs_search(FINAL))
        ):
            for name in entry.files:
                write_atomically(ledger.folder / name, (run / name).read_bytes())
            ledger.append(entry.kind, entry.data, key=entry.key, files=[ledger.folder / name for name in entry.files])
    return model
