"""Checks again what the signs in use rest on. A retraction or a reviewer bars a sign; "could not check" never does."""

from collections import defaultdict
from collections.abc import Iterable

from signsmith.agents.gate import Decision, is_rejected
from signsmith.boundary.gateway import Gateway
from signsmith.cohort.words import counted, first_few
from signsmith.evidence.library import Library
from signsmith.evidence.verdict import SourceRecord, Verdict
from signsmith.jobs.refine.journal import Journal
from signsmith.jobs.refine.night import Night
from signsmith.models.interface import FrozenModel
from signsmith.models.signs import RetainedSign
from signsmith.runs import registry
from signsmith.runs.refinement import Contender
from signsmith.search.literature import open_library

NIGHTS_UNCHECKED = 7  # in a row, before a person is told


def retained_signs(model: FrozenModel) -> tuple[RetainedSign, ...]:
    return model.sign_model.manifest.signs if model.sign_model else ()


class Barred:
    """The signs that no model may hold any longer."""

    def __init__(self, journal: Journal, task: str, classes: Iterable[str]) -> None:
        self._journal = journal
        self.retracted = {each["source"] for each in journal.all("retraction")}
        self.rejected = registry.rejected(task, list(classes))

    def __contains__(self, each: RetainedSign | Decision) -> bool:
        return self.is_retracted(each) or is_rejected(each.sign, self.rejected)

    def bars(self, contender: Contender) -> bool:
        return any(each in self for each in retained_signs(self._journal.load(contender)))

    def is_retracted(self, each: RetainedSign | Decision) -> bool:
        return bool(each.verdict and each.verdict.source and each.verdict.source.id in self.retracted)


def check_evidence(night: Night) -> Barred:
    """Check the sources of every model in use, and take out of service any model that holds a barred sign."""
    study, journal = night.study, night.journal
    models = [journal.load(each) for each in journal.in_use]
    classes = models[0].manifest.classes if models else ()
    is_cited = any(each.verdict for model in models for each in retained_signs(model))
    try:
        if is_cited and (library := open_library(study, Gateway(night.ledger, study.network), classes)):
            night.summary["unchecked"] = _check_sources(night, library, models)
    finally:  # reviews and earlier retractions count even when the literature cannot be read
        _set_aside(night, barred := Barred(journal, study.task, classes))
    if unchecked := night.summary["unchecked"]:
        night.notes.append(f"{counted(unchecked, 'source')} could not be checked tonight. No sign goes for that.")
    return barred


def _set_aside(night: Night, barred: Barred) -> None:
    journal = night.journal
    if (champion := journal.champion) and barred.bars(champion):
        journal.suspend(night.number)
    held = retained_signs(journal.load(champion)) if champion else ()
    if lost := [each.sign.name for each in held if barred.is_retracted(each)]:
        night.alert("retraction", f"To be withdrawn with their source: {first_few(lost)}.")
    if lost := [each.sign.name for each in held if is_rejected(each.sign, barred.rejected)]:
        night.alert("rejection", f"To be withdrawn at a reviewer's word: {first_few(lost)}.")
    if (waiting := journal.waiting) and barred.bars(waiting):
        night.alert("approval", "The challenger that awaited approval is dropped: it has a withdrawn sign.")
        journal.record("declined", {"night": night.number, "model": waiting.path})


def _check_sources(night: Night, library: Library, models: Iterable[FrozenModel]) -> int:
    """Record retractions and raise alerts. Returns how many sources could not be checked."""
    signs = (each for model in models for each in retained_signs(model))
    cited = {(each.sign.claim, each.verdict.quote, each.verdict.source) for each in signs if each.verdict}
    verdicts: dict[SourceRecord, list[Verdict]] = defaultdict(list)
    for claim, quote, source in cited:
        if source:
            verdicts[source].append(library.reverify(claim, quote, source))
    journal, unchecked = night.journal, set()
    for source, found in sorted(verdicts.items(), key=lambda item: item[0].id):
        work = f"“{source.title}” ({source.id})"
        if any(each.checks["retraction"] == "fail" for each in found):
            night.alert("retraction", f"{work} is retracted.", source.id)
            journal.record("retraction", {"night": night.number, "source": source.id}, source.id)
        elif any(each.status == "refused" for each in found):
            advice = "Its signs stay on the archived copy. To withdraw one, reject it with signsmith review."
            night.alert("source", f"{work} is gone, or no longer bears out a quote. {advice}", source.id)
        elif any(each.status == "could_not_check" for each in found):
            unchecked.add(source.id)
    checked = (each["night"] for each in journal.all("night_ended") if not each["unchecked"])
    in_a_row = night.number - max(checked, default=0)
    if unchecked and in_a_row % NIGHTS_UNCHECKED == 0:
        night.alert("source", f"For {in_a_row} nights, some sources could not be checked for retraction.")
    return len(unchecked)
