"""`replay`: rebuilds a run's models and scores from its recorded programs and its cohort, with no author or network."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from signsmith.auditing.audit import audit
from signsmith.boundary.ledger import Ledger
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.settings import CohortSettings
from signsmith.cores import working_in_threads
from signsmith.errors import InputError
from signsmith.jobs.held_out import development_rows
from signsmith.jobs.overlap import recorded_cohort
from signsmith.jobs.study_cohort import folds_of
from signsmith.metrics.held_out import score, without_small_counts
from signsmith.models.loading import frozen_scale, frozen_toolkit
from signsmith.progress import Progress, silent
from signsmith.reports.run_log import RunLog
from signsmith.runs.seal import score_once
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.settings import SandboxSettings, sandbox_settings
from signsmith.search.candidates import read_candidates
from signsmith.search.development import Development
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.selection import working
from signsmith.search.sign_builder import build_model
from signsmith.storage import Record
from signsmith.study.loading import load_study
from signsmith.study.settings import Study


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
    sandbox: SandboxSettings | str | None = None,
    progress: Progress = silent,
) -> Replay:
    """Measure and fit a run's models afresh. The run is left as it is, and an opening of its test data is counted.

    Parameters
    ----------
    run : path
        The run's folder.
    cohort : path, optional
        Its cohort or study, if that has moved or `private/` is absent.
    sandbox : {"auto", "docker", "kernel"} or SandboxSettings, optional
        Where the signs run. By default in Docker, if it answers.
    progress : callable, optional
        Given each line of progress.

    Returns
    -------
    Replay
        Whether the models and scores were `reproduced`.

    Examples
    --------
    >>> signsmith.replay("runs/moles").reproduced
    True
    """
    run = Path(run)
    if (checked := audit(run)).status == "failed":
        raise InputError(f"{run} fails its audit ({checked.faults[0].name}: {checked.faults[0].detail}).")
    log = RunLog(run)
    if (job := log.identity.get("job")) in ("evolve", "stack", "refine"):
        raise InputError(f"`replay` covers runs of signs. To reproduce {run}, {job} with the same seed in a new --out.")
    if not (frozen := {entry.key: entry.data["fingerprint"] for entry in log.of_kind("frozen")}):
        raise InputError(f"{run} made no model, so there is nothing to reproduce.")
    recipe = {name: log.identity[name] for name in ("task", "recipe", "seed", "without")}
    study = Study(cohort=_cohort_settings(log, cohort), **recipe)
    data = load_cohort(study.cohort, progress, scale=frozen_scale(run))
    if data.fingerprint() != log.identity["cohort"]:
        raise InputError(f"{study.cohort.path} is not the run's cohort: its images, labels or sites differ.")
    classes, sites = tuple(log.identity["classes"]), tuple(log.cohort.sites)  # in the cohort's order, aliases or not
    aliases = dict(zip(classes + sites, data.classes + data.site_names, strict=True))
    data = replace(data, classes=classes, site_names=sites, aliases=aliases)
    plan, models = folds_of(data, study, run), {}
    with (
        Sandbox(sandbox_settings(sandbox), frozen_toolkit(run)) as opened,
        tempfile.TemporaryDirectory() as scratch,
        working_in_threads(),
    ):
        measured, ledger = MeasuredCohort(data, opened), Ledger(Path(scratch))
        for name, rows in development_rows(data, plan).items():
            if name in frozen:
                progress(f"{name}: measuring and fitting again")
                candidates = working(read_candidates(run, log.entries, name))
                if model := build_model(study, Development(measured, rows, study.method, study.seed), candidates):
                    models[name] = model
                    ledger.append("frozen", {}, key=name)
        folds = [fold for fold in plan.folds if fold.name in models]
        parts = [score_once(ledger, data, fold, partial(measured.predict, models[fold.name])) for fold in folds]
    scores = score(parts, data.positive) if parts else None
    scores_match = log.scores in (scores, scores and without_small_counts(scores, data, folds))
    same = {name: name in models and models[name].fingerprint == fingerprint for name, fingerprint in frozen.items()}
    return Replay(
        reproduced=all(same.values()) and scores_match,
        models=same,
        scores_match=scores_match,
        balanced_accuracy=scores.overall["balanced_accuracy"].value if scores else None,
        recorded_balanced_accuracy=log.scores.overall["balanced_accuracy"].value if log.scores else None,
        ungrounded=log.identity["ungrounded"],
    )


def _cohort_settings(log: RunLog, given: Path | str | None) -> CohortSettings:
    if given is None:
        if (recorded := recorded_cohort(log.folder)) is None:
            raise InputError(f"{log.folder} has no private/ folder to say where its cohort is. Name the cohort too.")
        return recorded
    if Path(given).suffix.lower() == ".toml":
        return load_study(given).cohort
    return CohortSettings(path=Path(given), **log.circumstances["columns"])
