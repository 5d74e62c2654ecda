"""`refine`: one night in the life cycle. It searches for a challenger, and tests it against the champion."""

import datetime
from collections.abc import Generator
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from signsmith.errors import InputError, WaitingForReply
from signsmith.jobs.lifecycle import Job
from signsmith.jobs.refine.adoption import ADOPTED, adopt
from signsmith.jobs.refine.challenger import ChallengerFitter, makes_stacks
from signsmith.jobs.refine.drift import look_for_drift
from signsmith.jobs.refine.image_cache import Intake
from signsmith.jobs.refine.intake import take_in
from signsmith.jobs.refine.journal import open_journal
from signsmith.jobs.refine.night import Night
from signsmith.jobs.refine.promotion import PromotionTest
from signsmith.jobs.refine.search import is_search_due, search_inputs, search_tonight
from signsmith.jobs.refine.withdrawal import check_evidence, retained_signs
from signsmith.models.interface import FrozenModel
from signsmith.programs.linking import toolkit_digest
from signsmith.progress import Progress, silent
from signsmith.reports.digest import NightResult
from signsmith.runs.folder import PRIVATE
from signsmith.runs.refinement import Role
from signsmith.runs.sharing import require_place
from signsmith.search.measured_cohort import CACHE_NAME, MeasuredCohort
from signsmith.search.sandboxes import open_sandbox
from signsmith.storage import canonical_json, sha256
from signsmith.study.settings import Study


def refine(
    study: Study,
    out: Path | str,
    progress: Progress = silent,
    *,
    champion: Path | str | None = None,
    today: datetime.date | None = None,
) -> NightResult:
    """Run one night of keeping a model up to date.

    Parameters
    ----------
    study : Study
        From `load_study`.
    out : path
        The refinement's folder, the same every night.
    progress : callable, optional
        Given each line of progress.
    champion : path, optional
        A finished run, whose model is the first champion.
    today : datetime.date, optional
        The night's date, which budgets go by.

    Returns
    -------
    NightResult
        Its `status` (kept, promoted or needs_attention), its `alerts`, and the path of the `model` that serves.

    Examples
    --------
    >>> study = signsmith.load_study("moles/study.toml", {"budget.rounds": 1})
    >>> signsmith.refine(study, "refined-example").status
    'promoted'
    """
    require_place(out)
    adopted = Path(champion) if champion else None
    return NightJob(study, Path(out), progress, adopted, today or datetime.date.today()).run()


class NightJob(Job[FrozenModel, NightResult]):
    def __init__(self, study: Study, out: Path, progress: Progress, adopted: Path | None, today: datetime.date) -> None:
        self._study, self._out, self._progress, self._adopted, self._today = study, out, progress, adopted, today
        method = study.model_dump(mode="json", include={"recipe", "without", "seed", "stack"})
        self._recipe = [method, study.refine.stack, toolkit_digest()]
        self._is_ending = False

    def open(self, resources: ExitStack) -> bool:
        study, fixed = self._study, {"task": self._study.task, "ungrounded": self._study.ungrounded}
        journal = resources.enter_context(open_journal(self._out.absolute(), fixed | {"author": study.author_label}))
        if changed := [name for name, now in fixed.items() if journal.entries[0].data["identity"][name] != now]:
            raise InputError(
                f"{self._out} refines a study with a different {' and '.join(changed)}. Choose another --out."
            )
        self._journal, self._night = journal, (night := Night(study, journal, self._today.isoformat(), self._progress))
        resources.push(self._break_off)
        if self._adopted and night.number == 1 and not journal.contenders:
            journal.add(adopt(self._adopted, study, night.ledger), night.number, "first", ADOPTED)
        # First of all, so that a retraction takes effect even if the rest of the night fails or is killed.
        self._barred = check_evidence(night)

        intake = Intake(study.cohort)
        night.summary["stamp"] = sha256(canonical_json([intake.stamp, self._recipe, study.refine.model_dump()]))
        self._is_changed = night.summary["stamp"] != night.before.get("stamp")
        is_due = self._is_changed or journal.last("intake", night.number) or journal.is_suspended
        if journal.champion and not (is_due or is_search_due(night, False)):
            night.notes.append("No image or label has changed, so nothing was measured or fitted.")
            return False

        cohort, self._split = take_in(night, intake)
        rows = np.flatnonzero(self._split.development(cohort) & (cohort.labels >= 0))
        self._made_from = sha256(canonical_json([cohort.fingerprint(rows), self._recipe]))
        sandbox = resources.enter_context(open_sandbox(study))
        measured = MeasuredCohort(cohort, sandbox, journal.folder / PRIVATE / CACHE_NAME)
        self._fitter = ChallengerFitter(night, measured, rows, self._barred)
        look_for_drift(night, measured, rows, self._split)
        self._refit_if_suspended()
        return True

    def search(self) -> Generator[FrozenModel, None, None]:
        night, journal, latest = self._night, self._journal, self._journal.latest
        is_sound = latest is not None and not self._barred.bars(latest)
        if latest and is_sound and latest.night == night.number:
            return
        programs = search_tonight(night, self._fitter, self._is_changed)
        if latest and is_sound and latest.made_from == self._made_from and not programs:
            return
        self._progress("Fitting a challenger")
        parents = [journal.load(each) for each in (latest, journal.champion) if each]
        if model := self._fitter.fit(parents, programs, makes_stacks(night)):
            yield model

    def freeze(self, found: FrozenModel) -> None:
        role: Role = "challenger" if self._journal.champion else "first"
        self._journal.add(found, self._night.number, role, self._made_from)

    def test(self) -> None:
        night, journal = self._night, self._journal
        if (challenger := journal.latest) and not self._barred.bars(challenger):
            PromotionTest(night, self._fitter.stacks, self._split).challenge(challenger)
        in_use = (each.sign.digest for one in journal.in_use for each in retained_signs(journal.load(one)))
        self._fitter.measured.measurements.keep_only(set(in_use))
        if any(night.ledger.of_kind("search_ended")):
            night.summary["searched"] = search_inputs(self._study, journal, night.date)

    def report(self) -> NightResult:
        if self._journal.waiting:
            self._night.alert("approval", "A challenger has won. See signsmith status, then signsmith approve.")
        if not self._journal.champion:
            self._night.alert("no_model", "There is no model: no sign has both evidence and a working program.")
        self._is_ending = True
        return self._night.end()

    def _refit_if_suspended(self) -> None:
        """This needs no test: a sign without evidence goes, whatever that costs."""
        journal, number = self._journal, self._night.number
        if journal.champion and journal.is_suspended:
            self._progress("Refitting the champion without its withdrawn signs")
            before = journal.load(journal.champion)
            model = self._fitter.fit([before], [], before.manifest.kind == "stack")
            successor = journal.add(model, number, "withdrawal", self._made_from) if model else None
            journal.promote(successor, "withdrawal", night=number)

    def _break_off(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Exception) and not self._is_ending:
            with suppress(Exception):  # on a full disk this fails too, and must not hide the cause
                self._night.break_off("waiting" if isinstance(error, WaitingForReply) else "failed")
