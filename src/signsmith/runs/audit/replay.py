"""`replay`: rebuilds a run's models and scores from its recorded programs and its cohort, with no author or network."""

import json
import tempfile
from pathlib import Path

from signsmith.boundary.ledger import Ledger
from signsmith.classifiers.held_out import score
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.splits import plan_folds
from signsmith.cores import working_in_threads
from signsmith.errors import InputError
from signsmith.progress import Progress, silent
from signsmith.runs.audit.verification import audit
from signsmith.runs.folder import PRIVATE
from signsmith.runs.models.loading import frozen_toolkit
from signsmith.runs.pipeline import development_rows, held_out_parts
from signsmith.runs.report.account import Account
from signsmith.runs.search.development import Development
from signsmith.runs.search.freezing import build_model, working_candidates
from signsmith.runs.search.lab import Lab
from signsmith.runs.study import Study, load_study
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.settings import SandboxSettings
from signsmith.storage import Record


class Replay(Record):
    reproduced: bool
    models: dict[str, bool]  # whether each came out the same
    scores_match: bool
    balanced_accuracy: float | None
    recorded_balanced_accuracy: float | None
    ungrounded: bool


def replay(
    run: Path | str,
    cohort: Path | str | None = None,
    sandbox: SandboxSettings | None = None,
    progress: Progress = silent,
) -> Replay:
    """All is measured and fitted afresh, and the run is left as it is. It counts as an opening of the test data."""
    run = Path(run)
    if (checked := audit(run)).status == "failed":
        raise InputError(f"{run} fails its audit ({checked.faults[0].name}: {checked.faults[0].detail}).")
    account = Account(run)
    if (job := account.identity.get("job")) in ("evolve", "stack", "refine"):
        raise InputError(f"`replay` covers runs of signs. To reproduce {run}, {job} with the same seed in a new --out.")
    if not (frozen := {entry.key: entry.data["fingerprint"] for entry in account.of_kind("frozen")}):
        raise InputError(f"{run} made no model, so there is nothing to reproduce.")
    recipe = {name: account.identity[name] for name in ("task", "recipe", "seed", "without")}
    study = Study(cohort=_cohort_settings(account, cohort), **recipe)
    data = load_cohort(study.cohort, progress)
    if data.fingerprint() != account.identity["cohort"]:
        raise InputError(f"{study.cohort.path} is not the run's cohort: its images, labels or sites differ.")
    plan, models = plan_folds(data, study.seed), {}
    with (
        Sandbox(sandbox, frozen_toolkit(run)) as opened,
        tempfile.TemporaryDirectory() as scratch,
        working_in_threads(),
    ):
        lab, ledger = Lab(data, opened), Ledger(Path(scratch))
        for name, rows in development_rows(data, plan).items():
            if name in frozen:
                progress(f"{name}: measuring and fitting again")
                candidates = working_candidates(run, account.entries, name)
                if model := build_model(study, Development(lab, rows, study.method, study.seed), candidates):
                    models[name] = model
                    ledger.append("frozen", {}, key=name)
        parts = held_out_parts(ledger, lab, plan, models)
    scores = score(list(parts.values()), data.positive) if parts else None
    same = {name: name in models and models[name].fingerprint == fingerprint for name, fingerprint in frozen.items()}
    return Replay(
        reproduced=all(same.values()) and scores == account.scores,
        models=same,
        scores_match=scores == account.scores,
        balanced_accuracy=scores.overall["balanced_accuracy"].value if scores else None,
        recorded_balanced_accuracy=account.scores.overall["balanced_accuracy"].value if account.scores else None,
        ungrounded=account.identity["ungrounded"],
    )


def _cohort_settings(account: Account, given: Path | str | None) -> CohortSettings:
    if given is None:
        if not (study := account.folder / PRIVATE / "study.json").is_file():
            raise InputError(
                f"{account.folder} has no private/ folder to say where its cohort is. Name the cohort too."
            )
        return CohortSettings.model_validate(json.loads(study.read_bytes())["cohort"])
    if Path(given).suffix.lower() == ".toml":
        return load_study(given).cohort
    return CohortSettings(path=Path(given), **account.circumstances["columns"])
