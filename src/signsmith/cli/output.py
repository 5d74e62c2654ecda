"""Results go to standard output, as text or as one JSON object; progress and errors go to standard error."""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

import typer
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from signsmith.errors import WaitingForReply

UNGROUNDED = "UNGROUNDED: no sign was checked against the literature."


def _inert(text: str) -> str:
    """Without the control characters with which a title or a file name could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def progress(line: str) -> None:
    sys.stderr.write(f"{_inert(line)}\n")


def answer(result: BaseModel | Mapping[str, Any], as_json: bool, lines: Iterable[str], exit_code: int = 0) -> None:
    # Flushed here, where typer ends quietly if the reader has gone. At exit, Python would complain.
    print(json.dumps(to_jsonable_python(result)) if as_json else _inert("\n".join(lines)), flush=True)
    if exit_code:
        raise typer.Exit(exit_code)


def show(pieces: Iterable[str]) -> None:
    """An answer that is too long to hold."""
    sys.stdout.writelines(map(_inert, pieces))
    sys.stdout.flush()


def fail(message: str, exit_code: int) -> NoReturn:
    progress(message)
    if "--json" in sys.argv:
        status = "waiting" if exit_code == WaitingForReply.exit_code else "failed"
        try:
            print(json.dumps({"status": status, "error": message, "exit_code": exit_code}), flush=True)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
    sys.exit(exit_code)
