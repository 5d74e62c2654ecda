"""One night of a refinement: its own ledger, and how it ends, with a digest, a notice and a signed entry."""

import shutil
from typing import Any

from signsmith.agents.steps import replies_by_round
from signsmith.boundary.gateway import Gateway
from signsmith.boundary.ledger import Ledger
from signsmith.boundary.messages import AlertKind, NightStatus
from signsmith.jobs.refine.budget import spent_in
from signsmith.jobs.refine.journal import Journal
from signsmith.jobs.refine.webhook import notify
from signsmith.progress import Progress
from signsmith.reports.digest import FILE_NAME, NightResult, digest_lines, night_result
from signsmith.runs.folder import PRIVATE
from signsmith.runs.refinement import night_folder
from signsmith.storage import sha256, write_atomically
from signsmith.study.settings import Study

UNFINISHED = "The night did not reach its end. The command's own output names the cause, and running it again resumes."
SUSPENDED = "No model is served until a night can refit the champion without its withdrawn signs."


class Night:
    """Starts the next night, or resumes one. Later nights compare themselves with its `summary`."""

    def __init__(self, study: Study, journal: Journal, date: str, progress: Progress) -> None:
        self.study, self.journal, self.date, self.progress = study, journal, date, progress
        self.number, self.before = len(journal.all("night_ended")) + 1, journal.last("night_ended")
        self.notes: list[str] = []
        self.summary: dict[str, Any] = {"stamp": "", "searched": self.before.get("searched", ""), "unchecked": 0}
        self.ledger = Ledger(night_folder(journal.folder, self.number))
        started = {"night": self.number, "date": date, "author": study.author_label}
        self.ledger.append("run_started", {"run": f"{journal.id} night {self.number}", **started}, key="run")
        journal.record("night_started", started, str(self.number))
        if journal.last("night_started")["date"] != date:  # what a service said of a retraction that day is stale
            shutil.rmtree(self.ledger.folder / PRIVATE / "literature-cache", ignore_errors=True)

    def alert(self, kind: AlertKind, text: str, about: str = "") -> None:
        """Raised once for each thing that it is `about`; by default, once a night."""
        key = f"{kind} {sha256(about or f'{self.number}{text}')}"
        self.journal.record("alert", {"night": self.number, "kind": kind, "text": text}, key)

    def end(self) -> NightResult:
        """The entry comes last, so that a kill can repeat a notice but cannot lose one."""
        ledger = self.ledger
        notes = self.notes + [early for entry in ledger.of_kind("search_ended") if (early := entry.data["early"])]
        result = self._report(notes, None)
        facts = {
            **self.summary,
            **self._head(),
            "status": result.status,
            "notes": notes,
            "programs": len(list(ledger.of_kind("program"))),
            "rounds_asked": max(replies_by_round(ledger.entries, "queries", "programs"), default=0),
        }
        self.journal.record("night_ended", facts)
        self.journal.tidy()
        return result

    def break_off(self, status: NightStatus) -> None:
        """The error's own text stays out of the ledger and the digest, since it may name a patient's file."""
        if self.journal.is_suspended:
            self.alert("no_model", SUSPENDED)
        result = self._report([UNFINISHED], status)
        self.journal.record("night_broken_off", self._head() | {"status": status, "notes": [UNFINISHED]})
        for alert in result.alerts:
            self.progress(f"ALERT: {alert.text}")

    def _head(self) -> dict[str, Any]:
        head = {"entries": len(self.ledger.entries), "head": self.ledger.entries[-1].hash}
        return {"night": self.number, "date": self.date, **head, "spent": spent_in(self.ledger).model_dump()}

    def _report(self, notes: list[str], status: NightStatus | None) -> NightResult:
        def current() -> NightResult:
            return night_result(self.journal, self.number, self.date, spent_in(self.ledger), notes, status)

        variable, gateway = self.study.refine.webhook_variable, Gateway(self.ledger, self.study.network)
        if variable and current().status != "kept" and (problem := notify(variable, gateway, current())):
            self.alert("webhook", f"The webhook was not told. {problem}")
        result = current()
        for folder in (self.ledger.folder, self.journal.folder):
            write_atomically(folder / FILE_NAME, "".join(f"{line}\n" for line in digest_lines(result)))
        return result
