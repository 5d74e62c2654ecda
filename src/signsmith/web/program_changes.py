"""A run's programs, and how each differs from one of the round before."""

import difflib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signsmith.agents.gate import Admission, program_path, read_admission
from signsmith.runs.folder import FINAL
from signsmith.web.errors import NotFound
from signsmith.web.run_views import RunView

LINE_STYLES = {"+": "added", "-": "removed", "@": "place"}


@dataclass(frozen=True)
class Program:
    id: str
    key: str
    folder: Path
    search: str
    round: int
    number: int  # within its round, from 1
    facts: dict[str, Any]


def programs_of(run: RunView) -> list[Program]:
    """The search for the delivered model first."""
    found = []
    for part in run.parts:
        trials = {entry.key: entry.data for entry in part.entries if entry.kind == "trial"}
        prefix, counts = "" if part.name == "." else f"{part.name}/", dict[tuple[str, int], int]()
        for entry in (entry for entry in part.entries if entry.kind == "program"):
            place = search, round_number = entry.data["search"], entry.data["round"]
            counts[place] = counts.get(place, 0) + 1
            facts = entry.data | trials.get(entry.key, {})
            found.append(
                Program(prefix + entry.key, entry.key, part.folder, prefix + search, round_number, counts[place], facts)
            )
    return sorted(found, key=lambda each: (each.search != FINAL, each.search, each.round))


def changes(run: RunView, name: str, against: str | None) -> dict[str, Any]:
    """By default against the program in the same place a round earlier; an empty `against` shows it alone."""
    programs = {each.id: each for each in programs_of(run)}
    if name not in programs or (against and against not in programs):
        raise NotFound("program")
    program = programs[name]
    earlier = [each for each in programs.values() if each.search == program.search and each.round < program.round]
    nearest = max(earlier, key=lambda each: (each.round, each.number == program.number), default=None)
    before = nearest if against is None else programs.get(against)
    (source, admission), (old_source, old) = _read(run, program), _read(run, before) if before else ("", Admission())
    now, then = ({each.sign.name: each.sign.digest for each in one.decisions} for one in (admission, old))
    lines = list(difflib.unified_diff(old_source.splitlines(), source.splitlines(), lineterm=""))[2:] if before else []
    return {
        "program": program,
        "before": before,
        "earlier": earlier,
        "source": source,
        "difference": [(LINE_STYLES.get(line[:1], ""), line) for line in lines],
        "refused": [each for each in admission.decisions if each.refusal],
        "signs": {
            "New": [sign for sign in now if sign not in then],
            "Rewritten": [sign for sign in now if then.get(sign, now[sign]) != now[sign]],
            "Dropped": [sign for sign in then if sign not in now],
            "Unchanged": [sign for sign in now if then.get(sign) == now[sign]],
        },
    }


def _read(run: RunView, program: Program) -> tuple[str, Admission]:
    run.file(program_path(program.folder, program.key, ".signs.json"))  # its name comes from the ledger
    source = run.file(program_path(program.folder, program.key)).read_text("utf-8", errors="replace")
    return source, read_admission(program.folder, program.key)
