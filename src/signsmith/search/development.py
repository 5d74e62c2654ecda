"""One search's development data. Nothing here can reach a row outside it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import get_args

import numpy as np

from signsmith.boundary.feedback import ERROR_TYPES, MAX_LINE, SMALLEST_CLASS, Change, FailedSign, UnusableSign, rounded
from signsmith.classifiers.learner import Learner
from signsmith.classifiers.recipe import Recipe
from signsmith.classifiers.training import Table, Validation, fit_final, import_libraries, typical_and_spread, validate
from signsmith.cohort.splits import inner_folds
from signsmith.metrics.sign_statistics import describe, rank_agreement
from signsmith.models.diagnostics import SignDiagnostics
from signsmith.programs.directions import direction
from signsmith.programs.sign import Sign
from signsmith.sandbox.worker import ProgramFault
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.measurements import REPEAT

PROBE_IMAGES = 16  # measured again, as they are and after each change
TOLERATED_FAILURES = 0.02  # of images; the sign's median stands in for those


class Development:
    def __init__(self, measured: MeasuredCohort, rows: np.ndarray, recipe: Recipe, seed: int) -> None:
        import_libraries()
        self.measured, self.recipe, self.seed, cohort = measured, recipe, seed, measured.cohort
        self.rows = np.array(sorted(rows, key=lambda row: (cohort.digests[row], cohort.labels[row])))
        self.labels, self.sites, self.classes = cohort.labels[self.rows], cohort.sites[self.rows], cohort.classes
        position = np.zeros(len(cohort), int)
        position[self.rows] = np.arange(len(self.rows))
        folds = inner_folds(cohort, self.rows, seed, holdout=not recipe.folds)
        self.splits = [(position[fit], position[held]) for fit, held in folds]
        self.class_patients = cohort.patients_by_class(self.rows)
        self.rehearsals = measured.rehearsals_like(list(self.rows))
        self._validations: dict[tuple[tuple[str, str, str], ...], Validation] = {}

    def measure_together(self, programs: Sequence[Sequence[Sign]]) -> None:
        """Prepare each image once for all these programs. One that gives out, or that another disturbs, is left out."""
        measurements, probes = self.measured.measurements, self.rows[:PROBE_IMAGES]
        alone = []
        for signs in (each for each in programs if measurements.missing(each, self.rows)):
            with suppress(ProgramFault):
                self.rehearsals.of(signs)
                alone.append((signs, measurements.read(signs, probes, REPEAT).values))
        if len(alone) < 2:
            return
        with suppress(ProgramFault):
            together = self.probed([sign for signs, _ in alone for sign in signs])
            parts = np.hsplit(together, np.cumsum([len(signs) for signs, _ in alone])[:-1])
            if calm := [
                sign for (signs, own), part in zip(alone, parts, strict=True) if agree(own, part) for sign in signs
            ]:
                for change in get_args(Change):  # first, so that no search queues for these behind another's cohort
                    measurements.read(calm, probes, change)
                measurements.read(calm, self.rows)

    def probed(self, signs: Sequence[Sign]) -> np.ndarray:
        """The first images' values when just these signs share a process. Raises ProgramFault."""
        measured = self.measured
        return measured.sandbox.measure(
            signs, list(self.rows[:PROBE_IMAGES]), measured.cohort.pixels.__getitem__
        ).values

    def defects(self, signs: Sequence[Sign]) -> list[FailedSign | UnusableSign | None]:
        """Measure the signs, and say why each cannot be used, if so. Raises ProgramFault."""
        readings = self.measured.measurements.read(signs, self.rows)
        again = self.measured.measurements.read(signs, self.rows[:PROBE_IMAGES], REPEAT).values
        defects: list[FailedSign | UnusableSign | None] = []
        for column, (values, errors) in enumerate(zip(readings.values.T, readings.errors.T, strict=True)):
            if (share := np.count_nonzero(errors) / len(errors)) > TOLERATED_FAILURES:
                commonest = np.bincount(errors)[1:].argmax()
                line = int(np.bincount(readings.lines[errors == commonest + 1, column]).argmax())
                percent = max(5, rounded(100 * share))
                defects.append(
                    FailedSign(error=ERROR_TYPES[commonest], line=min(line, MAX_LINE), percent_of_images=percent)
                )
            elif not agree(values[:PROBE_IMAGES], again[:, column]):
                defects.append(UnusableSign(state="not_repeatable"))
            else:
                defects.append(UnusableSign(state="constant") if np.nanmin(values) == np.nanmax(values) else None)
        return defects

    def table(self, signs: Sequence[Sign]) -> Table:
        directions = np.array([direction(sign, self.classes) for sign in signs])
        return Table(
            self.measured.measurements.read(signs, self.rows).values, self.labels, self.sites, directions, self.splits
        )

    def alike(self, signs: Sequence[Sign], least: float) -> np.ndarray:
        """For each two signs, whether the size of Spearman's correlation between them reaches `least`."""
        return rank_agreement(_filled(self.measured.measurements.read(signs, self.rows).values)) >= least

    def validation(self, signs: Sequence[Sign]) -> Validation:
        """A program that was only reworded is not fitted again."""
        key = tuple((sign.digest, sign.higher_in, sign.lower_in) for sign in signs)
        if key not in self._validations:
            self._validations[key] = validate(self.table(signs), self.recipe, self.seed)
        return self._validations[key]

    def learner(self, signs: Sequence[Sign]) -> Learner:
        """Fitted on all of this data."""
        return fit_final(self.table(signs), self.validation(signs), self.recipe, self.seed)

    def diagnostics(self, signs: Sequence[Sign]) -> list[SignDiagnostics]:
        """For signs with no defect. Raises ProgramFault."""
        x = self.measured.measurements.read(signs, self.rows).values
        statistics = describe(_filled(x), self.labels, self.sites, len(self.classes))
        spread = typical_and_spread(x)[1]
        drift = {}
        for change in get_args(Change):
            changed = self.measured.measurements.read(signs, self.rows[:PROBE_IMAGES], change).values
            drift[change] = np.median(np.nan_to_num(np.abs(changed - x[:PROBE_IMAGES]) / spread, nan=9).clip(0, 9), 0)
        patients = self.class_patients
        tellable = np.minimum(patients, patients.sum() - patients) >= SMALLEST_CLASS
        return [
            SignDiagnostics(
                rehearsed=rehearsed,
                class_auroc=tuple(map(_two_places, np.where(tellable, statistics.class_auroc[column], np.nan))),
                site_auroc=_two_places(statistics.site_auroc[column]),
                site_flags=tuple(
                    flag for flag in ("predicts_site", "differs_by_site") if getattr(statistics, flag)[column]
                ),
                drift={change: round(float(sizes[column]), 2) for change, sizes in drift.items()},
                unmeasured=int(np.isnan(x[:, column]).sum()),
            )
            for column, rehearsed in enumerate(self.rehearsals.of(signs))
        ]


def agree(first: np.ndarray, second: np.ndarray) -> bool:
    """The last digit may differ: NumPy sums in an order that depends on where an array lies in memory."""
    return np.allclose(first, second, rtol=3e-4, atol=1e-6, equal_nan=True)


def _filled(x: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(x), typical_and_spread(x)[0], x) if np.isnan(x).any() else x


def _two_places(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 2)
