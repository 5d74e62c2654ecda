"""What a night's author is told of earlier nights. It never hears of a test or of who is champion."""

from collections.abc import Iterator, Sequence
from itertools import islice

from signsmith.agents.turns import Outcome, Trial
from signsmith.boundary.ledger import Ledger
from signsmith.jobs.refine.withdrawal import Barred
from signsmith.runs.refinement import History, night_folder
from signsmith.search.candidates import Candidate, read_candidates

PROGRAMS_TOLD = 16  # to a language model, whose prompt must not grow with the years
PROGRAMS_RECALLED = 200  # for the catalogue, which needs only their signs' names
# Feedback is counted against the study's bound when its round is the one before. An earlier night has no real round.
UNTOLD, TOLD = 0, -1
RETRACTED = "Its source has been retracted."


def past_outcomes(history: History, classes: Sequence[str], barred: Barred) -> list[Outcome]:
    """The latest programs, with the feedback that each got."""
    outcomes = []
    for candidate, was_told in islice(_past_programs(history, classes), PROGRAMS_TOLD):
        since = {"round": TOLD if was_told else UNTOLD, "number": candidate.number, "trial": _unplaced(candidate.trial)}
        outcomes += [candidate.outcome().model_copy(update=since), *_retraction(candidate, barred)]
    return outcomes


def tried_signs(history: History, classes: Sequence[str], barred: Barred) -> list[Outcome]:
    """All that the catalogue needs, so as to offer only what is new. A sign that lost its source may find another."""
    names = {
        each.sign.name
        for candidate, _ in islice(_past_programs(history, classes), PROGRAMS_RECALLED)
        if candidate.is_tried
        for each in candidate.admission.admitted
        if not barred.is_retracted(each)
    }
    return [Outcome(name="earlier", round=TOLD, source="", admitted=tuple(sorted(names)))]


def _past_programs(history: History, classes: Sequence[str]) -> Iterator[tuple[Candidate, bool]]:
    """Newest first, with whether the feedback has been sent before. Feedback names classes by their place."""
    asked_since = False
    for ended in reversed(history.all("night_ended")):
        is_comparable = all(each["classes"] == list(classes) for each in history.all("intake", ended["night"]))
        if ended["programs"] and is_comparable:
            ledger = Ledger(night_folder(history.folder, ended["night"]))
            for candidate in reversed(read_candidates(ledger.folder, ledger.entries)):
                yield candidate, asked_since or candidate.round < ended["rounds_asked"]
        asked_since |= is_comparable and ended["rounds_asked"] > 0


def _unplaced(trial: Trial) -> Trial:
    """Without `repeats`, which is a place in that night's search."""
    if trial.feedback is None:
        return trial
    signs = (
        told.model_copy(update={"repeats": None}) if told.state == "measured" else told for told in trial.feedback.signs
    )
    return trial.model_copy(update={"feedback": trial.feedback.model_copy(update={"signs": tuple(signs)})})


def _retraction(candidate: Candidate, barred: Barred) -> list[Outcome]:
    refused = {each.sign.name: RETRACTED for each in candidate.admission.admitted if barred.is_retracted(each)}
    told = Outcome(
        name=candidate.name, round=TOLD, number=candidate.number, source="", problem="withdrawn since", refused=refused
    )
    return [told] if refused else []
