"""The run's append-only, hash-chained record. Reports and audits are views of it."""

import json
import os
import threading
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from signsmith.errors import InputError
from signsmith.failed_writes import writing
from signsmith.storage import Record, canonical_json, require_version, sha256

FORMAT_VERSION = 1
FILE_NAME = "ledger.jsonl"
GENESIS = "0" * 64


class Entry(Record):
    version: int
    index: int
    time: str
    kind: str
    key: str  # names a step that happens once, so that a resumed run finds it; empty otherwise
    data: dict[str, Any]
    files: dict[str, str]  # path within the run -> SHA-256
    previous: str
    hash: str


class BrokenLedger(InputError):
    """The chain does not hold. `fault` is the name that `audit` reports."""

    def __init__(self, fault: str, detail: str) -> None:
        super().__init__(f"The ledger is damaged ({fault}): {detail}")
        self.fault, self.detail = fault, detail


def entry_hash(fields: dict[str, Any]) -> str:
    return sha256(canonical_json({name: value for name, value in fields.items() if name != "hash"}))


def as_recorded(data: dict[str, Any]) -> dict[str, Any]:
    """As a reader of the ledger will see it."""
    return json.loads(canonical_json(data))


def read_entries(path: Path) -> list[Entry]:
    """Every entry of a ledger whose chain holds; otherwise `BrokenLedger` names the first break."""
    *lines, unfinished = path.read_bytes().split(b"\n")
    if unfinished:
        raise BrokenLedger("ledger-truncated", f"line {len(lines) + 1} is cut short")
    entries = [_parse(line, number) for number, line in enumerate(lines, 1)]
    previous = GENESIS
    for index, entry in enumerate(entries):
        if entry.index != index:
            if any(other.index == index for other in entries):
                raise BrokenLedger("ledger-reordered", f"line {index + 1} holds entry {entry.index + 1}")
            raise BrokenLedger("ledger-line-removed", f"entry {index + 1} is missing")
        if entry.previous != previous:
            raise BrokenLedger("ledger-edited", f"line {index + 1} does not follow from the line before it")
        previous = entry.hash
    return entries


def _parse(line: bytes, number: int) -> Entry:
    try:
        fields = json.loads(line)
        # Comparing the spelling too catches a repeated key, which shows a reader one value and a parser another.
        intact = canonical_json(fields).encode() == line and entry_hash(fields) == fields["hash"]
    except (ValueError, AttributeError, KeyError, RecursionError):
        intact = False
    if not intact:
        raise BrokenLedger("ledger-edited", f"line {number} does not match its hash")
    require_version(fields.get("version"), FORMAT_VERSION, "The ledger")
    try:
        return Entry.model_validate(fields)
    except ValidationError:
        raise BrokenLedger("ledger-edited", f"line {number} is not a ledger entry") from None


class Ledger:
    """Appends to `ledger.jsonl` in a folder, from any thread. An entry is on disk when `append` returns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        self._lock = threading.RLock()
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        with writing(self.path), self.path.open("a+b") as file:
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)  # a kill can leave half a line, which nothing acted on
        self.entries = read_entries(self.path)
        self._by_key = {(entry.kind, entry.key): entry for entry in self.entries if entry.key}

    def append(self, kind: str, data: dict[str, Any], *, key: str = "", files: Iterable[Path] = ()) -> Entry:
        """Record an event and the hashes of its `files`. A `key` that is already recorded returns that entry."""
        with self._lock:
            if recorded := self.find(kind, key):
                return recorded
            fields = {
                "version": FORMAT_VERSION,
                "index": len(self.entries),
                "time": datetime.now(UTC).isoformat(timespec="seconds"),
                "kind": kind,
                "key": key,
                "data": as_recorded(data),
                "files": {path.relative_to(self.folder).as_posix(): sha256(path.read_bytes()) for path in files},
                "previous": self.entries[-1].hash if self.entries else GENESIS,
            }
            fields["hash"] = entry_hash(fields)
            size = self.path.stat().st_size
            try:
                with writing(self.path), self.path.open("ab") as file:
                    file.write(canonical_json(fields).encode() + b"\n")
                    file.flush()
                    os.fsync(file.fileno())
            except BaseException:
                with writing(self.path):
                    os.truncate(self.path, size)  # or, after a full disk, the next entry would follow half a line
                raise
            entry = Entry.model_validate(fields)
            self.entries.append(entry)
            if key:
                self._by_key[kind, key] = entry
            return entry

    def find(self, kind: str, key: str) -> Entry | None:
        return self._by_key.get((kind, key))

    def of_kind(self, kind: str) -> Iterator[Entry]:
        return (entry for entry in self.entries if entry.kind == kind)


def feedback_bits(outbound: list[Entry]) -> int:
    """A call that was sent again carries nothing new."""
    return sum({entry.data["step"]: bits for entry in outbound if (bits := entry.data.get("feedback_bits"))}.values())
