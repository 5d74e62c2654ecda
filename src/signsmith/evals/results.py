"""What a benchmark's folder holds: a view of its ledger and its private predictions."""

import functools
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from signsmith.boundary.ledger import Entry, Ledger
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.splits import FoldPlan
from signsmith.errors import InputError
from signsmith.evals.arms import Description, Group, Unit
from signsmith.evals.plan import Plan
from signsmith.evals.shifts import PLAIN
from signsmith.metrics.paired import PairedScorer
from signsmith.metrics.scores import mean_of_known
from signsmith.runs.folder import PRIVATE
from signsmith.storage import sha256


def predictions_path(folder: Path, opening: str) -> Path:
    return folder / PRIVATE / "predictions" / f"{opening}.npz"


class Results:
    """A seed counts only when it covers every fold. In a validation-only call no held-out result is read."""

    def __init__(self, ledger: Ledger, cohort: Cohort, folds: FoldPlan, basis: str, plan: Plan) -> None:
        self.ledger, self.cohort, self.folds, self.plan, self.fold_kind = ledger, cohort, folds.folds, plan, folds.kind
        self._fitted: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for entry in ledger.of_kind("fitted"):
            self._fitted[entry.data["arm"]].append(entry.data)
        causes = {entry.data["arm"]: entry.data["cause"] for entry in ledger.of_kind("not_run")}
        asked = {entry.data["name"]: Description.from_ledger(entry.data) for entry in ledger.of_kind("arm")}
        self.arms: dict[str, Description] = {}
        self.not_run: dict[str, str] = {}
        for name, arm in asked.items():
            if arm.basis not in ("", basis):
                self.not_run[name] = "Out of date: the signs' code, literature or settings have changed. Run it again."
            elif self.fitted_seeds(arm):
                self.arms[name] = arm
            else:
                self.not_run[name] = causes.get(arm.digest, "It was interrupted. Run it again.")
        openings = [] if plan.validation_only else list(ledger.of_kind("test_scored"))
        self._scored = {item for entry in openings for item in entry.data["scored"]}
        self._arrays = {key: array for entry in openings for key, array in _read_predictions(ledger, entry).items()}
        self._draws: dict[tuple[str, int, bool], dict[str, np.ndarray]] = {}

    @functools.cached_property
    def scorer(self) -> PairedScorer:
        labels, groups = ([each[fold.test] for fold in self.folds] for each in (self.cohort.labels, self.cohort.groups))
        return PairedScorer(labels, groups, len(self.cohort.classes), self.plan.resamples)

    def of(self, *groups: Group) -> list[Description]:
        return [arm for group in groups for arm in self.arms.values() if arm.group == group]

    def scored(self, *groups: Group) -> list[Description]:
        """Those with held-out probabilities."""
        return [arm for arm in self.of(*groups) if self.seeds(arm) and not arm.permutations]

    def permutation_tests(self) -> list[Description]:
        return [arm for arm in self.of("controls") if arm.permutations and self.seeds(arm)]

    def units(self, arm: Description, fraction: float = 1) -> list[dict[str, Any]]:
        seeds = self.fitted_seeds(arm, fraction)
        return [unit for unit in self._fitted[arm.digest] if unit["fraction"] == fraction and unit["seed"] in seeds]

    def fractions(self, arms: Iterable[Description]) -> list[float]:
        return sorted({unit["fraction"] for arm in arms for unit in self._fitted[arm.digest]})

    def fitted_seeds(self, arm: Description, fraction: float = 1) -> list[int]:
        seeds = [unit["seed"] for unit in self._fitted[arm.digest] if unit["fraction"] == fraction]
        return sorted(seed for seed in set(seeds) if seeds.count(seed) == len(self.folds))

    def seeds(self, arm: Description, fraction: float = 1, shift: str = PLAIN) -> list[int]:
        """Those that were scored on held-out data."""
        fitted = self.fitted_seeds(arm, fraction)
        return [seed for seed in fitted if self._scored.issuperset(self._items(arm, seed, fraction, shift))]

    def validation(self, arm: Description, fraction: float = 1, seeds: Sequence[int] = ()) -> float | None:
        units = [unit for unit in self.units(arm, fraction) if not seeds or unit["seed"] in seeds]
        values = [unit["validation"] for unit in units if unit["validation"] is not None]
        return float(np.mean(values)) if values else None

    def arrays(
        self, arm: Description, name: str = "calls", fraction: float = 1, shift: str = PLAIN, seeds: Sequence[int] = ()
    ) -> list[np.ndarray]:
        """For each fold, shaped (seeds, ...)."""
        by_seed = [self._items(arm, seed, fraction, shift) for seed in seeds or self.seeds(arm, fraction, shift)]
        return [np.stack([self._arrays[f"{item}.{name}"] for item in fold]) for fold in zip(*by_seed, strict=True)]

    def accuracy(self, arm: Description, name: str = "calls", **which: Any) -> np.ndarray:
        """Draws of the balanced accuracy, as a mean over folds and seeds."""
        calls = [each.reshape(-1, each.shape[-1]) for each in self.arrays(arm, name, **which)]
        return self.scorer.balanced_accuracy(calls).mean(0)

    def metrics(self, arm: Description, resampled: bool) -> dict[str, np.ndarray]:
        """Each shaped (seeds, folds, draws)."""

        def draws(part: int, probabilities: np.ndarray, calls: np.ndarray) -> dict[str, np.ndarray]:
            key = sha256(probabilities.tobytes() + calls.tobytes()), part, resampled  # seeds often agree exactly
            if key not in self._draws:
                self._draws[key] = self.scorer.metrics(part, probabilities, calls, self.cohort.positive, resampled)
            return self._draws[key]

        folds = enumerate(zip(self.arrays(arm, "probabilities"), self.arrays(arm), strict=True))
        by_fold = [[draws(part, *seed) for seed in zip(*pair, strict=True)] for part, pair in folds]
        return {
            name: np.array([[seed[name] for seed in fold] for fold in by_fold]).swapaxes(0, 1) for name in by_fold[0][0]
        }

    def site_macro(self, arm: Description, resampled: bool) -> dict[str, np.ndarray]:
        return {name: mean_of_known(draws, 1).mean(0) for name, draws in self.metrics(arm, resampled).items()}

    def _items(self, arm: Description, seed: int, fraction: float = 1, shift: str = PLAIN) -> list[str]:
        """For each fold, the key under which its predictions are recorded."""
        return [f"{Unit(fraction, seed, fold).key(arm)}.{shift}" for fold in self.folds]


def _read_predictions(ledger: Ledger, opening: Entry) -> dict[str, np.ndarray]:
    path = predictions_path(ledger.folder, opening.key)
    if not path.is_file() or sha256(content := path.read_bytes()) != opening.data["sha256"]:
        raise InputError(f"{path} is missing or is not what the ledger recorded. Restore it, or choose another --out.")
    return dict(np.load(io.BytesIO(content)))
