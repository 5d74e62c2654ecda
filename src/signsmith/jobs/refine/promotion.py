"""The test of a challenger against the champion. Each opening is counted and recorded before an image is measured.

A test's result reaches nothing that shapes a challenger, except by changing the champion. So held-back patients may
be used again until a challenger wins on them, and from then on never.
"""

from dataclasses import dataclass

import numpy as np

from signsmith.cohort.words import first_few
from signsmith.jobs.refine.challenger import ChallengerFitter
from signsmith.jobs.refine.journal import Contender, Journal
from signsmith.jobs.refine.patient_split import FILE_NAME, PatientSplit
from signsmith.metrics.promotion import FEWEST_OF_A_CLASS, Pairs, next_level, paired_test
from signsmith.runs import registry
from signsmith.runs.folder import PRIVATE
from signsmith.study.refine import RefineSettings

# Another test is worth its share of the error only when it could come out differently.
NEW_PATIENTS = 0.1
BETTER_VALIDATION = 0.01


@dataclass
class PromotionTest:
    journal: Journal
    night: int
    settings: RefineSettings
    fitter: ChallengerFitter
    split: PatientSplit

    def hold(self, champion: Contender, challenger: Contender) -> str:
        """Test, if that is due, and record the result. Otherwise say why not."""
        cohort, name = self.fitter.measured.cohort, f"{self.journal.id} night {self.night}"
        rows = self._pool(name)
        terms = {"champion": champion.path, "challenger": challenger.path, "fingerprint": cohort.fingerprint(rows)}
        if not (opened := self.journal.last("comparison_opened", self.night)):
            if obstacle := self._obstacle(rows, challenger):
                return obstacle
            self.split.note_test(cohort, rows, self.night)
            self.split.write(self.journal.folder / PRIVATE / FILE_NAME)
            opened = terms | {
                "night": self.night,
                "images": len(rows),
                "patients": len(set(cohort.groups[rows])),
                "level": next_level([each["level"] for each in self.journal.reign_tests], self.settings.tests),
                "openings": registry.count("opening", name, (cohort.digests[row] for row in rows)),
            }
            self.journal.record("comparison_opened", opened)
        elif not terms.items() <= opened.items():
            return "Tonight's test was interrupted, and its patients or models have changed since."
        right = (self.fitter.calls_rightly(self.journal.load(each), rows) for each in (champion, challenger))
        result = paired_test(
            Pairs(cohort.labels[rows], cohort.groups[rows], cohort.sites[rows], *right), opened["level"]
        )
        sites = [(cohort.site_names or ("all",))[site] for site in result.worse_at]
        outcome = {"night": self.night, "model": challenger.path, "won": result.is_better, "worse_at": sites}
        self.journal.record("comparison", result.model_dump() | outcome)
        return ""

    def _pool(self, name: str) -> np.ndarray:
        cohort = self.fitter.measured.cohort
        testable = self.split.testable(cohort) & (cohort.labels >= 0)
        is_worn = np.array(registry.totals_by_image("opening", cohort.digests, besides=name)) >= self.settings.openings
        fresh = testable & ~np.isin(cohort.groups, cohort.groups[is_worn])
        if 2 * fresh.sum() < testable.sum():
            text = f"Most held-back images have been opened {self.settings.openings} times. Tests need new patients."
            self.journal.alert(self.night, "worn", text, about=self.journal.last("champion")["model"])
        return np.flatnonzero(fresh)

    def _obstacle(self, rows: np.ndarray, challenger: Contender) -> str:
        cohort, earlier = self.fitter.measured.cohort, self.journal.reign_tests
        groups, labels = cohort.groups[rows], cohort.labels[rows]
        if (patients := len(set(groups))) < self.settings.fewest_patients:
            return f"A test needs {self.settings.fewest_patients} held-back patients, and there are {patients}."
        counts = {name: len(set(groups[labels == label])) for label, name in enumerate(cohort.classes)}
        if scarce := [name for name, count in counts.items() if count < FEWEST_OF_A_CLASS]:
            return f"A test needs {FEWEST_OF_A_CLASS} held-back patients of each class, and lacks {first_few(scarce)}."
        if not earlier:
            return ""
        known = len(set(groups[self.split.first_nights(cohort)[rows] <= earlier[-1]["night"]]))
        contenders = self.journal.contenders
        best = max(contenders[each["challenger"]].validation or 0 for each in earlier)
        if known <= (1 - NEW_PATIENTS) * patients or (challenger.validation or 0) >= best + BETTER_VALIDATION:
            return ""
        return "The next test waits for more held-back patients, or for a challenger that validates better."
