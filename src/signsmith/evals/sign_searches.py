"""The benchmark's searches. Each is a run of its own under `searches/`, on the outer folds, and opens no test data."""

import copy
import functools
import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

import signsmith
from signsmith.boundary.ledger import Ledger
from signsmith.boundary.signature import FILE_NAME as SIGNATURE
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.splits import Fold
from signsmith.evals.arms import Unit
from signsmith.evals.shifts import PLAIN, shifted
from signsmith.jobs.fit import fit_signs
from signsmith.metrics.significance import permuted_within
from signsmith.models.inference import Inputs
from signsmith.models.loading import load_signs
from signsmith.models.signs import SignModel
from signsmith.progress import Progress, silent
from signsmith.reports.run_log import RunLog
from signsmith.runs import recording, registry
from signsmith.runs.folder import PRIVATE, model_path
from signsmith.sandbox.pool import Sandbox
from signsmith.search.measured_cohort import CACHE_NAME, MeasuredCohort
from signsmith.storage import canonical_json, sha256
from signsmith.study.settings import Study

# The code that decides which signs a model has and what it makes of them.
_SEARCH = ("development", "invariance", "measurements", "rehearsal", "selection", "sign_builder", "signs", "tools")
DECIDING_CODE = (
    "programs/**/*.py",
    *(f"search/{name}.py" for name in _SEARCH),
    "agents/catalogue_author.py",
    "classifiers/[!_]*.py",
    "metrics/sign_statistics.py",
)


@functools.cache
def _code_digests(patterns: tuple[str, ...]) -> list[str]:
    """Read once, as the code itself is."""
    package = Path(signsmith.__file__).parent
    return sorted(sha256(path.read_bytes()) for pattern in patterns for path in package.glob(pattern))


def basis_of(study: Study, classes: tuple[str, ...]) -> str:
    """A digest of what every sign arm depends on, whoever its author is."""
    literature, files = study.evidence.literature, [study.program] if study.program else []
    files += literature.rglob("*") if literature and not study.ungrounded else ()
    contents = _code_digests(DECIDING_CODE) + sorted(sha256(path.read_bytes()) for path in files if path.is_file())
    settings = study.model_dump(mode="json", include={"recipe", "without", "feedback", "evidence"})
    settings["evidence"].pop("literature")
    rejected = sorted(registry.rejected(study.task, classes))
    return sha256(canonical_json([contents, settings, study.budget.rounds, study.budget.programs, rejected]))[:16]


@dataclass(frozen=True)
class Variant:
    """How a sign arm searches."""

    study: Study
    permuted: bool = False  # whether the development labels are shuffled first

    @functools.cached_property
    def settings(self) -> dict[str, object]:
        """Equal for searches that cannot differ, so that they run once."""
        study, method = self.study, self.study.method
        # Only a language model is offered the toolkit. The catalogue's programs hold the same signs whatever it is
        # told, so feedback cannot change what is pooled.
        unheard = not study.uses_language_model and method.pool
        return {
            "author": Path(study.author.target).name if study.author.kind == "exchange" else study.author_label,
            "method": method.model_dump(exclude=set() if study.uses_language_model else {"toolkit"}),
            "feedback": "full" if unheard or study.budget.rounds == 1 else study.feedback,
            "rounds": study.budget.rounds,
            "ungrounded": study.ungrounded,
            "permuted": self.permuted,
        }

    def search_name(self, basis: str, unit: Unit) -> str:
        return f"{sha256(canonical_json([basis, self.settings]))[:12]}-{100 * unit.fraction:g}pc-seed{unit.seed}"


@dataclass
class ArmSearches:
    """The sandbox starts when it is first needed, and ends with `resources`."""

    study: Study
    basis: str
    cohort: Cohort
    folds: list[Fold]
    ledger: Ledger
    resources: ExitStack
    progress: Progress
    _shifted: dict[str, MeasuredCohort] = field(default_factory=dict)

    @functools.cached_property
    def _measured(self) -> MeasuredCohort:
        sandbox = self.resources.enter_context(Sandbox(self.study.sandbox))
        return MeasuredCohort(self.cohort, sandbox, self.ledger.folder / PRIVATE / CACHE_NAME)

    def model(self, variant: Variant, unit: Unit) -> SignModel | None:
        """The first call for a fraction and a seed searches all the folds. None where no sign was usable."""
        folder = self.ledger.folder / "searches" / variant.search_name(self.basis, unit)
        if not self.ledger.find("searched", folder.name):
            self._search(variant, unit, folder)
        return load_signs(path) if (path := model_path(folder, unit.fold.name)).exists() else None

    def inputs(self, rows: np.ndarray, shift: str) -> Inputs:
        if shift != PLAIN and shift not in self._shifted:
            cache = self.ledger.folder / PRIVATE / f"measurements-{shift}.sqlite"  # shifted images keep their digests
            self._shifted[shift] = MeasuredCohort(shifted(self.cohort, shift), self._measured.sandbox, cache)
        return self._shifted.get(shift, self._measured).inputs(rows)

    def values(self, model: SignModel, rows: np.ndarray, shift: str) -> np.ndarray:
        return model.measure(self.inputs(rows, shift))

    def _search(self, variant: Variant, unit: Unit, folder: Path) -> None:
        study, measured, started = variant.study.changed({"seed": unit.seed}), self._measured, time.monotonic()
        if study.author.kind == "exchange":  # steps have the same names in every search
            study = study.changed({"author.name": f"exchange:{Path(study.author.target) / folder.name}"})
        if variant.permuted:
            measured = copy.copy(measured)
            measured.cohort = replace(self.cohort, labels=self._permuted_labels(unit.seed))
        rows = {fold.name: replace(unit, fold=fold).rows(self.cohort) for fold in self.folds}
        identity = recording.identity(study, measured.cohort, self.folds) | {"fraction": unit.fraction}
        progress = self.progress if study.uses_language_model else silent
        ledger = fit_signs(study, measured, rows, folder, identity, progress)
        log = RunLog(folder)
        record = {
            "folder": folder.relative_to(self.ledger.folder).as_posix(),
            "seconds": round(time.monotonic() - started, 1),
            "usage": log.usage().model_dump(),
            "rounds": [each.model_dump() for each in log.rounds()],
        }
        self.ledger.append("searched", record, key=folder.name, files=[ledger.path, folder / SIGNATURE])

    def _permuted_labels(self, seed: int) -> np.ndarray:
        """Within each site and test fold, so that no fold's test labels move into its development data."""
        strata = self.cohort.sites * (len(self.folds) + 1)
        for number, fold in enumerate(self.folds, 1):
            strata[fold.test] += number
        return permuted_within(self.cohort.labels, strata, np.random.default_rng(seed))
