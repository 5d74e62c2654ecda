"""Reads a literature folder, and accounts for every file in it."""

import os
import re
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from signsmith.discovery import modules_defining
from signsmith.errors import InputError
from signsmith.evidence.document import Document
from signsmith.evidence.identifiers import file_id
from signsmith.evidence.readers.fields import BinaryReader, TextReader
from signsmith.storage import decode_text

MAX_FILE_MB = 50
MAX_FILES = 20_000
MAX_CHARACTERS = 200_000_000
_CLUTTER = {"__MACOSX", "Thumbs.db", "desktop.ini"}


@dataclass
class Folder:
    documents: list[Document] = field(default_factory=list)  # ordered by id, so names do not affect any result
    skipped: dict[Path, str] = field(default_factory=dict)  # file -> why; the paths are private


def read_folder(folder: Path) -> Folder:
    """Every work in a folder and its subfolders. Hidden files and operating systems' clutter are not literature."""
    if not folder.is_dir():
        raise InputError(f"The literature folder {folder} is not a folder. Name the folder that holds the papers.")
    result, documents, characters = Folder(), {}, 0
    for path in literature_files(folder, result.skipped):
        try:
            works = read_file(path)
        except InputError as error:
            result.skipped[path] = str(error)
            continue
        documents.update({work.id: work for work in works})
        characters += sum(len(section.text) for work in works for section in work.sections)
        if characters > MAX_CHARACTERS:
            raise InputError(f"{folder} holds over {MAX_CHARACTERS:,} characters. Keep the papers on this task.")
    result.documents = [documents[identity] for identity in sorted(documents)]
    return result


def literature_files(folder: Path, skipped: dict[Path, str]) -> list[Path]:
    def report(error: OSError) -> None:
        skipped[Path(error.filename)] = f"The folder cannot be opened ({error.strerror})."

    files: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=report):
        folders[:], names[:] = (
            [name for name in sorted(entries) if name[0] != "." and name not in _CLUTTER]
            for entries in (folders, names)
        )
        links = [path for name in folders if (path := Path(parent, name)).is_symlink()]
        skipped.update(dict.fromkeys(links, "Links to folders are not followed. Copy the files in."))
        files += (Path(parent, name) for name in names)
        if len(files) > MAX_FILES:
            raise InputError(f"{folder} holds over {MAX_FILES:,} files. Name a folder that holds only literature.")
    return files


def read_file(path: Path) -> list[Document]:
    """The works in one file. An `InputError` says why there are none, without naming the file."""
    readers = [import_module(f"{__package__}.{name}").READER for name in modules_defining(__package__, "READER")]
    reader = next((each for each in readers if path.suffix.lower() in each.suffixes), None)
    if reader is None:
        raise InputError(f"Its format is not supported. Use one of {', '.join(each.title for each in readers)}.")
    content = _content(path)
    if isinstance(reader, BinaryReader):
        return [reader.read(content)]
    text = "\n".join((decode_text(content) or "").splitlines())
    if not text.strip():
        raise InputError("It is empty or not text. Save it as UTF-8.")
    if not reader.trusts_suffix:
        reader = next((each for each in (reader, *readers) if _opens(each, text)), reader)
    works = reader.read(text, file_id(content))
    if not works:
        raise InputError("It holds no records. Export it again.")
    if len(works) == 1:
        return works
    return [work.model_copy(update={"id": f"{work.id}-{number}"}) for number, work in enumerate(works, 1)]


def _content(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise InputError("It is not a regular file.")
        if path.stat().st_size > MAX_FILE_MB * 2**20:
            raise InputError(f"It is larger than {MAX_FILE_MB} MB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"It cannot be opened ({error.strerror}).") from None


def _opens(reader: TextReader | BinaryReader, text: str) -> bool:
    return isinstance(reader, TextReader) and bool(reader.opening and re.search(reader.opening, text[:500]))
