"""Runs that were started from the app. Each is `signsmith run` in a process of its own, so predictions stay quick."""

import itertools
import os
import re
import subprocess
import sys
import threading
from collections import deque
from pathlib import Path
from typing import Any

from pydantic import Field

from signsmith.errors import NO_MODEL, InputError
from signsmith.runs.folder import require_free
from signsmith.storage import Record
from signsmith.study.loading import load_study
from signsmith.study.options import SETTING_OF
from signsmith.study.settings import Study
from signsmith.web.folders import shareable, typed_path
from signsmith.web.run_views import is_run

TOKEN_VARIABLE = "SIGNSMITH_TOKEN"
MAX_RUNNING, LINES_KEPT, STOP_SECONDS = 4, 200, 30


class RunForm(Record, defer_build=False, str_strip_whitespace=True, str_max_length=2000):
    """The form for a new run. What is left empty keeps the study's own value. No server's address can be typed."""

    source: str = ""
    task: str = ""
    author: str = ""
    literature: str = ""
    public_names: str = Field(default="", max_length=20_000)
    offline: bool = False
    ungrounded: bool = False
    rounds: str = ""
    programs: str = ""
    name: str = ""
    agreed: str = Field(default="", exclude=True)  # a digest of the estimate and the text that were shown

    def options(self, data: Path, sandbox: str) -> dict[str, Any]:
        given = {name: value for name, value in self if value and name in SETTING_OF}
        if self.literature:
            given["literature"] = typed_path(data, self.literature)
        kind, _, folder = self.author.partition(":")
        if kind.strip().lower() == "exchange" and folder.strip():
            given["author"] = f"exchange:{typed_path(data, folder)}"
        return given | ({"sandbox": sandbox} if sandbox != "auto" else {})

    def path(self, data: Path) -> Path:
        if not self.source:
            raise InputError("Name a study, a table of labels or a folder of images.")
        return typed_path(data, self.source)

    def study(self, data: Path, sandbox: str) -> Study:
        options = self.options(data, sandbox)
        return load_study(self.path(data), {SETTING_OF[name]: value for name, value in options.items()})


class RunProcess:
    def __init__(self, form: RunForm, arguments: list[str]) -> None:
        self.form, self.was_stopped = form, False
        self._lines: deque[str] = deque(maxlen=LINES_KEPT)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "signsmith", "run", "--yes", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE},
            text=True,
            errors="replace",
            start_new_session=True,  # Ctrl-C is for the server, which then stops each run once
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        with self._process as process:
            for line in process.stderr or ():
                self._lines.append(line.rstrip())

    @property
    def lines(self) -> list[str]:
        return list(self._lines.copy())

    @property
    def is_running(self) -> bool:
        return self._reader.is_alive()

    @property
    def failure(self) -> str:
        """Why it ended before its time, unless it was asked to."""
        if self.is_running or self.was_stopped or self._process.returncode in (0, NO_MODEL):
            return ""
        return self._lines[-1] if self._lines else "Its process was killed."

    def stop(self) -> None:
        """A second signal would interrupt it while it closes its sandboxes."""
        if not self.was_stopped:
            self.was_stopped = True
            self._process.terminate()

    def wait(self) -> None:
        self._reader.join(STOP_SECONDS)
        self._process.kill()


class Launcher:
    def __init__(self, runs: Path, data: Path, sandbox: str) -> None:
        self._runs, self._data, self._sandbox, self._lock = runs, data, sandbox, threading.Lock()
        self.launched: dict[str, RunProcess] = {}

    def start(self, form: RunForm) -> str:
        """Start or resume a run, and return its name."""
        out = self._folder(form.name)
        options = form.options(self._data, self._sandbox) | {"out": out}
        flags = {f"--{name.replace('_', '-')}": value for name, value in options.items()}
        arguments = [flag if value is True else f"{flag}={value}" for flag, value in flags.items()]
        name = out.relative_to(self._runs).as_posix()
        with self._lock:
            running = [each for each, job in self.launched.items() if job.is_running]
            if name not in running:
                if len(running) >= MAX_RUNNING:
                    raise InputError(f"{MAX_RUNNING} runs are under way. Wait for one to end, or stop one.")
                self.launched = self.launched | {name: RunProcess(form, [*arguments, str(form.path(self._data))])}
        return name

    def free_name(self, source: Path) -> str:
        """A name for a new run of this study or cohort."""
        stem = re.sub(r"\W+", "-", source.stem).strip("-")[:50] or "run"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        return next(name for name in names if not os.path.lexists(self._parent / name))

    def close(self) -> None:
        for job in self.launched.values():
            job.stop()
        for job in self.launched.values():
            job.wait()

    @property
    def _parent(self) -> Path:
        return self._runs / "runs" if (self._runs / "runs").is_dir() else self._runs

    def _folder(self, name: str) -> Path:
        if is_run(self._runs):
            raise InputError("This app serves a single run. To start others, serve the folder above it.")
        out = shareable(self._runs, self._parent / name) if re.fullmatch(r"\w[\w .-]{0,59}", name) else None
        if out is None or out.is_file():
            raise InputError("Give the run another name: up to 60 letters, digits, spaces, dots and dashes.")
        require_free(out)
        return out
