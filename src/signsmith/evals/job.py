"""One call of the benchmark: fit and freeze every unit that is due, open each test fold once, and report."""

import functools
import io
import time
from collections.abc import Sequence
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
from signsmith.evals.arms import Arm, Fitted, Unavailable, Unit
from signsmith.evals.lineup import Lineup
from signsmith.evals.plan import Plan
from signsmith.evals.report import BenchmarkResult, write_report
from signsmith.evals.results import Results, predictions_path
from signsmith.evals.sign_searches import SignSearches
from signsmith.progress import Progress, silent
from signsmith.runs.folder import PRIVATE, open_run, run_id
from signsmith.runs.seal import count_opening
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


def benchmark(study: Study, out: Path | str, plan: Plan | None = None, progress: Progress = silent) -> BenchmarkResult:
    """Add to the folder `out` whatever `plan` asks for and it lacks, and report on all that it then holds."""
    out, plan, cohort = Path(out).absolute(), plan or Plan(), load_cohort(study.cohort, progress)
    fold_plan = plan_folds(cohort, study.seed)
    folds = fold_plan.folds
    with ExitStack() as resources:
        searches = functools.cache(
            lambda: SignSearches(study, lineup.basis, cohort, folds, ledger, resources, progress)
        )
        lineup: Lineup = Lineup(study, plan, cohort, out / PRIVATE, searches)
        ledger: Ledger = resources.enter_context(open_run(out, _identity(study, cohort, folds), {}))
        _require_as_signed(ledger)
        ledger.append("cohort", summarise(cohort, fold_plan).model_dump(), key="cohort")
        call = sum(1 for _ in ledger.of_kind("benchmark_called")) + 1
        names = [arm.description.name for arm in lineup.arms]
        ledger.append("benchmark_called", {"arms": names, "offline": study.network.offline}, key=str(call))
        frozen = _fit_all(lineup, folds, ledger, progress)
        by_opening = {f"call-{call}-{fold.name}": [each for each in frozen if each.unit.fold is fold] for fold in folds}
        by_opening = {name: units for name, units in by_opening.items() if units}
        for name, units in by_opening.items():
            ledger.append("frozen", {"units": [each.key for each in units]}, key=name)
        for name, units in by_opening.items() if not plan.validation_only else ():
            progress(f"Everything is frozen; scoring {len(units)} models on {units[0].unit.fold.name}")
            _score(ledger, cohort, name, units)
        progress("Working out the statistics")
        result, files = write_report(Results(ledger, cohort, fold_plan, lineup.basis, plan), out)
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
        "split": [[cohort.fingerprint(fold.development), cohort.fingerprint(fold.test)] for fold in folds],
        "author": "the author of each arm",
        "ungrounded": study.ungrounded,
    }


def _require_as_signed(ledger: Ledger) -> None:
    """Each call signs the ledger anew, which must not cover for openings that were cut out of it."""
    if (path := anchor_path(run_id(ledger))).exists():
        anchor = read_signed_head(path)
        if len(ledger.entries) < anchor.entries or ledger.entries[anchor.entries - 1].hash != anchor.head:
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


def _score(ledger: Ledger, cohort: Cohort, opening: str, units: Sequence[_Frozen]) -> None:
    """One opening of one fold. It is counted and recorded before an image is read."""
    test = units[0].unit.fold.test
    record = {"fold": opening, "images": len(test), "fingerprint": cohort.fingerprint(test)}
    arms = list(dict.fromkeys(each.arm for each in units))
    ledger.append("test_opened", record | {"arms": arms, "openings": count_opening(cohort, test)})
    predictions = {f"{each.key}.{shift}": each.fitted.predict(test, shift) for each in units for shift in each.shifts}
    arrays: dict[str, Any] = {
        f"{item}.{name}": array for item, made in predictions.items() for name, array in made.items()
    }
    np.savez_compressed(content := io.BytesIO(), **arrays)
    write_atomically(predictions_path(ledger.folder, opening), content.getvalue())
    ledger.append("test_scored", {"scored": list(predictions), "sha256": sha256(content.getvalue())}, key=opening)
