"""The author that is the user, with one program of their own, alone or beside the catalogue's."""

from contextlib import suppress

from signsmith.agents.turns import Author, Turn
from signsmith.programs.parsing import parse_program
from signsmith.programs.static_checks import InvalidProgram


class OwnProgram:
    def __init__(self, source: str, beside: Author | None = None) -> None:
        """The brief's programs include this one; the author that it is `beside` writes the rest."""
        self._source, self._beside = source, beside

    @property
    def warnings(self) -> list[str]:
        """For a run that does not verify its citations."""
        with suppress(InvalidProgram):  # the gate says what is wrong
            if any(sign.citation for sign in parse_program(self._source)):
                return ["Your program's citations were not used. With --verify-citations they go through the gate."]
        return []

    def queries(self, turn: Turn) -> list[str]:
        return self._beside.queries(turn) if self._beside else []

    def programs(self, turn: Turn) -> list[str]:
        if self._beside is None:
            return [self._source]
        brief = turn.brief.model_copy(update={"programs": turn.brief.programs - 1})
        history = tuple(each for each in turn.history if each.source != self._source)
        is_due = turn.round == 1 or not brief.pooled  # without a pool, only the last round's programs can be kept
        return [self._source] * is_due + self._beside.programs(
            turn.model_copy(update={"brief": brief, "history": history})
        )
