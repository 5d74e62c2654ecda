"""What an author is told, and what it does. Only `Feedback`, inside these, has been near a patient."""

from collections.abc import Sequence
from typing import Protocol

from signsmith.agents.steps import step_name
from signsmith.boundary.feedback import Feedback, FeedbackMode
from signsmith.evidence.library import Passage
from signsmith.programs.sign import Rehearsed
from signsmith.storage import Record


class Brief(Record):
    """What stays the same through one search."""

    search: str
    task: str
    classes: tuple[str, ...]
    rounds: int
    programs: int
    grounded: bool
    pooled: bool
    toolkit: bool
    feedback: FeedbackMode = "full"
    seed: int = 0


class Trial(Record):
    """The result of trying a program's admitted signs, in their order."""

    rehearsal_failure: str = ""  # if the program as a whole gave out on generated images, it never met a patient
    rehearsed: tuple[Rehearsed, ...] = ()
    feedback: Feedback | None = None


class Outcome(Record):
    """One program and what became of it."""

    name: str
    round: int
    number: int | None = None  # within its round, for a program of an earlier search
    source: str
    problem: str = ""  # why its text could not be used
    refused: dict[str, str] = {}  # signs that the gate dropped, and why
    admitted: tuple[str, ...] = ()
    trial: Trial = Trial()


class Turn(Record):
    brief: Brief
    round: int
    passages: tuple[Passage, ...] = ()
    history: tuple[Outcome, ...] = ()

    def step(self, job: str) -> str:
        return step_name(self.brief.search, self.round, job)


class Author(Protocol):
    def queries(self, turn: Turn) -> list[str]: ...

    def programs(self, turn: Turn) -> list[str]:
        """The text of each program. Both methods raise BudgetSpent to end the search."""


class Tools(Protocol):
    """The images' side, as the agents see it. A program is known by its name."""

    def submit(self, name: str, round_number: int, source: str) -> Outcome:
        """Put a program through the gate."""

    def prepare(self, names: Sequence[str]) -> None:
        """Say which programs are about to be evaluated, so that they can share work."""

    def evaluate(self, name: str) -> Trial:
        """Rehearse its admitted signs, measure them in the sandbox, and validate them with the forest."""
