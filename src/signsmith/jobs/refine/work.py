"""The steps of one night. Each goes by what the ledger holds, so a night that is run again goes on where it stopped."""

from typing import Any

import numpy as np

from signsmith.boundary.gateway import Gateway
from signsmith.boundary.ledger import Ledger
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.words import counted, first_few, spelling_key
from signsmith.errors import EvidenceLacking, NoEvidence
from signsmith.jobs.refine import budget as allowance
from signsmith.jobs.refine import challenger as contenders
from signsmith.jobs.refine.image_cache import Intake
from signsmith.jobs.refine.intake import take_in
from signsmith.jobs.refine.journal import Contender, Journal
from signsmith.jobs.refine.memory import NightSearch, past_outcomes, tried_signs
from signsmith.jobs.refine.promotion import PromotionTest
from signsmith.jobs.refine.withdrawal import Barred, check_sources, retained_signs
from signsmith.metrics.drift import find_drift
from signsmith.programs.linking import toolkit_digest
from signsmith.progress import Progress
from signsmith.runs import registry
from signsmith.runs.folder import PRIVATE
from signsmith.sandbox.cluster import open_sandbox
from signsmith.search.inputs import sign_values
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.selection import working_candidates
from signsmith.search.signs import open_library
from signsmith.storage import canonical_json, sha256
from signsmith.study.settings import Study


class Work:
    """`notes` and `summary` are for the night's last entry, which later nights compare themselves with."""

    def __init__(
        self, study: Study, journal: Journal, ledger: Ledger, night: int, date: str, progress: Progress
    ) -> None:
        self._study, self._journal, self._ledger = study, journal, ledger
        self._night, self._date, self._progress = night, date, progress
        method = study.model_dump(mode="json", include={"recipe", "without", "seed", "stack"})
        self._recipe = [method, study.refine.stack, toolkit_digest()]
        self._before = journal.last("night_ended")
        self.notes: list[str] = []
        self.summary: dict[str, Any] = {"stamp": "", "searched": self._before.get("searched", ""), "unchecked": 0}

    def run(self) -> None:
        study, journal = self._study, self._journal
        self._check_evidence()
        intake = Intake(study.cohort)
        self.summary["stamp"] = sha256(canonical_json([intake.stamp, self._recipe, study.refine.model_dump()]))
        is_changed, champion = self.summary["stamp"] != self._before.get("stamp"), journal.champion
        is_under_way = bool(journal.last("intake", self._night))
        if champion and not (is_changed or is_under_way or journal.is_suspended or self._search_is_due(False)):
            self.notes.append("No image or label has changed, so nothing was measured or fitted.")
        else:
            cohort, self._split = take_in(study, journal, self._night, intake, self._progress)
            self._rows = np.flatnonzero(self._split.development(cohort) & (cohort.labels >= 0))
            self._made_from = sha256(canonical_json([cohort.fingerprint(self._rows), self._recipe]))
            with open_sandbox(study) as sandbox:
                self._measured = MeasuredCohort(cohort, sandbox, journal.folder / PRIVATE / "measurements.sqlite")
                self._refine(cohort, is_changed)
        if journal.waiting:
            journal.alert(
                self._night, "approval", "A challenger has won. See signsmith status, then signsmith approve."
            )
        if not journal.champion:
            journal.alert(
                self._night, "no_model", "There is no model: no sign has both evidence and a working program."
            )

    def _refine(self, cohort: Cohort, is_changed: bool) -> None:
        journal, before = self._journal, self._journal.champion
        if before:
            self._look_for_drift(before)
            if journal.is_suspended:
                self._withdraw(before)
        latest = journal.latest
        if not latest or latest.night != self._night or self._is_barred(latest):
            if self._search_is_due(is_changed):
                self._search(cohort)
            self._fit_challenger()
        if (challenger := journal.latest) and not self._is_barred(challenger):
            self._challenge(challenger)
        if (champion := journal.champion) and champion.made_from == self._made_from:
            registry.count("development", champion.fingerprint, (cohort.digests[row] for row in self._rows))
        in_use = (each.sign.digest for one in journal.in_use for each in retained_signs(journal.load(one)))
        self._measured.measurements.keep_only(set(in_use))
        if self._ledger.find("search_ended", f"night-{self._night}"):
            self.summary["searched"] = self._search_inputs()

    def _check_evidence(self) -> None:
        """First of all, so that a retraction takes effect even if the rest of the night fails or is killed."""
        journal = self._journal
        models = [journal.load(each) for each in journal.in_use]
        classes = models[0].manifest.classes if models else ()
        is_cited = any(each.verdict for model in models for each in retained_signs(model))
        try:
            if is_cited and (library := open_library(self._study, Gateway(self._ledger, self._study.network), classes)):
                self.summary["unchecked"] = check_sources(journal, self._night, library, models)
        finally:  # reviews and earlier retractions count even when the literature cannot be read
            self._barred = Barred(journal, self._study.task, classes)
            self._set_barred_models_aside()
        if unchecked := self.summary["unchecked"]:
            self.notes.append(f"{counted(unchecked, 'source')} could not be checked tonight. No sign goes for that.")

    def _set_barred_models_aside(self) -> None:
        journal, night = self._journal, self._night
        if (champion := journal.champion) and self._is_barred(champion):
            journal.suspend(night)
        held = retained_signs(journal.load(champion)) if champion else ()
        if lost := [each.sign.name for each in held if self._barred.is_retracted(each)]:
            journal.alert(night, "retraction", f"To be withdrawn with their source: {first_few(lost)}.")
        if lost := [each.sign.name for each in held if self._barred.is_rejected(each)]:
            journal.alert(night, "rejection", f"To be withdrawn at a reviewer's word: {first_few(lost)}.")
        if (waiting := journal.waiting) and self._is_barred(waiting):
            journal.alert(
                night, "approval", "The challenger that awaited approval is dropped: it has a withdrawn sign."
            )
            journal.record("declined", {"night": night, "model": waiting.path})

    def _is_barred(self, contender: Contender) -> bool:
        return any(each in self._barred for each in retained_signs(self._journal.load(contender)))

    def _fitter(self) -> contenders.ChallengerFitter:
        folders = self._journal.folder / PRIVATE, self._ledger.folder / PRIVATE
        return contenders.ChallengerFitter(
            self._study, self._measured, self._rows, self._barred, *folders, self._progress
        )

    def _makes_stacks(self) -> bool:
        kinds = (self._journal.load(each).manifest.kind for each in self._journal.in_use)
        return self._study.refine.stack or "stack" in kinds

    def _withdraw(self, champion: Contender) -> None:
        """This needs no test: a sign without evidence goes, whatever that costs."""
        journal = self._journal
        self._progress("Refitting the champion without its withdrawn signs")
        model = self._fitter().fit([before := journal.load(champion)], [], before.manifest.kind == "stack")
        successor = journal.add(model, self._night, "withdrawal", self._made_from) if model else None
        journal.promote(successor, "withdrawal", night=self._night)

    def _look_for_drift(self, champion: Contender) -> None:
        journal, cohort = self._journal, self._measured.cohort
        if journal.last("drift", self._night) or (model := journal.load(champion).sign_model) is None:
            return
        found = find_drift(
            cohort,
            self._rows,
            self._split.first_nights(cohort),
            champion.night,
            [sign.name for sign in model.signs],
            lambda rows: sign_values(model, self._measured, rows),
        )
        for site in dict.fromkeys(each.site for each in found):
            names = [each.sign for each in found if each.site == site]
            text = f"At {site}, newer images differ from the champion's own in {first_few(names)}."
            journal.alert(self._night, "drift", text, about=f"{champion.path} {site}")
        journal.record("drift", {"night": self._night, "signs": [each.model_dump() for each in found]})

    def _search_inputs(self) -> str:
        return allowance.search_inputs(self._study, self._journal, self._date)

    def _search_is_due(self, is_changed: bool) -> bool:
        study, journal = self._study, self._journal
        if journal.champion and not study.refine.rounds:
            return False
        if self._makes_stacks() and not study.stack.has_signs(study.recipe):
            return False
        if study.uses_language_model and not allowance.can_pay(allowance.tonights_study(study, journal, self._date)):
            self.notes += [note for note in [allowance.SPENT] if note not in self.notes]
            return False
        has_news = is_changed and study.uses_language_model
        return not journal.champion or has_news or self._search_inputs() != self._before.get("searched")

    def _search(self, cohort: Cohort) -> None:
        journal, name = self._journal, f"night-{self._night}"
        if any(each["classes"] != list(cohort.classes) for each in journal.all("intake", self._night)):
            self.notes.append("The classes changed while this night was under way, so its search went no further.")
            return
        study = allowance.tonights_study(self._study, journal, self._date)
        recall = past_outcomes if study.uses_language_model else tried_signs
        try:
            search = NightSearch(study, self._measured, self._ledger, {name: self._rows}, self._progress)
            search.remembered = recall(journal, cohort.classes, self._barred)
            search.develop()
        except NoEvidence as reason:
            if not (journal.contenders or self._makes_stacks()):
                raise
            self.notes.append(f"No new sign was sought. {reason}")
            if isinstance(reason, EvidenceLacking):  # unlike a service that is down, it will be so again tomorrow
                self.summary["searched"] = self._search_inputs()

    def _fit_challenger(self) -> None:
        journal, latest = self._journal, self._journal.latest
        programs = working_candidates(self._ledger.folder, self._ledger.entries, f"night-{self._night}")
        if latest and latest.made_from == self._made_from and not programs and not self._is_barred(latest):
            return
        self._progress("Fitting a challenger")
        parents = [journal.load(each) for each in (latest, journal.champion) if each]
        if model := self._fitter().fit(parents, programs, self._makes_stacks()):
            journal.add(model, self._night, "challenger" if journal.champion else "first", self._made_from)

    def _challenge(self, challenger: Contender) -> None:
        journal, night, champion = self._journal, self._night, self._journal.champion
        if champion is None:
            return journal.promote(challenger, "first", night=night)
        settled = {each["model"] for kind in ("champion", "waiting") for each in journal.all(kind)}
        if journal.waiting or challenger.path in settled or challenger.fingerprint == champion.fingerprint:
            return None
        test = PromotionTest(journal, night, self._study.refine, self._fitter(), self._split)
        if not journal.last("comparison", night) and (obstacle := test.hold(champion, challenger)):
            return self.notes.append(obstacle)
        if not ((result := journal.last("comparison", night))["won"] and result["model"] == challenger.path):
            return None
        known = set(map(spelling_key, journal.load(challenger).manifest.classes))
        if lost := [name for name in journal.load(champion).manifest.classes if spelling_key(name) not in known]:
            journal.alert(night, "cohort", f"The challenger that won does not know {first_few(lost)}.")
        if lost or self._study.refine.approval:
            return journal.record("waiting", {"night": night, "model": challenger.path})
        return journal.promote(challenger, "won", night=night)
