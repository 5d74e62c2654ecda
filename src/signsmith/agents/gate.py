"""The gate: a program's text becomes signs, and only those with verified evidence go on to be measured."""

from collections.abc import Callable
from pathlib import Path

from signsmith.agents.turns import Tools
from signsmith.boundary.ledger import Ledger
from signsmith.evidence.library import Library
from signsmith.evidence.verdict import Verdict
from signsmith.programs.checks import MAX_SIGNS, InvalidProgram
from signsmith.programs.contract import Sign
from signsmith.programs.parsing import declares_signs, parse_extractor, parse_program
from signsmith.storage import Record, read_record, write_atomically

FORMAT_VERSION = 1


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


def program_path(run: Path, name: str, suffix: str = ".py") -> Path:
    return run / "programs" / f"{name}{suffix}"


def read_admission(run: Path, name: str) -> Admission:
    return read_record(program_path(run, name, ".signs.json"), Admission, FORMAT_VERSION)


class Gate:
    def __init__(
        self, ledger: Ledger, library: Library | None, is_rejected: Callable[[Sign], bool], own_program: bool
    ) -> None:
        """`library` is None in an ungrounded run. Only the user's `own_program` may be a bare `extract`."""
        self._ledger, self._library, self._is_rejected, self._own_program = ledger, library, is_rejected, own_program

    def admit(self, name: str, search: str, round_number: int, source: str, tools: Tools) -> Admission:
        if self._ledger.find("program", name):
            return read_admission(self._ledger.folder, name)
        try:
            admission = Admission(decisions=tuple(map(self._decide, self._signs(source, tools))))
        except InvalidProgram as problem:
            admission = Admission(problem=str(problem))
        files = [program_path(self._ledger.folder, name, suffix) for suffix in (".py", ".signs.json")]
        write_atomically(files[0], source)
        write_atomically(files[1], admission.model_dump_json(indent=1))
        verdicts = [each.verdict for each in admission.decisions if each.verdict]
        summary = {
            "search": search,
            "round": round_number,
            "problem": admission.problem,
            "signs": len(admission.decisions),
            "admitted": len(admission.admitted),
            "citations": len(verdicts),
            "citations_verified": sum(verdict.status == "verified" for verdict in verdicts),
        }
        self._ledger.append("program", summary, key=name, files=files)
        return admission

    def _signs(self, source: str, tools: Tools) -> list[Sign]:
        if not self._own_program or declares_signs(source):
            return parse_program(source)
        outputs = tools.outputs(parse_extractor(source, [None])[0])
        if not 0 < len(outputs) <= 10 * MAX_SIGNS:
            raise InvalidProgram(f"extract returned {len(outputs)} values; it may return 1 to {10 * MAX_SIGNS}")
        return parse_extractor(source, outputs)

    def _decide(self, sign: Sign) -> Decision:
        if self._is_rejected(sign):
            return Decision(sign=sign, verdict=None, refusal="A reviewer rejected this sign.")
        if self._library is None:
            return Decision(sign=sign.model_copy(update={"citation": None}), verdict=None)
        verdict = self._library.verify(sign.claim, sign.citation)
        refusal = "" if verdict.status == "verified" else verdict.reason or verdict.status
        return Decision(sign=sign, verdict=verdict, refusal=refusal)
