"""A run's programs, and how each differs from one of the round before."""

import difflib
from dataclasses import dataclass
from typing import Any

from signsmith.agents.gate import Admission
from signsmith.runs.folder import FINAL
from signsmith.search.candidates import ADMISSION, SOURCE, Candidate, read_candidates
from signsmith.web.run_views import NotFound, RunView

LINE_STYLES = {"+": "added", "-": "removed", "@": "place"}


@dataclass(frozen=True)
class Program:
    """A candidate, named apart from those of the run's other ledgers."""

    id: str
    search: str
    candidate: Candidate


def programs_of(run: RunView) -> list[Program]:
    """The search for the delivered model first."""
    found = []
    for part in run.parts:
        prefix = "" if part.name == "." else f"{part.name}/"
        candidates = read_candidates(part.folder, part.entries)
        found += [Program(prefix + each.name, prefix + each.search, each) for each in candidates]
    return sorted(found, key=lambda each: (each.search != FINAL, each.search, each.candidate.round))


def changes(run: RunView, name: str, against: str | None) -> dict[str, Any]:
    """By default against the program in the same place a round earlier; an empty `against` shows it alone."""
    programs = {each.id: each for each in programs_of(run)}
    if name not in programs or (against and against not in programs):
        raise NotFound("program")
    program, own = programs[name], programs[name].candidate
    earlier = [each for each in programs.values() if each.search == program.search and each.candidate.round < own.round]
    nearest = max(earlier, key=lambda each: (each.candidate.round, each.candidate.number == own.number), default=None)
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
    for suffix in (SOURCE, ADMISSION):
        run.file(program.candidate.path(suffix))  # its name comes from the ledger
    return program.candidate.source, program.candidate.admission
