"""The author that is the user, with one program of their own."""

from contextlib import suppress

from signsmith.agents.turns import Turn
from signsmith.programs.parsing import parse_program
from signsmith.programs.static_checks import InvalidProgram


class OwnProgram:
    def __init__(self, source: str) -> None:
        self._source = source

    @property
    def warnings(self) -> list[str]:
        """For a run that does not verify its citations."""
        with suppress(InvalidProgram):  # the gate says what is wrong
            if any(sign.citation for sign in parse_program(self._source)):
                return ["Your program's citations were not used. With --verify-citations they go through the gate."]
        return []

    def queries(self, turn: Turn) -> list[str]:
        return []

    def programs(self, turn: Turn) -> list[str]:
        return [self._source]
