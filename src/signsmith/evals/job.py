"""One call of the benchmark: fit and freeze every unit that is due, open each test fold once, and report."""

import functools
import io
import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from signsmith.boundary.ledger import Ledger
from signsmith.boundary.signature import anchor_path, read_signed_head, sign_head
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.splits import Fold, plan_folds
from signsmith.cohort.summary import summarise
from signsmith.errors import InputError, WaitingForReply
from signsmith.evals.arm_selection import Lineup
from signsmith.evals.arms import Arm, Fitted, Unavailable, Unit
from signsmith.evals.plan import Plan
from signsmith.evals.report import BenchmarkResult, write_report
from signsmith.evals.results import Results, predictions_path
from signsmith.evals.sign_searches import ArmSearches
from signsmith.jobs.lifecycle import Job
from signsmith.progress import Progress, silent
from signsmith.runs.folder import PRIVATE, open_run, require_free, run_id
from signsmith.runs.recording import split_identity
from signsmith.runs.seal import open_test_data
from signsmith.storage import sha256, write_atomically
from signsmith.study.settings import Study

FORMAT_VERSION = 1


@dataclass(frozen=True)
class _Frozen:
    """A unit that waits for its test fold."""

    arm: str
    key: str
    unit: Unit
    fitted: Fitted
    shifts: list[str]


Opening = tuple[str, list[_Frozen]]  # its name, and the units that one fold's test data will score


def benchmark(study: Study, out: Path | str, plan: Plan | None = None, progress: Progress = silent) -> BenchmarkResult:
    """Add to a benchmark's folder the arms that it lacks, and report on all that it then holds.

    Parameters
    ----------
    study : Study
        From `load_study`.
    out : path
        The benchmark's folder.
    plan : Plan, optional
        The arms, seeds, fractions and shifts. By default all.
    progress : callable, optional
        Given each line of progress.

    Returns
    -------
    BenchmarkResult
        The scores of the `arms`, those `not_run`, and the path of the `report`.

    Examples
    --------
    >>> from signsmith.evals import Plan, benchmark
    >>> plan = Plan(arms=["handcrafted"], seeds=1, fractions=[1], shifts=False, validation_only=True)
    >>> [arm.name for arm in benchmark(signsmith.load_study("moles/study.toml"), "bench", plan).arms]
    ['handcrafted']
    """
    return BenchmarkJob(study, Path(out).absolute(), plan or Plan(), progress).run()


class BenchmarkJob(Job[Opening, BenchmarkResult]):
    def __init__(self, study: Study, out: Path, plan: Plan, progress: Progress) -> None:
        self._study, self._out, self._plan, self._progress = study, out, plan, progress
        require_free(out)
        self._cohort = load_cohort(study.cohort, progress)
        self._folds = plan_folds(self._cohort, study.seed)
        self._openings: list[Opening] = []

    def open(self, resources: ExitStack) -> bool:
        study, cohort, folds = self._study, self._cohort, self._folds.folds
        searches = functools.cache(
            lambda: ArmSearches(study, self._lineup.basis, cohort, folds, self._ledger, resources, self._progress)
        )
        self._lineup: Lineup = Lineup(study, self._plan, cohort, self._out / PRIVATE, searches)
        self._ledger: Ledger = resources.enter_context(open_run(self._out, _identity(study, cohort, folds), {}))
        _require_as_signed(ledger := self._ledger)
        ledger.append("cohort", summarise(cohort, self._folds).model_dump(), key="cohort")
        self._call = len(list(ledger.of_kind("benchmark_called"))) + 1
        names = [arm.description.name for arm in self._lineup.arms]
        ledger.append("benchmark_called", {"arms": names, "offline": study.network.offline}, key=str(self._call))
        return True

    def search(self) -> Generator[Opening, None, None]:
        fitted = _fit_all(self._lineup, self._folds.folds, self._ledger, self._progress)
        for fold in self._folds.folds:
            if units := [each for each in fitted if each.unit.fold is fold]:
                yield f"call-{self._call}-{fold.name}", units

    def freeze(self, found: Opening) -> None:
        name, units = found
        self._ledger.append("frozen", {"units": [each.key for each in units]}, key=name)
        self._openings.append(found)

    def test(self) -> None:
        for name, units in () if self._plan.validation_only else self._openings:
            fold, arms = units[0].unit.fold, list(dict.fromkeys(each.arm for each in units))
            self._progress(f"Everything is frozen; scoring {len(units)} models on {fold.name}")
            open_test_data(self._ledger, self._cohort, name, fold.test, arms=arms)
            made = {
                f"{each.key}.{shift}": each.fitted.predict(fold.test, shift) for each in units for shift in each.shifts
            }
            arrays: dict[str, Any] = {f"{item}.{part}": array for item in made for part, array in made[item].items()}
            np.savez_compressed(content := io.BytesIO(), **arrays)
            write_atomically(predictions_path(self._out, name), content.getvalue())
            self._ledger.append("test_scored", {"scored": list(made), "sha256": sha256(content.getvalue())}, key=name)

    def report(self) -> BenchmarkResult:
        ledger, out, plan = self._ledger, self._out, self._plan
        self._progress("Working out the statistics")
        result, files = write_report(Results(ledger, self._cohort, self._folds, self._lineup.basis, plan), out)
        recorded = {name for entry in ledger.of_kind("reported") for name in entry.files}
        removed = sorted(name for name in recorded if not (out / name).exists())
        ledger.append("reported", {"resamples": plan.resamples, "removed": removed}, files=files)
        ledger.append("run_finished", {}, key="run")
        sign_head(ledger, run_id(ledger))
        return result


def _identity(study: Study, cohort: Cohort, folds: Sequence[Fold]) -> dict[str, Any]:
    """What all the arms in a folder share. The toolkit and the author are not part of it."""
    return {
        "benchmark": FORMAT_VERSION,
        "task": study.task,
        "seed": study.seed,
        "classes": cohort.classes,
        "cohort": cohort.fingerprint(),
        "split": split_identity(cohort, folds),
        "author": "the author of each arm",
        "ungrounded": study.ungrounded,
    }


def _require_as_signed(ledger: Ledger) -> None:
    """Each call signs the ledger anew, which must not cover for openings that were cut out of it."""
    if (path := anchor_path(run_id(ledger))).exists() and not read_signed_head(path).is_head_of(ledger.entries):
        raise InputError(f"The ledger in {ledger.folder} is not the one that was signed. Choose another --out.")


def _fit_all(lineup: Lineup, folds: Sequence[Fold], ledger: Ledger, progress: Progress) -> list[_Frozen]:
    scored = {item for entry in ledger.of_kind("test_scored") for item in entry.data["scored"]}
    frozen, waiting = [], []
    for arm in lineup.arms:
        name = arm.description.name
        ledger.append("arm", arm.description.model_dump())
        try:
            for unit in lineup.units(arm, folds):
                key = unit.key(arm.description)
                due = [shift for shift in lineup.shifts(arm, unit) if f"{key}.{shift}" not in scored]
                if due or not ledger.find("fitted", key):
                    if unit.fold is folds[0]:
                        progress(f"{name}: seed {unit.seed}, {unit.fraction:.0%} of the development data")
                    try:
                        frozen.append(_Frozen(name, key, unit, _fit(arm, unit, ledger), due))
                    except WaitingForReply as request:  # every search's requests are put out together
                        waiting += str(request).splitlines()
        except Unavailable as cause:
            progress(f"{name} is not run. {cause}")
            ledger.append("not_run", {"arm": arm.description.digest, "cause": str(cause)})
    if waiting:
        raise WaitingForReply("\n".join(dict.fromkeys(waiting)))
    return frozen


def _fit(arm: Arm, unit: Unit, ledger: Ledger) -> Fitted:
    key, started = unit.key(arm.description), time.monotonic()
    earlier = ledger.find("fitted", key)
    fitted = arm.fit(unit, earlier.data["choice"] if earlier else None)
    record = {
        "arm": arm.description.digest,
        "fraction": unit.fraction,
        "seed": unit.seed,
        "fold": unit.fold.name,
        "validation": fitted.validation,
        "choice": fitted.choice,
        "seconds": round(time.monotonic() - started, 2),
    }
    ledger.append("fitted", record, key=key)
    return fitted
