"""The test of a challenger against the champion. Each opening is counted and recorded before an image is measured.

A test's result reaches nothing that shapes a challenger, except by changing the champion. So held-back patients may
be used again until a challenger wins on them, and from then on never.
"""

import numpy as np

from signsmith.cohort.words import first_few, spelling_key
from signsmith.jobs.refine.night import Night
from signsmith.jobs.refine.patient_split import FILE_NAME, PatientSplit
from signsmith.metrics.no_result import no_result_notes
from signsmith.metrics.promotion_rule import FEWEST_OF_A_CLASS, Pairs, next_level, paired_test
from signsmith.models.interface import FrozenModel
from signsmith.runs import registry
from signsmith.runs.folder import PRIVATE
from signsmith.runs.refinement import Contender
from signsmith.runs.seal import count_opening
from signsmith.search.stacks import StackSearches

# Another test is worth its share of the error only when it could come out differently.
NEW_PATIENTS = 0.1
BETTER_VALIDATION = 0.01


class PromotionTest:
    def __init__(self, night: Night, stacks: StackSearches, split: PatientSplit) -> None:
        self.journal, self.night, self.settings = night.journal, night.number, night.study.refine
        self._alert, self._notes, self._inputs = night.alert, night.notes, stacks.inputs
        self.cohort, self.split = stacks.measured.cohort, split

    def challenge(self, challenger: Contender) -> None:
        """Promote it if there is no champion or if it wins, unless a person must first approve."""
        journal, night, champion = self.journal, self.night, self.journal.champion
        if champion is None:
            return journal.promote(challenger, "first", night=night)
        settled = {each["model"] for kind in ("champion", "waiting") for each in journal.all(kind)}
        if journal.waiting or challenger.path in settled or challenger.fingerprint == champion.fingerprint:
            return None
        if not journal.last("comparison", night) and (obstacle := self._compare(champion, challenger)):
            return self._notes.append(obstacle)
        if not ((result := journal.last("comparison", night))["won"] and result["model"] == challenger.path):
            return None
        known = set(map(spelling_key, journal.load(challenger).manifest.classes))
        if lost := [name for name in journal.load(champion).manifest.classes if spelling_key(name) not in known]:
            self._alert("cohort", f"The challenger that won does not know {first_few(lost)}.")
        if lost or self.settings.approval:
            return journal.record("waiting", {"night": night, "model": challenger.path})
        return journal.promote(challenger, "won", night=night)

    def _compare(self, champion: Contender, challenger: Contender) -> str:
        """Test, if that is due, and record the result. Otherwise say why not."""
        cohort, name = self.cohort, f"{self.journal.id} night {self.night}"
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
                "openings": count_opening(cohort, rows, name),
            }
            self.journal.record("comparison_opened", opened)
        elif not terms.items() <= opened.items():
            return "Tonight's test was interrupted, and its patients or models have changed since."
        rivals = {"champion": champion, "challenger": challenger}
        right = (self._calls_rightly(self.journal.load(each), rows, role) for role, each in rivals.items())
        result = paired_test(
            Pairs(cohort.labels[rows], cohort.groups[rows], cohort.sites[rows], *right), opened["level"]
        )
        sites = [(cohort.site_names or ("all",))[site] for site in result.worse_at]
        outcome = {"night": self.night, "model": challenger.path, "won": result.is_better, "worse_at": sites}
        self.journal.record("comparison", result.model_dump() | outcome)
        return ""

    def _calls_rightly(self, model: FrozenModel, rows: np.ndarray, role: str) -> np.ndarray:
        """Classes are matched by name, since a model need not know those of tonight's cohort."""
        known, true = (np.array(list(map(spelling_key, each.classes))) for each in (model.manifest, self.cohort))
        outputs = model.infer(self._inputs(rows))
        right = known[outputs.calls] == true[self.cohort.labels[rows]]
        right[list(outputs.problems)] = False
        self._notes.extend(no_result_notes(outputs.problems.values(), role))
        return right

    def _pool(self, name: str) -> np.ndarray:
        cohort = self.cohort
        testable = self.split.testable(cohort) & (cohort.labels >= 0)
        is_worn = np.array(registry.totals_by_image("opening", cohort.digests, besides=name)) >= self.settings.openings
        fresh = testable & ~np.isin(cohort.groups, cohort.groups[is_worn])
        if 2 * fresh.sum() < testable.sum():
            text = f"Most held-back images have been opened {self.settings.openings} times. Tests need new patients."
            self._alert("worn", text, about=self.journal.last("champion")["model"])
        return np.flatnonzero(fresh)

    def _obstacle(self, rows: np.ndarray, challenger: Contender) -> str:
        cohort, earlier = self.cohort, self.journal.reign_tests
        groups = cohort.groups[rows]
        if (patients := len(set(groups))) < self.settings.fewest_patients:
            return f"A test needs {self.settings.fewest_patients} held-back patients, and there are {patients}."
        counts = zip(cohort.classes, cohort.patients_by_class(rows), strict=True)
        if scarce := [name for name, count in counts if count < FEWEST_OF_A_CLASS]:
            return f"A test needs {FEWEST_OF_A_CLASS} held-back patients of each class, and lacks {first_few(scarce)}."
        if not earlier:
            return ""
        known = len(set(groups[self.split.first_nights(cohort)[rows] <= earlier[-1]["night"]]))
        contenders = self.journal.contenders
        best = max(contenders[each["challenger"]].validation or 0 for each in earlier)
        if known <= (1 - NEW_PATIENTS) * patients or (challenger.validation or 0) >= best + BETTER_VALIDATION:
            return ""
        return "The next test waits for more held-back patients, or for a challenger that validates better."
