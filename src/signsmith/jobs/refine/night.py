"""`refine`: starts a night or resumes one, and ends it with a digest, a notice and a signed entry."""

import datetime
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from signsmith.boundary.gateway import Gateway
from signsmith.boundary.ledger import Ledger
from signsmith.boundary.messages import NightStatus
from signsmith.errors import InputError, WaitingForReply
from signsmith.jobs.refine.adoption import ADOPTED, adopt
from signsmith.jobs.refine.budget import spent_in
from signsmith.jobs.refine.journal import Journal, night_folder, open_journal
from signsmith.jobs.refine.webhook import notify
from signsmith.jobs.refine.work import Work
from signsmith.progress import Progress, silent
from signsmith.reports.digest import FILE_NAME, NightResult, digest_lines, night_result
from signsmith.runs.folder import PRIVATE
from signsmith.storage import write_atomically
from signsmith.study.settings import Study

UNFINISHED = "The night did not reach its end. The command's own output names the cause, and running it again resumes."
SUSPENDED = "No model is served until a night can refit the champion without its withdrawn signs."


def refine(
    study: Study,
    out: Path | str,
    progress: Progress = silent,
    *,
    champion: Path | None = None,
    today: datetime.date | None = None,
) -> NightResult:
    """One night of refining `study` in the folder `out`. A finished run may supply the first `champion`."""
    date = (today or datetime.date.today()).isoformat()
    identity = {"task": study.task, "ungrounded": study.ungrounded}
    with open_journal(Path(out).absolute(), identity | {"author": study.author_label}) as journal:
        if changed := [name for name, now in identity.items() if journal.entries[0].data["identity"][name] != now]:
            raise InputError(f"{out} refines a study with a different {' and '.join(changed)}. Choose another --out.")
        night = _Night(study, journal, date)
        work = Work(study, journal, night.ledger, night.number, date, progress)
        try:
            if champion and night.number == 1 and not journal.contenders:
                journal.add(adopt(champion, study, night.ledger), night.number, "first", ADOPTED)
            work.run()
        except Exception as error:
            with suppress(Exception):  # on a full disk this fails too, and must not hide the cause
                result = night.break_off("waiting" if isinstance(error, WaitingForReply) else "failed")
                for alert in result.alerts:
                    progress(f"ALERT: {alert.text}")
            raise
        return night.end(work.notes, work.summary)


class _Night:
    def __init__(self, study: Study, journal: Journal, date: str) -> None:
        self._study, self._journal, self._date = study, journal, date
        self.number = len(journal.all("night_ended")) + 1
        self.ledger = Ledger(night_folder(journal.folder, self.number))
        started = {"night": self.number, "date": date, "author": study.author_label}
        self.ledger.append("run_started", {"run": f"{journal.id} night {self.number}", **started}, key="run")
        journal.record("night_started", started, str(self.number))
        if journal.last("night_started")["date"] != date:  # what a service said of a retraction that day is stale
            shutil.rmtree(self.ledger.folder / PRIVATE / "literature-cache", ignore_errors=True)

    def end(self, notes: list[str], summary: dict[str, Any]) -> NightResult:
        """The entry comes last, so that a kill can repeat a notice but cannot lose one."""
        ledger = self.ledger
        notes = notes + [early for entry in ledger.of_kind("search_ended") if (early := entry.data["early"])]
        result = self._report(notes, None)
        rounds = (int(entry.key.split("-")[-2]) for entry in ledger.of_kind("reply"))
        facts = {
            **summary,
            **self._head(),
            "status": result.status,
            "notes": notes,
            "programs": len(list(ledger.of_kind("program"))),
            "rounds_asked": max(rounds, default=0),
        }
        self._journal.record("night_ended", facts)
        self._journal.tidy()
        return result

    def break_off(self, status: NightStatus) -> NightResult:
        """The error's own text stays out of the ledger and the digest, since it may name a patient's file."""
        if self._journal.is_suspended:
            self._journal.alert(self.number, "no_model", SUSPENDED)
        result = self._report([UNFINISHED], status)
        self._journal.record("night_broken_off", self._head() | {"status": status, "notes": [UNFINISHED]})
        return result

    def _head(self) -> dict[str, Any]:
        entries, spent = self.ledger.entries, spent_in(self.ledger).model_dump()
        return {
            "night": self.number,
            "date": self._date,
            "entries": len(entries),
            "head": entries[-1].hash,
            "spent": spent,
        }

    def _report(self, notes: list[str], status: NightStatus | None) -> NightResult:
        def current() -> NightResult:
            return night_result(self._journal, self.number, self._date, spent_in(self.ledger), notes, status)

        variable, gateway = self._study.refine.webhook_variable, Gateway(self.ledger, self._study.network)
        if variable and current().status != "kept" and (problem := notify(variable, gateway, current())):
            self._journal.alert(self.number, "webhook", f"The webhook was not told. {problem}")
        result = current()
        for folder in (self.ledger.folder, self._journal.folder):
            write_atomically(folder / FILE_NAME, "".join(f"{line}\n" for line in digest_lines(result)))
        return result
