"""What a person does with a refinement: look at it, approve or decline a challenger, roll back."""

from pathlib import Path
from typing import Any

from signsmith.boundary.ledger import read_entries
from signsmith.cohort.words import first_few
from signsmith.errors import InputError
from signsmith.jobs.refine.journal import Journal, open_journal
from signsmith.jobs.refine.withdrawal import Barred, retained_signs
from signsmith.reports.digest import NightResult, Spending, Test, night_result, test_on
from signsmith.runs.folder import require_run
from signsmith.runs.refinement import Contender, History, is_refinement
from signsmith.storage import Record


class Status(Record):
    champion: Contender | None
    suspended: bool  # the champion holds a withdrawn sign, so no model is served
    waiting: Contender | None
    waiting_test: Test | None
    champions: list[dict[str, Any]]  # every change, oldest first
    last_night: NightResult | None


def status(folder: Path | str) -> Status:
    """It takes no lock, so it answers while a night is under way."""
    folder = Path(folder).absolute()
    if not is_refinement(entries := read_entries(require_run(folder))):
        raise InputError(f"{folder} is not a refinement. Give the folder that signsmith refine writes to.")
    history, last_night = History(folder, entries), None
    if ends := [each for each in entries if each.kind in ("night_ended", "night_broken_off")]:
        end, then = ends[-1].data, History(folder, entries[: ends[-1].index + 1])
        last_night = night_result(
            then, end["night"], end["date"], Spending(**end["spent"]), end["notes"], end["status"]
        )
    return Status(
        champion=history.champion,
        suspended=history.is_suspended,
        waiting=history.waiting,
        waiting_test=test_on(history, history.last("waiting")["night"]) if history.waiting else None,
        champions=[{"time": each.time, **each.data} for each in entries if each.kind == "champion"],
        last_night=last_night,
    )


def approve(folder: Path | str, by: str, *, decline: bool = False) -> Status:
    """Decide on the challenger that has won and is waiting."""
    with open_journal(Path(folder).absolute()) as journal:
        if (waiting := journal.waiting) is None:
            raise InputError(f"No challenger in {folder} is waiting for approval.")
        if decline:
            journal.record("declined", {"model": waiting.path, "by": by})
        else:
            _require_standing(journal, waiting)
            journal.promote(waiting, "approved", by=by)
    return status(folder)


def roll_back(folder: Path | str, by: str) -> Status:
    """Bring back the champion before this one. Each further call goes one further back."""
    with open_journal(Path(folder).absolute()) as journal:
        line: list[str] = []
        for change in journal.all("champion"):
            line = line[:-1] if change["reason"] == "rollback" else [*line, change["model"]]
        if len(line) < 2 or not line[-2]:
            raise InputError(f"{folder} has no earlier champion to go back to.")
        _require_standing(journal, earlier := journal.contenders[line[-2]])
        journal.promote(earlier, "rollback", by=by)
    return status(folder)


def _require_standing(journal: Journal, contender: Contender) -> None:
    model = journal.load(contender)
    barred = Barred(journal, model.manifest.task, model.manifest.classes)
    if names := [each.sign.name for each in retained_signs(model) if each in barred]:
        raise InputError(f"The model of night {contender.night} cannot reign: {first_few(names)} must stay withdrawn.")
