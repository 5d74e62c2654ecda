"""Runs of every kind, as their ledgers tell of them."""

import functools
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, HTTPException, Request

from signsmith.assistant.store import FILE_NAME as INDEX_FILE
from signsmith.auditing.integrity import listed
from signsmith.boundary.ledger import FILE_NAME as LEDGER
from signsmith.boundary.ledger import Entry, read_entries
from signsmith.errors import InputError
from signsmith.metrics.bootstrap import Interval
from signsmith.models.loading import load_model
from signsmith.models.signs import Manifest
from signsmith.reports.run_log import RunLog
from signsmith.runs.folder import model_path
from signsmith.web.folders import file_stamp, folders_under, ledgers_of, shareable

KINDS = {
    "run": "Sign search",
    "evolve": "Architecture search",
    "stack": "Stack",
    "refine": "Nightly refinement",
    "benchmark": "Benchmark",
}
HEADLINES = {"scores": "balanced_accuracy", "target_scores": "macro_f1"}  # by the kind of entry
LATELY = timedelta(minutes=10)


class NotFound(HTTPException):
    def __init__(self, what: str) -> None:
        super().__init__(404, f"There is no such {what} here.")


@dataclass(frozen=True)
class RunSummary:
    name: str
    task: str = ""
    kind: str = "run"
    author: str = ""
    ungrounded: bool = False
    changed: str = ""
    is_finished: bool = False
    metric: str = ""
    score: Interval | None = None
    damage: str = ""

    @property
    def changed_lately(self) -> bool:
        """Perhaps at work in another process. Trying its lock could make that process fail."""
        is_open = bool(self.changed) and not self.is_finished
        return is_open and datetime.now(UTC) - datetime.fromisoformat(self.changed) < LATELY


class Subledger(NamedTuple):
    """A ledger within a run: its own, a night's, or a search's."""

    name: str
    folder: Path
    entries: list[Entry]


@functools.lru_cache(maxsize=16)
def _signs(path: Path, stamp: object) -> Manifest | None:
    model = load_model(path).sign_model
    return model.manifest if model else None


@functools.lru_cache(maxsize=4096)
def _summary(name: str, folder: Path, stamp: object) -> RunSummary:
    try:
        entries = read_entries(folder / LEDGER)
        identity, latest = entries[0].data["identity"], {entry.kind: entry.data for entry in entries}
        kind = identity.get("job", "benchmark" if "benchmark" in identity else "run")
        scored = [(metric, latest[each]["overall"][metric]) for each, metric in HEADLINES.items() if each in latest]
        nights = [entry.kind for entry in entries if entry.kind.startswith("night_")]
        return RunSummary(
            name=name,
            task=identity["task"],
            kind=kind if kind in KINDS else "run",
            author=latest.get("night_started", identity).get("author", ""),
            ungrounded=identity["ungrounded"],
            changed=datetime.fromisoformat(entries[-1].time).astimezone(UTC).isoformat(),
            is_finished="run_finished" in latest or nights[-1:] == ["night_ended"],
            metric=scored[0][0] if scored else "",
            score=Interval.model_validate(scored[0][1]) if scored else None,
        )
    except (InputError, OSError) as error:
        return RunSummary(name, damage=str(error))
    except (LookupError, TypeError, AttributeError, ValueError):
        return RunSummary(name, damage="Its ledger is not that of a run.")


def is_run(folder: Path) -> bool:
    ledger = shareable(folder, LEDGER)
    return bool(ledger and ledger.is_file() and ledger.stat().st_size and not (folder / INDEX_FILE).exists())


def list_runs(root: Path) -> list[RunSummary]:
    """The latest first."""
    found = (folder for folder, files in folders_under(root) if LEDGER in files and is_run(folder))
    summaries = [_summary(it.relative_to(root).as_posix(), it, file_stamp(it / LEDGER)) for it in found]
    return sorted(summaries, key=lambda each: each.changed, reverse=True)


class RunView:
    def __init__(self, root: Path, name: str) -> None:
        if (folder := shareable(root, name)) is None or not is_run(folder):
            raise NotFound("run")
        self.name, self.folder, self._ledgers = folder.relative_to(root).as_posix(), folder, ledgers_of(folder)
        self.summary = _summary(self.name, folder, file_stamp(folder / LEDGER))

    @functools.cached_property
    def log(self) -> RunLog:
        if self.summary.damage:
            raise InputError(self.summary.damage)
        return RunLog(self.folder)

    @functools.cached_property
    def parts(self) -> list[Subledger]:
        return [
            Subledger(ledger.parent.relative_to(self.folder).as_posix(), ledger.parent, read_entries(ledger))
            for ledger in self._ledgers
        ]

    @functools.cached_property
    def signs(self) -> Manifest | None:
        """Those of the model that it delivers."""
        path = model_path(self.folder)
        return _signs(path, file_stamp(path)) if path.is_file() else None

    def file(self, name: str | Path) -> Path:
        if (path := shareable(self.folder, name)) is None or not path.is_file():
            raise NotFound("file")
        return path

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def recorded(self, kind: str) -> list[dict[str, Any]]:
        """From all its ledgers, each with where it stands."""
        return [each | {"part": part.name} for part in self.parts for each in listed(part.entries, kind)]


def _named(request: Request, name: str) -> RunView:
    return RunView(request.app.state.shared.runs, name)


Run = Annotated[RunView, Depends(_named)]
