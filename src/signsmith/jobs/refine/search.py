"""Whether a night searches for new signs, and that search."""

from importlib import metadata

from signsmith.errors import EvidenceLacking, NoEvidence
from signsmith.jobs.refine.budget import can_pay, tonights_study
from signsmith.jobs.refine.challenger import ChallengerFitter, makes_stacks
from signsmith.jobs.refine.image_cache import file_stamp
from signsmith.jobs.refine.memory import past_outcomes, tried_signs
from signsmith.jobs.refine.night import Night
from signsmith.programs.linking import toolkit_digest
from signsmith.runs.refinement import History
from signsmith.search.candidates import read_candidates
from signsmith.search.parallel import ParallelSearches
from signsmith.search.selection import SignSet, working
from signsmith.search.signs import SignSearches
from signsmith.storage import canonical_json, sha256
from signsmith.study.settings import Study

SPENT = "The budget for the night or the month is spent, so no language model was asked."


def search_inputs(study: Study, history: History, date: str) -> str:
    """A search with the same inputs as the last would offer nothing new. What is online may change by the day."""
    literature = study.evidence.literature
    files = [*(sorted(literature.rglob("*")) if literature else []), *([study.program] if study.program else [])]
    changes_daily = study.uses_language_model or not (study.network.offline or study.ungrounded)
    classes, retractions = history.last("intake").get("classes"), len(history.all("retraction"))
    known = [study.author_label, classes, retractions, metadata.version("signsmith")]
    return sha256(canonical_json([known, toolkit_digest(), list(map(file_stamp, files)), changes_daily and date]))


def is_search_due(night: Night, is_changed: bool) -> bool:
    """`is_changed` says whether the cohort or the settings differ from last night's."""
    study, journal = night.study, night.journal
    if journal.champion and not study.refine.rounds:
        return False
    if makes_stacks(night) and not study.stack.has_signs(study.recipe):
        return False
    if study.uses_language_model and not can_pay(tonights_study(study, journal, night.date)):
        night.notes += [SPENT] * (SPENT not in night.notes)
        return False
    has_news = is_changed and study.uses_language_model
    return not journal.champion or has_news or search_inputs(study, journal, night.date) != night.before.get("searched")


def search_tonight(night: Night, fitter: ChallengerFitter, is_changed: bool) -> list[SignSet]:
    """Search, if that is due. Returns the night's working programs, with any from before an interruption."""
    name = f"night-{night.number}"
    if is_search_due(night, is_changed):
        _search(night, name, fitter)
    return working(read_candidates(night.ledger.folder, night.ledger.entries, name))


def _search(night: Night, name: str, fitter: ChallengerFitter) -> None:
    journal, measured, cohort = night.journal, fitter.measured, fitter.measured.cohort
    if any(each["classes"] != list(cohort.classes) for each in journal.all("intake", night.number)):
        night.notes.append("The classes changed while this night was under way, so its search went no further.")
        return
    study = tonights_study(night.study, journal, night.date)
    recall = past_outcomes if study.uses_language_model else tried_signs
    try:
        searches = ParallelSearches(study, night.ledger, cohort.digests, {name: fitter.rows})
        SignSearches(searches, measured, night.progress).write_programs(recall(journal, cohort.classes, fitter.barred))
    except NoEvidence as reason:
        if not (journal.contenders or makes_stacks(night)):
            raise
        night.notes.append(f"No new sign was sought. {reason}")
        if isinstance(reason, EvidenceLacking):  # unlike a service that is down, it will be so again tomorrow
            night.summary["searched"] = search_inputs(night.study, journal, night.date)
