"""What is counted across all runs on this machine: openings of test data, bits of feedback, reviewers' decisions.

Counts belong to images, by the hash of their pixels, so that renaming, adding or removing files resets nothing.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

from signsmith.errors import BudgetSpent
from signsmith.failed_writes import ANOTHER_HOME, require_writable, writing_database
from signsmith.programs.sign import Sign
from signsmith.storage import canonical_json, home_folder, home_path, require_version, sha256

FORMAT_VERSION = 1
FILE_NAME = "registry.sqlite"
SCHEMA = """
    CREATE TABLE IF NOT EXISTS members (images TEXT, image TEXT, PRIMARY KEY (images, image)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS events (kind TEXT, name TEXT, images TEXT, amount INTEGER, PRIMARY KEY (kind, name));
    CREATE TABLE IF NOT EXISTS reviews (task TEXT, classes TEXT, name TEXT, digest TEXT, accepted INTEGER);
    CREATE INDEX IF NOT EXISTS by_image ON members (image);
"""
Kind = Literal["opening", "feedback", "development"]


@contextmanager
def _connection(path: Path) -> Iterator[tuple[sqlite3.Connection, bool]]:
    """With whether it has no tables yet."""
    with (
        writing_database(path, ANOTHER_HOME),
        closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database,
    ):
        if version := database.execute("PRAGMA user_version").fetchone()[0]:
            require_version(version, FORMAT_VERSION, str(path))
        yield database, not version


def _rows(query: str, *values: str) -> list[Any]:
    """Reading writes nothing, so it works in a home that is read-only, or that was never made."""
    try:
        (path := home_path() / FILE_NAME).stat()
    except FileNotFoundError:
        return []
    with _connection(path) as (database, is_new):
        return [] if is_new else database.execute(query, values).fetchall()


def require_counting() -> None:
    """That events can be counted, for a job to ask before its slow work."""
    require_writable(home_folder(), ANOTHER_HOME)
    with _transaction() as database:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")  # a write that changes nothing


@contextmanager
def _transaction() -> Iterator[sqlite3.Connection]:
    with _connection(home_folder() / FILE_NAME) as (database, is_new):
        if is_new:
            database.executescript(f"{SCHEMA} PRAGMA user_version = {FORMAT_VERSION};")
        database.execute("BEGIN IMMEDIATE")
        yield database
        database.execute("COMMIT")


def _image_set(database: sqlite3.Connection, digests: Iterable[str]) -> str:
    members = sorted({digest[:24] for digest in digests})
    name = sha256("".join(members))[:16]
    if not database.execute("SELECT 1 FROM members WHERE images = ?", (name,)).fetchone():
        database.executemany("INSERT INTO members VALUES (?, ?)", ((name, member) for member in members))
    return name


def _largest_total(database: sqlite3.Connection, kind: Kind, images: str) -> int:
    query = """
        WITH totals AS (SELECT images, SUM(amount) AS amount FROM events WHERE kind = ? GROUP BY images)
        SELECT SUM(totals.amount) AS total FROM members AS asked
        JOIN members AS other ON other.image = asked.image JOIN totals ON totals.images = other.images
        WHERE asked.images = ? GROUP BY asked.image ORDER BY total DESC LIMIT 1
    """
    return (database.execute(query, (kind, images)).fetchone() or [0])[0]


def count(kind: Kind, name: str, digests: Iterable[str], amount: int = 1, limit: int | None = None) -> int:
    """Add an event, once for each name, and return the largest total among these images. Past `limit`, add nothing."""
    with _transaction() as database:
        images = _image_set(database, digests)
        added = database.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)", (kind, name, images, amount))
        total = _largest_total(database, kind, images)
        if limit is not None and added.rowcount and total > limit:
            raise BudgetSpent(f"The bound of {limit:,} bits of {kind} about these images is reached.")
        return total


def total(kind: Kind, digests: Iterable[str]) -> int:
    return max(totals_by_image(kind, digests, besides=""), default=0)


def totals_by_image(kind: Kind, digests: Iterable[str], besides: str) -> list[int]:
    """Each image's own total, less the event named `besides`."""
    query = """
        WITH totals AS (SELECT images, SUM(amount) AS amount FROM events WHERE kind = ? AND name != ? GROUP BY images)
        SELECT image, SUM(amount) FROM totals JOIN members USING (images) GROUP BY image
    """
    totals = dict(_rows(query, kind, besides))
    return [totals.get(digest[:24], 0) for digest in digests]


def concerned(kind: Kind, name: str, digests: Iterable[str]) -> list[bool]:
    """Whether an event concerned each of these images."""
    query = "SELECT image FROM members JOIN events USING (images) WHERE kind = ? AND name = ?"
    members = {image for (image,) in _rows(query, kind, name)}
    return [digest[:24] in members for digest in digests]


def overlap(kind: Kind, name: str, digests: Iterable[str]) -> int:
    """How many of these images an event concerned."""
    return sum(concerned(kind, name, digests))


def size(kind: Kind, name: str) -> int:
    """How many distinct images an event concerned; 0 if it is not recorded here."""
    with _transaction() as database:
        query = "SELECT COUNT(*) FROM members JOIN events USING (images) WHERE kind = ? AND name = ?"
        return database.execute(query, (kind, name)).fetchone()[0]


def _scope(task: str, classes: Sequence[str]) -> tuple[str, str]:
    return task.casefold(), canonical_json(sorted(name.casefold() for name in classes))


def record_review(task: str, classes: Sequence[str], sign: Sign, accepted: bool) -> None:
    with _transaction() as database:
        row = (*_scope(task, classes), sign.name.casefold(), sign.digest, accepted)
        database.execute("INSERT INTO reviews VALUES (?, ?, ?, ?, ?)", row)


def rejected(task: str, classes: Sequence[str]) -> set[str]:
    """The names and digests of the signs whose latest review, for this task or these classes, is a rejection."""
    query = "SELECT name, digest, accepted FROM reviews WHERE task = ? OR classes = ? ORDER BY rowid"
    latest = {key: accepted for *keys, accepted in _rows(query, *_scope(task, classes)) for key in keys}
    return {key for key, accepted in latest.items() if not accepted}
