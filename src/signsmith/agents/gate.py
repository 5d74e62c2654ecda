"""The gate: a program's text becomes signs, and only those with verified evidence go on to be measured."""

from collections.abc import Callable, Collection

from signsmith.evidence.library import Library
from signsmith.evidence.verdict import Verdict
from signsmith.programs.parsing import declares_signs, parse_extractor, parse_program
from signsmith.programs.sign import Sign
from signsmith.programs.static_checks import MAX_SIGNS, InvalidProgram
from signsmith.storage import Record

FORMAT_VERSION = 1
Outputs = Callable[[Sign], list[str]]  # the keys that an `extract` returns for a generated image


class Decision(Record):
    sign: Sign
    verdict: Verdict | None  # None in an ungrounded run
    refusal: str = ""


class Admission(Record):
    """Stored beside each program."""

    version: int = FORMAT_VERSION
    problem: str = ""
    decisions: tuple[Decision, ...] = ()

    @property
    def admitted(self) -> list[Decision]:
        return [each for each in self.decisions if not each.refusal]


def is_rejected(sign: Sign, rejected: Collection[str]) -> bool:
    """`rejected` holds the names and digests of the signs that reviewers have rejected."""
    return sign.name.casefold() in rejected or sign.digest in rejected


class Gate:
    def __init__(self, library: Library | None, rejected: Collection[str], outputs: Outputs | None) -> None:
        """`library` is None in an ungrounded run. Only the user's own program may be a bare `extract`."""
        self._library, self._rejected, self._outputs = library, rejected, outputs

    def admit(self, source: str) -> Admission:
        try:
            return Admission(decisions=tuple(map(self._decide, self._signs(source))))
        except InvalidProgram as problem:
            return Admission(problem=str(problem))

    def _signs(self, source: str) -> list[Sign]:
        if self._outputs is None or declares_signs(source):
            return parse_program(source)
        outputs = self._outputs(parse_extractor(source, [None])[0])
        if not 0 < len(outputs) <= 10 * MAX_SIGNS:
            raise InvalidProgram(f"extract returned {len(outputs)} values; it may return 1 to {10 * MAX_SIGNS}")
        return parse_extractor(source, outputs)

    def _decide(self, sign: Sign) -> Decision:
        if is_rejected(sign, self._rejected):
            return Decision(sign=sign, verdict=None, refusal="A reviewer rejected this sign.")
        if self._library is None:
            return Decision(sign=sign.model_copy(update={"citation": None}), verdict=None)
        verdict = self._library.verify(sign.claim, sign.citation)
        refusal = "" if verdict.status == "verified" else verdict.reason or verdict.status
        return Decision(sign=sign, verdict=verdict, refusal=refusal)
