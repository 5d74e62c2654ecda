"""How everything is stored: as strict records, written atomically, with a format version."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import platformdirs
from pydantic import BaseModel, ConfigDict, ValidationError

from signsmith.errors import InputError
from signsmith.failed_writes import ANOTHER_HOME, writing

DRAFTS = f".{'[0-9a-f]' * 32}.partial"  # matches the files that `writing_atomically` has yet to put in place


class Record(BaseModel):
    """Immutable data that rejects unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, hide_input_in_errors=True)


Stored = TypeVar("Stored", bound=Record)


def sha256(content: bytes | str) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def canonical_json(value: Any) -> str:
    """The one spelling of a value that hashes and signatures cover."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)


def write_atomically(path: Path, content: bytes | str, mode: int = 0o666) -> None:
    with writing_atomically(path, mode) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def writing_atomically(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Leave either the old file or the whole new one, whenever the process dies."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def require_version(found: object, supported: int, what: str) -> None:
    """Refuse a stored format that this release cannot read."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{what} has no valid format version, so signsmith did not write it.")
    if found > supported:
        raise InputError(f"{what} has format version {found}; this release reads up to {supported}. Upgrade signsmith.")


def parse_record(content: bytes, kind: type[Stored], version: int, what: str) -> Stored:
    """A stored JSON record. Its version is read first, so that a newer format is named as such."""
    try:
        fields = json.loads(content)
        require_version(fields.get("version") if isinstance(fields, dict) else None, version, what)
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{what} is damaged at {'.'.join(map(str, first['loc']))[:200]}: {first['msg']}.") from None
    except InputError:
        raise
    except (ValueError, RecursionError):
        raise InputError(f"{what} is damaged: it is not JSON.") from None


def read_record(path: Path, kind: type[Stored], version: int) -> Stored:
    try:
        return parse_record(path.read_bytes(), kind, version, str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def home_path() -> Path:
    """What outlives single runs: the signing key, anchors, reviews, and the counts of openings and feedback."""
    return Path(os.environ.get("SIGNSMITH_HOME") or platformdirs.user_data_dir("signsmith"))


def home_folder() -> Path:
    """The `home_path`, made if need be, for those who write there."""
    with writing(folder := home_path(), ANOTHER_HOME):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def read_text(path: Path, limit: int) -> str:
    """A small file that a user typed."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes.")
    if (text := decode_text(content)) is None:
        raise InputError(f"{path} is not text. Save it as UTF-8.")
    return text


def decode_text(content: bytes) -> str | None:
    """With Unix line ends: by its byte-order mark, as UTF-8, or as Windows-1252. None for what is not text.

    They are tried in that order, because a detector that weighs them sometimes misreads valid UTF-8.
    """
    from bs4 import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup if content else ""
    if text is None or text.count("\0") > len(text) / 20:
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n")
