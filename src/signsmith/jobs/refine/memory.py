"""A night's search, whose author is told what earlier nights tried. It never hears of a test or of who is champion."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from signsmith.agents.feedback_ablation import ablated
from signsmith.agents.gate import Admission, program_path, read_admission
from signsmith.agents.turns import Author, Outcome, Trial, Turn
from signsmith.boundary.ledger import Ledger
from signsmith.jobs.refine.journal import History, night_folder
from signsmith.jobs.refine.withdrawal import Barred
from signsmith.search.development import Development
from signsmith.search.signs import Searches
from signsmith.search.tools import read_trial

PROGRAMS_TOLD = 16  # to a language model, whose prompt must not grow with the years
PROGRAMS_RECALLED = 200  # for the catalogue, which needs only their signs' names
# Feedback is counted against the study's bound when its round is the one before. An earlier night has no real round.
UNTOLD, TOLD = 0, -1
RETRACTED = "Its source has been retracted."


class NightSearch(Searches):
    """Searches and freezes nothing: a challenger is built from this night's programs and the signs carried over."""

    remembered: Sequence[Outcome] = ()

    def _author(self, search: str) -> Author:
        return _Reminded(super()._author(search), self.remembered)

    def _freeze(self, name: str, data: Development, path: Path) -> None:
        return None


class _Reminded:
    def __init__(self, author: Author, remembered: Sequence[Outcome]) -> None:
        self._author, self._remembered = author, list(remembered)

    def queries(self, turn: Turn) -> list[str]:
        return self._author.queries(self._with_memory(turn))

    def programs(self, turn: Turn) -> list[str]:
        return self._author.programs(self._with_memory(turn))

    def _with_memory(self, turn: Turn) -> Turn:
        """After tonight's outcomes, whose feedback refers to signs by their place."""
        return turn.model_copy(update={"history": (*turn.history, *ablated(self._remembered, turn.brief))})


def past_outcomes(history: History, classes: Sequence[str], barred: Barred) -> list[Outcome]:
    """The latest programs, with the feedback that each got."""
    outcomes = []
    for ledger, name, was_told in islice(_past_programs(history, classes), PROGRAMS_TOLD):
        admission = read_admission(ledger.folder, name)
        outcomes.append(
            Outcome(
                name=name,
                round=TOLD if was_told else UNTOLD,
                source=program_path(ledger.folder, name).read_text("utf-8"),
                problem=admission.problem,
                refused={each.sign.name: each.refusal for each in admission.decisions if each.refusal},
                admitted=tuple(each.sign.name for each in admission.admitted),
                trial=_unplaced(read_trial(ledger, name)) if ledger.find("trial", name) else Trial(),
            )
        )
        outcomes += _retraction(name, admission, barred)
    return outcomes


def tried_signs(history: History, classes: Sequence[str], barred: Barred) -> list[Outcome]:
    """All that the catalogue needs, so as to offer only what is new. A sign that lost its source may find another."""
    names = {
        each.sign.name
        for ledger, name, _ in islice(_past_programs(history, classes), PROGRAMS_RECALLED)
        if ledger.find("trial", name)
        for each in read_admission(ledger.folder, name).admitted
        if not barred.is_retracted(each)
    }
    return [Outcome(name="earlier", round=TOLD, source="", admitted=tuple(sorted(names)))]


def _past_programs(history: History, classes: Sequence[str]) -> Iterator[tuple[Ledger, str, bool]]:
    """Newest first, with whether the feedback has been sent before. Feedback names classes by their place."""
    asked_since = False
    for ended in reversed(history.all("night_ended")):
        is_comparable = all(each["classes"] == list(classes) for each in history.all("intake", ended["night"]))
        if ended["programs"] and is_comparable:
            ledger = Ledger(night_folder(history.folder, ended["night"]))
            for entry in reversed(list(ledger.of_kind("program"))):
                yield ledger, entry.key, asked_since or entry.data["round"] < ended["rounds_asked"]
        asked_since |= is_comparable and ended["rounds_asked"] > 0


def _unplaced(trial: Trial) -> Trial:
    """Without `repeats`, which is a place in that night's search."""
    if trial.feedback is None:
        return trial
    signs = (
        told.model_copy(update={"repeats": None}) if told.state == "measured" else told for told in trial.feedback.signs
    )
    return trial.model_copy(update={"feedback": trial.feedback.model_copy(update={"signs": tuple(signs)})})


def _retraction(name: str, admission: Admission, barred: Barred) -> list[Outcome]:
    refused = {each.sign.name: RETRACTED for each in admission.admitted if barred.is_retracted(each)}
    return [Outcome(name=name, round=TOLD, source="", problem="withdrawn since", refused=refused)] if refused else []
