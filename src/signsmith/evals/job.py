"""One call of the benchmark: fit and freeze every unit that is due, open each test fold once, and report."""

import io
import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from signsmith.boundary.ledger import FILE_NAME, Ledger, read_entries
from signsmith.boundary.signature import anchor_path, read_signed_head, sign_head
from signsmith.cohort.splits import Fold
from signsmith.cohort.summary import shareable_summary
from signsmith.errors import InputError, WaitingForReply
from signsmith.evals.arm_selection import Lineup
from signsmith.evals.arms import Arm, Fitted, Unavailable, Unit
from signsmith.evals.plan import Plan
from signsmith.evals.report import BenchmarkResult, write_report
from signsmith.evals.results import Results, predictions_path
from signsmith.evals.sign_arms import SignArm
from signsmith.evals.sign_searches import ArmSearches
from signsmith.jobs.lifecycle import Job
from signsmith.jobs.study_cohort import open_cohort
from signsmith.progress import Progress, silent
from signsmith.runs.aliases import write_aliases
from signsmith.runs.folder import PRIVATE, open_run, run_id
from signsmith.runs.recording import split_identity
from signsmith.runs.seal import open_test_data
from signsmith.runs.sharing import require_place
from signsmith.search.cost import Estimate, SearchCalls, estimate_cost, sign_calls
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
    require_place(out)
    return BenchmarkJob(study, out, plan or Plan(), progress).run()


def estimate(study: Study, out: Path | str, plan: Plan) -> list[Estimate]:
    """One for each language model, over the searches that `out` still lacks. Each search has the study's budget."""
    return BenchmarkJob(study, out, plan, silent).calls()


class BenchmarkJob(Job[Opening, BenchmarkResult]):
    def __init__(self, study: Study, out: Path | str, plan: Plan, progress: Progress) -> None:
        self.study, self.out, self.plan, self.progress = study, Path(out).absolute(), plan, progress
        self.cohort, self.split = open_cohort(study, out, progress)
        self.lineup: Lineup = Lineup(study, plan, self.cohort, self.out / PRIVATE, lambda: self._searches)
        self._openings: list[Opening] = []

    def calls(self) -> list[Estimate]:
        lineup, folds, ledger = self.lineup, self.split.folds, self.out / FILE_NAME
        counted = {each.key for each in read_entries(ledger) if each.kind == "searched"} if ledger.exists() else set()
        by_author: dict[str, list[tuple[Study, SearchCalls]]] = {}
        for arm in lineup.arms:
            if isinstance(arm, SignArm) and (study := arm.variant.study).uses_language_model:
                due = {arm.variant.search_name(lineup.basis, unit) for unit in lineup.units(arm, folds)} - counted
                counted |= due
                if due:
                    runs = by_author.setdefault(study.author.name, [])
                    runs += [(study, sign_calls(study, self.cohort.classes))] * len(due)
        return [estimate_cost(own[0][0], [it for _, it in own] * len(folds), len(own)) for own in by_author.values()]

    def open(self, resources: ExitStack) -> bool:
        study, cohort, folds = self.study, self.cohort, self.split.folds
        identity = {  # what all the arms in a folder share. The toolkit and the author are not part of it
            "benchmark": FORMAT_VERSION,
            "task": study.task,
            "seed": study.seed,
            "classes": cohort.classes,
            "cohort": cohort.fingerprint(),
            "split": split_identity(cohort, folds),
            "author": "the author of each arm",
            "ungrounded": study.ungrounded,
        }
        self.ledger = ledger = resources.enter_context(open_run(self.out, identity, {}))
        # Each call signs the ledger anew, which must not cover for openings that were cut out of it.
        if (path := anchor_path(run_id(ledger))).exists() and not read_signed_head(path).is_head_of(ledger.entries):
            raise InputError(f"The ledger in {ledger.folder} is not the one that was signed. Choose another --out.")
        self._searches = ArmSearches(study, self.lineup.basis, cohort, folds, ledger, resources, self.progress)
        write_aliases(self.out, cohort.aliases)
        ledger.append("cohort", shareable_summary(cohort, self.split).model_dump(), key="cohort")
        self._call = len(list(ledger.of_kind("benchmark_called"))) + 1
        names = [arm.description.name for arm in self.lineup.arms]
        ledger.append("benchmark_called", {"arms": names, "offline": study.network.offline}, key=str(self._call))
        return True

    def search(self) -> Generator[Opening, None, None]:
        fitted = _fit_all(self.lineup, self.split.folds, self.ledger, self.progress)
        for fold in self.split.folds:
            if units := [each for each in fitted if each.unit.fold is fold]:
                yield f"call-{self._call}-{fold.name}", units

    def freeze(self, found: Opening) -> None:
        name, units = found
        self.ledger.append("frozen", {"units": [each.key for each in units]}, key=name)
        self._openings.append(found)

    def test(self) -> None:
        for name, units in () if self.plan.validation_only else self._openings:
            fold, arms = units[0].unit.fold, list(dict.fromkeys(each.arm for each in units))
            self.progress(f"Everything is frozen; scoring {len(units)} models on {fold.name}")
            open_test_data(self.ledger, self.cohort, name, fold.test, arms=arms)
            made = {
                f"{each.key}.{shift}": each.fitted.predict(fold.test, shift) for each in units for shift in each.shifts
            }
            arrays: dict[str, Any] = {f"{item}.{part}": array for item in made for part, array in made[item].items()}
            np.savez_compressed(content := io.BytesIO(), **arrays)
            write_atomically(predictions_path(self.out, name), content.getvalue())
            self.ledger.append("test_scored", {"scored": list(made), "sha256": sha256(content.getvalue())}, key=name)

    def report(self) -> BenchmarkResult:
        ledger, out, plan = self.ledger, self.out, self.plan
        self.progress("Working out the statistics")
        result, files = write_report(Results(ledger, self.cohort, self.split, self.lineup.basis, plan), out)
        recorded = {name for entry in ledger.of_kind("reported") for name in entry.files}
        removed = sorted(name for name in recorded if not (out / name).exists())
        ledger.append("reported", {"resamples": plan.resamples, "removed": removed}, files=files)
        ledger.append("run_finished", {}, key="run")
        sign_head(ledger, run_id(ledger))
        return result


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
