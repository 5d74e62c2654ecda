"""A search's candidate programs: each one's text, the gate's decisions, and its trial.

They are stored under `programs/` and named by ledger entries. No other module reads or writes those files.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from signsmith.agents import gate
from signsmith.agents.gate import Admission
from signsmith.agents.turns import Outcome, Trial
from signsmith.boundary.ledger import Entry, Ledger
from signsmith.programs.sign import Sign
from signsmith.storage import Record, read_record, write_atomically

FORMAT_VERSION = 1
SOURCE, ADMISSION, TRIAL = ".py", ".signs.json", ".trial.json"
UNTRIED = {"status": "not_run", "error": "", "balanced_accuracy": None, "usable": 0}


class _StoredTrial(Record):
    version: int = FORMAT_VERSION
    trial: Trial


@dataclass
class Candidate:
    """Each of its files is read once, when it is first needed."""

    folder: Path  # of its run
    name: str
    number: int  # within its round, from 1
    summary: dict[str, Any]  # what the ledger says of it

    @property
    def search(self) -> str:
        return str(self.summary["search"])

    @property
    def round(self) -> int:
        return int(self.summary["round"])

    @property
    def is_tried(self) -> bool:
        return self.summary["status"] != UNTRIED["status"]

    @property
    def ran(self) -> bool:
        return self.summary["status"] == "ok"

    @cached_property
    def source(self) -> str:
        return self.path(SOURCE).read_text("utf-8", errors="replace")

    @cached_property
    def admission(self) -> Admission:
        return read_record(self.path(ADMISSION), Admission, gate.FORMAT_VERSION)

    @cached_property
    def trial(self) -> Trial:
        return read_record(self.path(TRIAL), _StoredTrial, FORMAT_VERSION).trial if self.is_tried else Trial()

    @property
    def signs(self) -> list[Sign]:
        """Those that the gate admitted."""
        return [each.sign for each in self.admission.admitted]

    def outcome(self) -> Outcome:
        """As its author is told of it."""
        return Outcome(
            name=self.name,
            round=self.round,
            source=self.source,
            problem=self.admission.problem,
            refused={each.sign.name: each.refusal for each in self.admission.decisions if each.refusal},
            admitted=tuple(sign.name for sign in self.signs),
            trial=self.trial,
        )

    def path(self, suffix: str) -> Path:
        return self.folder / "programs" / f"{self.name}{suffix}"


def read_candidates(folder: Path, entries: Iterable[Entry], search: str | None = None) -> list[Candidate]:
    """Those of one search, or of all, in the order written."""
    found: dict[str, Candidate] = {}
    written = Counter[tuple[str, int]]()
    for entry in entries:
        if entry.kind == "program" and search in (None, entry.data["search"]):
            written[place := (entry.data["search"], entry.data["round"])] += 1
            found[entry.key] = Candidate(folder, entry.key, written[place], entry.data | UNTRIED)
        elif entry.kind == "trial" and entry.key in found:
            found[entry.key].summary |= entry.data
    return list(found.values())


class Candidates:
    """Those of a search that is under way, including any from before it was interrupted."""

    def __init__(self, ledger: Ledger, search: str) -> None:
        self._ledger, self._search = ledger, search
        self._by_name = {each.name: each for each in read_candidates(ledger.folder, ledger.entries, search)}

    def __iter__(self) -> Iterator[Candidate]:
        return iter(self._by_name.values())

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def __getitem__(self, name: str) -> Candidate:
        return self._by_name[name]

    def add(self, name: str, round_number: int, source: str, admission: Admission) -> None:
        verdicts = [each.verdict for each in admission.decisions if each.verdict]
        summary = {
            "search": self._search,
            "round": round_number,
            "problem": admission.problem,
            "signs": len(admission.decisions),
            "admitted": len(admission.admitted),
            "citations": len(verdicts),
            "citations_verified": sum(verdict.status == "verified" for verdict in verdicts),
        }
        number = 1 + sum(each.round == round_number for each in self)
        candidate = Candidate(self._ledger.folder, name, number, summary | UNTRIED)
        self._record("program", candidate, summary, {SOURCE: source, ADMISSION: admission.model_dump_json(indent=1)})
        self._by_name[name] = candidate

    def add_trial(self, name: str, trial: Trial) -> None:
        candidate, feedback = self[name], trial.feedback
        summary = {
            "search": self._search,
            "status": feedback.status if feedback else "failed_rehearsal",
            "error": trial.rehearsal_failure or next((each.error for each in trial.rehearsed if each.error), ""),
            "balanced_accuracy": feedback and feedback.balanced_accuracy,
            "usable": sum(sign.state == "measured" for sign in feedback.signs) if feedback else 0,
        }
        self._record("trial", candidate, summary, {TRIAL: _StoredTrial(trial=trial).model_dump_json(indent=1)})
        candidate.summary |= summary
        candidate.trial = trial

    def _record(self, kind: str, candidate: Candidate, summary: dict[str, Any], files: dict[str, str]) -> None:
        for suffix, text in files.items():
            write_atomically(candidate.path(suffix), text)
        self._ledger.append(kind, summary, key=candidate.name, files=map(candidate.path, files))
