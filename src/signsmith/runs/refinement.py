"""A refinement's folder, and the state that its ledger leads to: which model serves, and why."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from signsmith.boundary.ledger import Entry
from signsmith.storage import Record

JOB = "refine"
Role = Literal["first", "challenger", "withdrawal"]
Reason = Literal["first", "won", "approved", "withdrawal", "rollback"]


class Contender(Record):
    """A model that was made or adopted on some night."""

    night: int
    role: Role
    path: str  # within the refinement's folder
    sha256: str
    fingerprint: str
    signs: int
    made_from: str  # a hash of its development data and recipe
    validation: float | None  # on development data


def night_folder(folder: Path, night: int) -> Path:
    return folder / "nights" / f"{night:04}"


def is_refinement(entries: Sequence[Entry]) -> bool:
    return bool(entries) and entries[0].data["identity"].get("job") == JOB


class History:
    """The state that some entries lead to."""

    def __init__(self, folder: Path, entries: list[Entry]) -> None:
        self.folder, self.entries = folder, entries

    def all(self, kind: str, night: int | None = None) -> list[dict[str, Any]]:
        return [each.data for each in self.entries if each.kind == kind and night in (None, each.data.get("night"))]

    def last(self, kind: str, night: int | None = None) -> dict[str, Any]:
        return found[-1] if (found := self.all(kind, night)) else {}

    @property
    def contenders(self) -> dict[str, Contender]:
        return {each["path"]: Contender.model_validate(each) for each in self.all("model")}

    @property
    def champion(self) -> Contender | None:
        return self.contenders.get(self.last("champion").get("model", ""))

    @property
    def deployed(self) -> Contender | None:
        """The champion, unless it is suspended: it holds a withdrawn sign, and has yet to be refitted without it."""
        changes = [each.kind for each in self.entries if each.kind in ("champion", "suspended")]
        return None if changes[-1:] == ["suspended"] else self.champion

    @property
    def is_suspended(self) -> bool:
        return self.deployed != self.champion

    @property
    def waiting(self) -> Contender | None:
        """The challenger that won, and that a person has yet to approve or decline."""
        path = self.last("waiting").get("model", "")
        is_settled = any(each["model"] == path for each in self.all("champion") + self.all("declined"))
        return None if is_settled else self.contenders.get(path)

    @property
    def latest(self) -> Contender | None:
        """Where the search goes on from: the newest challenger, unless a person has turned away from it."""
        for entry in reversed(self.entries):
            if entry.kind == "model" and entry.data["role"] != "withdrawal":
                return Contender.model_validate(entry.data)
            if entry.kind == "declined" or (entry.kind == "champion" and entry.data["reason"] == "rollback"):
                return self.champion
        return None

    @property
    def in_use(self) -> list[Contender]:
        return list({each.path: each for each in (self.champion, self.waiting, self.latest) if each}.values())

    @property
    def kept(self) -> set[str]:
        """The models whose files stay: those in use, and all that ever reigned."""
        return {each.path for each in self.in_use} | {each["model"] for each in self.all("champion") if each["model"]}

    @property
    def reign_tests(self) -> list[dict[str, Any]]:
        """The tests opened since a challenger last won one."""
        since = max((each["night"] for each in self.all("comparison") if each["won"]), default=0)
        return [each for each in self.all("comparison_opened") if each["night"] > since]
