"""Builds an index from a literature folder, or brings one up to date. An interrupted build resumes."""

import hashlib
from contextlib import closing
from functools import cache, cached_property, partial
from pathlib import Path

from filelock import FileLock, Timeout

from signsmith.assistant.consent import Consent, Permission
from signsmith.assistant.encoders import DEFAULT_EMBEDDER, Embedder, open_embedder
from signsmith.assistant.qdrant import QdrantCollection
from signsmith.assistant.services import LlamaParse, UnreadableFile, open_gateway
from signsmith.assistant.settings import DEFAULTS, AssistantSettings
from signsmith.assistant.store import FILE_NAME, PassageStore, Row, rows_of
from signsmith.assistant.vectors import FILE_NAME as VECTORS
from signsmith.assistant.vectors import MatrixWriter
from signsmith.errors import InputError
from signsmith.evidence.document import Document
from signsmith.evidence.readers.folder import MAX_FILE_MB, literature_files, read_file
from signsmith.failed_writes import cause_and_fix
from signsmith.progress import Progress, silent
from signsmith.storage import Record

LOCK_NAME = ".index.lock"
LLAMAPARSE = "llamaparse"
BATCH = 64
ROWS_A_COMMIT = 5000
MAX_PASSAGES = 500_000


class IndexSummary(Record):
    index: str
    files: int
    passages: int
    added: int
    changed: int
    removed: int
    unchanged: int
    embedded: int  # passages, in this call
    skipped: dict[str, str]  # a path within the folder -> why
    embedder: str


def build_index(
    folder: Path,
    out: Path,
    settings: AssistantSettings = DEFAULTS,
    progress: Progress = silent,
    *,
    consent: Consent = None,
) -> IndexSummary:
    """Index a literature folder. Call it again to resume, or to follow changes in the folder.

    Parameters
    ----------
    folder : Path
        Textbooks and articles. Subfolders are read too.
    out : Path
        The index's folder: new, empty, or an earlier index.
    settings : AssistantSettings, optional
        By default, nothing leaves the machine.
    progress : callable, optional
        Called with each line of progress.
    consent : str or iterable of str, optional
        The digests of the messages that the user agreed to. LlamaParse and a Qdrant server on another machine raise
        `ConsentRequired` until it covers theirs.

    Returns
    -------
    IndexSummary
        Counts of files and passages, and each skipped file with its reason.

    Examples
    --------
    >>> summary = build_index(Path("textbooks"), Path("index"), progress=print)
    """
    folder, out = Path(folder).resolve(), Path(out).resolve()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder that holds the textbooks and articles.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        if not (out / FILE_NAME).exists() and any(not entry.name.startswith(".") for entry in out.iterdir()):
            raise InputError(f"{out} holds other files and is not an index. Name a new or empty folder.")
    except OSError as error:
        raise InputError(f"{out} cannot be the index folder: {cause_and_fix(error)}") from None
    try:
        with FileLock(out / LOCK_NAME, timeout=0):
            return _Build(folder, out, settings, progress, Permission(consent, settings.trusted)).run()
    except Timeout:
        raise InputError(f"Another process is building {out}. Wait for it to finish.") from None


class _Build:
    def __init__(
        self, folder: Path, out: Path, settings: AssistantSettings, progress: Progress, permission: Permission
    ) -> None:
        self._folder, self._out, self._settings = folder, out, settings
        self._progress, self._permission = progress, permission
        self._store = PassageStore(out, create=True)
        self._model = settings.embedder or self._store.state.embedder or DEFAULT_EMBEDDER
        self._gateway = cache(partial(open_gateway, out, settings.network))
        self._parser = LlamaParse(settings.llamaparse, self._gateway()) if settings.llamaparse else None
        self._skipped: dict[Path, str] = {}
        self._reported = ("", 0)

    @cached_property
    def _embedder(self) -> Embedder:
        return open_embedder(self._model, self._settings)

    def run(self) -> IndexSummary:
        store, server = self._store, self._settings.qdrant
        state, before = store.state, store.files()
        if self._model != state.embedder:
            _ = self._embedder  # a wrong name fails before anything is changed
        files = self._read(self._survey())
        skipped = {str(path.relative_to(self._folder)): why for path, why in sorted(self._skipped.items())}
        if not files:  # more likely a wrong or unmounted folder than a wish to empty the index
            first = "".join(f" {name}: {why}" for name, why in list(skipped.items())[:3])
            raise InputError(f"{self._folder} holds no literature that can be read, so nothing was changed.{first}")
        vectors = QdrantCollection(state.collection, server, self._gateway()) if server else MatrixWriter(self._out)
        with closing(vectors):
            embedded = self._update(vectors, files)
        store.update(revision=state.revision + 1)
        unchanged = sum(before.get(path) == key for path, key in files.items())
        return IndexSummary(
            index=str(self._out),
            files=len(files),
            passages=len(store.ids()),
            added=len(files.keys() - before.keys()),
            changed=len(files.keys() & before.keys()) - unchanged,
            removed=len(before.keys() - files.keys()),
            unchanged=unchanged,
            embedded=embedded,
            skipped=skipped,
            embedder=self._model,
        )

    def _survey(self) -> dict[Path, str]:
        digests = {}
        for path in literature_files(self._folder, self._skipped):
            if path.is_relative_to(self._out):
                continue
            try:
                if not path.is_file() or path.stat().st_size > MAX_FILE_MB * 2**20:
                    read_file(path)  # says why not
                with path.open("rb") as file:
                    digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
            except InputError as error:
                self._skipped[path] = str(error)
            except OSError as error:
                self._skipped[path] = f"It cannot be opened ({error.strerror})."
        return digests

    def _read(self, digests: dict[Path, str]) -> dict[str, str]:
        parser, known, count = self._parser, self._store.contents(), len(self._store.ids())
        readers = {path: LLAMAPARSE if parser and path.suffix.lower() == ".pdf" else path.suffix for path in digests}
        keys = {path: f"{digests[path]} {reader.lower()}" for path, reader in readers.items()}
        uploads = {path: digests[path] for path in keys if readers[path] == LLAMAPARSE and keys[path] not in known}
        if parser:
            self._permission.require(parser.outgoing(path.name, digest) for path, digest in uploads.items())
        unsaved = list[Row]()
        for done, (path, key) in enumerate(keys.items(), 1):
            is_uploaded = path in uploads
            if key not in known:
                if rows := rows_of(key, self._works(path, parser if is_uploaded else None)):
                    known.add(key)
                    unsaved += rows
                    count += len(rows)
                else:
                    self._skipped.setdefault(path, "It holds no text, only a record. Add the abstract or the article.")
            if is_uploaded or len(unsaved) >= ROWS_A_COMMIT or done == len(keys):  # an upload is never paid for twice
                self._store.add(unsaved)
                unsaved.clear()
            if count > MAX_PASSAGES:
                raise InputError(f"{self._folder} holds over {MAX_PASSAGES:,} passages. Index it in parts.")
            self._report("Reading", done, len(keys))
        return {path.relative_to(self._folder).as_posix(): key for path, key in keys.items() if key in known}

    def _works(self, path: Path, parser: LlamaParse | None) -> list[Document]:
        try:
            works = [parser.read(path.read_bytes())] if parser else read_file(path)
        except InputError as error:
            if parser and not isinstance(error, UnreadableFile):
                raise  # a wrong key is not this file's fault
            self._skipped[path] = str(error)
            return []
        standing = [work for work in works if work.retraction != "retracted"]
        if len(standing) < len(works):
            self._skipped[path] = f"{len(works) - len(standing)} of its {len(works)} works are marked as retracted."
        return standing

    def _update(self, vectors: QdrantCollection | MatrixWriter, files: dict[str, str]) -> int:
        """Make the store and the vectors hold exactly these files' passages, and count those newly embedded."""
        store, place = self._store, self._settings.qdrant.url if self._settings.qdrant else None
        held = vectors.ids() if (store.state.embedder, store.state.server) == (self._model, place) else set()
        if store.files() != files or store.contents() != set(files.values()):
            if held and isinstance(vectors, MatrixWriter):
                vectors.copy(store.twins(held))  # one corrected page must not cost a whole book's embeddings
                held = vectors.ids()
            store.keep(files)
        store.update(folder=str(self._folder))
        wanted = store.ids()
        missing = list(store.passages(sorted(wanted - held)).values())
        if missing and isinstance(vectors, QdrantCollection):
            text = "\n\n".join(f"{passage.title}\n{passage.section}\n{passage.text}" for passage in missing)
            vectors.require(self._permission, "to store these passages and their embeddings", text)
        if not held:
            vectors.start_afresh(self._embedder.width)
            (self._out / VECTORS).unlink(missing_ok=True)
            store.update(embedder=self._model, server=place, revision=0)
        vectors.remove(held - wanted)
        for start in range(0, len(missing), BATCH):
            batch = missing[start : start + BATCH]
            vectors.add(batch, self._embedder.embed([passage.with_heading for passage in batch]))
            self._report("Embedding", start + len(batch), len(missing))
        return len(missing)

    def _report(self, stage: str, done: int, total: int) -> None:
        if (tenth := (stage, 10 * done // total)) != self._reported:
            self._reported = tenth
            self._progress(f"{stage}: {done:,} of {total:,}")
