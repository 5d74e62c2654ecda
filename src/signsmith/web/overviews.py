"""What the first page of each kind of run shows."""

from typing import Any

from signsmith.jobs.refine.approval import status
from signsmith.reports.digest import REASONS, digest_lines
from signsmith.reports.stack import StackLog
from signsmith.storage import Record, read_record
from signsmith.web.run_views import RunView


def overview(run: RunView) -> dict[str, Any]:
    if run.summary.damage:
        return {}
    if run.summary.kind == "refine":
        state = status(run.folder)
        night = state.last_night
        digest, alerts = (list(digest_lines(night)), list(map(str, night.alerts))) if night else ([], [])
        return {"refinement": state, "digest": digest, "alerts": alerts, "reasons": REASONS}
    if run.summary.kind == "benchmark":
        return _benchmark(run)
    log = StackLog(run.folder) if run.summary.kind == "stack" else run.log
    return {"log": log, "notes": log.notes() if run.summary.is_finished else []}


def _benchmark(run: RunView) -> dict[str, Any]:
    from signsmith.evals.report import FORMAT_VERSION, SUMMARY, ArmResult  # brings all that a search needs

    class Shown(Record, extra="ignore"):
        arms: list[ArmResult]
        not_run: dict[str, str]
        notes: list[str]

    return {"benchmark": read_record(run.file(SUMMARY), Shown, FORMAT_VERSION)} if run.has(SUMMARY) else {}
