"""An index's files, its passages and their stems, in SQLite. Passages belong to a file's content, not to its name."""

import json
import re
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signsmith.assistant.answer import IndexedPassage
from signsmith.assistant.terms import roots
from signsmith.errors import InputError
from signsmith.evidence.bm25 import BM25
from signsmith.evidence.chunking import chunks
from signsmith.evidence.document import Document
from signsmith.failed_writes import writing_database
from signsmith.storage import Record, require_version, sha256

FORMAT_VERSION = 1
FILE_NAME = "passages.sqlite"
ID_DIGITS = 15  # hexadecimal; 60 bits fit SQLite's row ids and Qdrant's point ids
PASSAGE_CHARACTERS, MAX_PASSAGE_CHARACTERS = 900, 1125
RANKING = BM25(b=0.75, smooth_idf=False)
HEADING_WEIGHT = 3  # the times that a word of a title or heading counts

_REFERENCES = re.compile(r"(?i)(?:^|> )(?:references|bibliography|works cited)\s*$")
_SCHEMA = """
BEGIN;
CREATE TABLE state (json TEXT);
CREATE TABLE files (path BLOB PRIMARY KEY, content TEXT);
CREATE TABLE passages (id INTEGER PRIMARY KEY, content TEXT, title TEXT, section TEXT, page INT, text TEXT, link TEXT);
CREATE VIRTUAL TABLE stems USING fts5(heading, body);
CREATE INDEX files_by_content ON files (content);
CREATE INDEX passages_by_content ON passages (content);
"""


class IndexState(Record):
    folder: str = ""
    collection: str
    embedder: str = ""
    server: str | None = None  # where the vectors are, if not in the index folder
    revision: int = 0  # tells an open assistant that the index has changed; 0 until the first vectors are whole


class Row(NamedTuple):
    id: int
    content: str
    title: str
    section: str
    page: int | None
    text: str
    link: str


def rows_of(key: str, works: Iterable[Document]) -> list[Row]:
    """One file's passages. None crosses a section or a page."""
    rows = list[Row]()
    for work in works:
        link = f"https://doi.org/{work.doi}" if work.doi else work.url
        for section in work.sections:
            if not _REFERENCES.search(section.heading):  # titles of other works match every question and answer none
                for start, end in chunks(section.text, PASSAGE_CHARACTERS, MAX_PASSAGE_CHARACTERS, even=True):
                    number, text = int(sha256(f"{key} {len(rows)}")[:ID_DIGITS], 16), section.text[start:end]
                    rows.append(Row(number, key, work.title, section.heading, section.page, text, link))
    return rows


class PassageStore:
    """Each call has its own connection, so threads and processes may share an index."""

    def __init__(self, index: Path, *, create: bool = False) -> None:
        self._path = index.absolute() / FILE_NAME
        if create and (not self._path.exists() or not self._path.stat().st_size):
            self._path.touch()
            with self._connection() as database:
                database.executescript(f"{_SCHEMA} PRAGMA user_version = {FORMAT_VERSION};")
                database.execute("INSERT INTO state VALUES (?)", [json.dumps({"collection": uuid.uuid4().hex})])
        if not self._path.is_file():
            raise InputError(f"{index} is not an index. Build one with: signsmith index FOLDER --out {index}")
        require_version(self._rows("PRAGMA user_version")[0][0], FORMAT_VERSION, f"The index {index}")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=rw", uri=True, timeout=60)) as database, database:
                yield database
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_READONLY", "SQLITE_IOERR")):
                with writing_database(self._path):
                    raise
            raise InputError(f"{self._path} cannot be used ({error}). Build the index again in a new folder.") from None

    def _rows(self, query: str, *values: object) -> list[tuple]:
        with self._connection() as database:
            return database.execute(query, values).fetchall()

    @property
    def state(self) -> IndexState:
        return IndexState(**json.loads(self._rows("SELECT json FROM state")[0][0]))

    def update(self, **changes: object) -> None:
        self._rows("UPDATE state SET json = ?", json.dumps(self.state.model_dump() | changes))

    def files(self) -> dict[str, str]:
        """Each file's path within the folder, and the key of its content."""
        return {path.decode(errors="surrogateescape"): key for path, key in self._rows("SELECT * FROM files")}

    def contents(self) -> set[str]:
        return {key for (key,) in self._rows("SELECT DISTINCT content FROM passages")}

    def ids(self) -> set[int]:
        return {number for (number,) in self._rows("SELECT id FROM passages")}

    def twins(self, among: set[int]) -> dict[int, int]:
        """Each other passage that reads just as one of these does, and that one."""
        rows = self._rows("SELECT id, title, section, text FROM passages")
        known = {row[1:]: row[0] for row in rows if row[0] in among}
        return {row[0]: known[row[1:]] for row in rows if row[0] not in among and row[1:] in known}

    def titles(self) -> list[str]:
        return [title for (title,) in self._rows("SELECT DISTINCT title FROM passages")]

    def add(self, rows: Iterable[Row]) -> None:
        """Store whole files' passages."""
        rows = sorted(rows)  # FTS5 writes a new segment whenever an id is lower than the last
        stems = ((row.id, " ".join(roots(f"{row.title} {row.section}")), " ".join(roots(row.text))) for row in rows)
        with self._connection() as database:
            database.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            database.executemany("INSERT INTO stems (rowid, heading, body) VALUES (?, ?, ?)", stems)

    def keep(self, files: dict[str, str]) -> None:
        """Make these the index's files, and drop the passages that none of them holds."""
        orphaned = "FROM passages WHERE content NOT IN (SELECT content FROM files)"
        with self._connection() as database:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("DELETE FROM files")
            rows = ((path.encode(errors="surrogateescape"), key) for path, key in files.items())
            database.executemany("INSERT INTO files VALUES (?, ?)", rows)
            database.execute(f"DELETE FROM stems WHERE rowid IN (SELECT id {orphaned})")
            database.execute(f"DELETE {orphaned}")
            database.execute("INSERT INTO stems (stems) VALUES ('optimize')")

    def passages(self, numbers: Sequence[int]) -> dict[int, IndexedPassage]:
        """Those that exist, in the order asked."""
        rows = self._rows(
            "SELECT passages.id, min(files.path), title, section, page, text, link FROM passages JOIN files "
            "USING (content) WHERE passages.id IN (SELECT value FROM json_each(?)) GROUP BY passages.id",
            json.dumps(list(numbers)),
        )
        folder = Path(self.state.folder)
        found = {
            number: IndexedPassage(
                id=f"{number:0{ID_DIGITS}x}",
                path=str(folder / path.decode(errors="replace")),
                **dict(zip(("title", "section", "page", "text", "link"), fields, strict=True)),
            )
            for number, path, *fields in rows
        }
        return {number: found[number] for number in numbers if number in found}

    def lengths(self) -> dict[int, int]:
        """Each passage's number of stems, in the order of the ids."""
        with self._connection() as database:
            rows = database.execute("SELECT rowid, trim(heading || ' ' || body) FROM stems ORDER BY rowid")
            return {number: stems.count(" ") + bool(stems) for number, stems in rows}

    def postings(self, stems: Sequence[str]) -> list[np.ndarray]:
        """For each stem, a passage's id for each time that it counts there."""
        # As one string, which is read in under half the time that a row for each occurrence takes.
        query = "SELECT group_concat(doc) FROM occurrences WHERE term = ? AND col = ?"

        def counted(stem: str, column: str, times: int) -> np.ndarray:
            (ids,) = database.execute(query, [stem, column]).fetchone()
            return np.fromstring(ids or "", np.int64, sep=",").repeat(times)

        with self._connection() as database:
            database.execute("CREATE VIRTUAL TABLE temp.occurrences USING fts5vocab(main, stems, instance)")
            return [np.append(counted(stem, "heading", HEADING_WEIGHT), counted(stem, "body", 1)) for stem in stems]


class KeywordSearch:
    """BM25 over the passages that an index holds when this is made; an update under way may add others."""

    def __init__(self, store: PassageStore) -> None:
        self._store, lengths = store, store.lengths()
        self._ids, self._lengths = np.array(list(lengths), np.int64), np.array(list(lengths.values()))

    def search(self, stems: Sequence[str], limit: int) -> dict[int, float]:
        """Scores by id, best first."""
        terms = ((1.0, self._positions(ids)) for ids in self._store.postings(stems))
        return {int(self._ids[at]): score for at, score in RANKING.rank(terms, self._lengths, limit).items()}

    def _positions(self, ids: np.ndarray) -> np.ndarray:
        positions = self._ids.searchsorted(ids)
        return positions[self._ids.take(positions, mode="clip") == ids]
