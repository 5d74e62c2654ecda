"""What every timing shares: inputs, a clock, a gauge of memory, and the table of results."""

import contextlib
import csv
import functools
import json
import os
import select
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import httpx2
import numpy as np
import psutil
from timings.plain import Plain

from signsmith.errors import InputError
from signsmith.programs.phantoms import PROPERTIES, Spot, draw
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.settings import SandboxSettings
from signsmith.spreadsheet import to_csv

PHOTOGRAPH = (3000, 4000)
GAUGE_SECONDS = 1  # reading a process's memory takes milliseconds from it


@dataclass
class Timed:
    answer: dict
    seconds: float
    peak_mb: int | None  # None where it ended too soon to tell


@dataclass
class Bench:
    shared: Path
    scratch: Path
    rows: list = field(default_factory=list)
    plains: list = field(default_factory=list)
    task = "kinds of pigmented skin lesion in drawn pictures"

    @functools.cached_property
    def melanoma(self):
        """The arguments of the default run."""
        table, corpus = self.shared / "cohorts/dermoscopy/melanoma.csv", self.shared / "literature/corpus"
        return [table, "--task", "melanoma versus nevus in dermoscopy", "--literature", corpus, "--offline"]

    @functools.cached_property
    def model(self):
        return Path(self.command("run", *self.melanoma, "--sandbox", "kernel", "--out", self.folder()).answer["model"])

    @functools.cached_property
    def sandboxes(self):
        """The kernel's comes last. Docker's image is built here, which a machine does once."""
        try:
            with Sandbox(SandboxSettings(kind="docker")):
                return ["docker", "kernel"]
        except InputError:
            return ["kernel"]

    @functools.cached_property
    def plain(self):
        return self._plain(self.melanoma[0], "melanoma, 600 images")

    @functools.cached_property
    def plain_on_photographs(self):
        return self._plain(self.cohort(140, 7, PHOTOGRAPH), "140 photographs of 12 megapixels")

    def _plain(self, table, name):
        self.plains.append(plain := Plain(self.shared / "yardstick/yardstick.py", table, name))
        return plain

    def table(self):
        rows = [
            [
                f"the plain recipe: {job}",
                "",
                each.name,
                _shown(min(times)),
                "",
                f"the best of {len(times)}; the worst took {_shown(max(times))}",
            ]
            for each in self.plains
            for job, times in each.times.items()
        ]
        return rows + [[*row[:-1], row[-1]() if callable(row[-1]) else row[-1]] for row in self.rows]

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def forget(self):
        """Make every cache cold."""
        os.environ["SIGNSMITH_HOME"] = str(self.folder())

    def cohort(self, images, classes, shape=(192, 256)):
        """A table of drawn JPEG images. Each class is raised in one property."""
        table = self.scratch / f"drawn-{images}-{classes}-{shape[1]}" / "labels.csv"
        if not table.exists():
            table.parent.mkdir()
            random, rows = np.random.default_rng(images), [("image", "label")]
            grain = random.integers(0, 12, (*shape, 3), np.uint8)  # a sensor's noise sets a photograph's decoding time
            for number in range(images):
                levels = random.uniform(0.05, 0.55, len(PROPERTIES))
                levels[number % classes] += 0.3
                picture = cv2.resize(draw(Spot(*levels), 1000 + number), shape[::-1], interpolation=cv2.INTER_CUBIC)
                picture = cv2.add(picture, np.roll(grain, random.integers(0, shape), (0, 1)))
                cv2.imwrite(table.parent / f"{number}.jpg", picture[..., ::-1])
                rows.append((f"{number}.jpg", f"kind {number % classes}"))
            table.write_text(to_csv(rows), encoding="utf-8")
        return table

    def command(self, *arguments):
        with tempfile.TemporaryFile() as output:
            start, peak = time.perf_counter(), 0
            process = subprocess.Popen(_line(*arguments), stdout=output, stderr=subprocess.DEVNULL)
            with os.fdopen(os.pidfd_open(process.pid)) as ended:
                while not select.select([ended], [], [], GAUGE_SECONDS)[0]:
                    peak = max(peak, _memory_mb(process.pid))
            seconds, _ = time.perf_counter() - start, process.wait()
            output.seek(0)
            answer = json.load(output)
        if answer.get("error"):
            raise RuntimeError(f"signsmith {arguments[0]} failed: {answer['error']}")
        return Timed(answer, seconds, peak if seconds > 3 * GAUGE_SECONDS else None)

    def seconds(self, work, repeats=1):
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    @contextlib.contextmanager
    def serving(self, *arguments):
        with subprocess.Popen(_line("serve", *arguments, "--port", 0), stdout=subprocess.PIPE) as server:
            try:
                served = json.loads(server.stdout.readline())
                headers = {"authorization": f"Bearer {served['token']}"}
                with httpx2.Client(base_url=served["url"], headers=headers, timeout=600, trust_env=False) as client:
                    yield client
            finally:
                server.terminate()

    @contextlib.contextmanager
    def one_core(self):
        """For this thread, and every thread and process that it starts meanwhile."""
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [min(cores)])
        try:
            yield
        finally:
            os.sched_setaffinity(0, cores)

    def record(self, feature, interface, size, seconds, peak_mb=None, against=""):
        self.rows.append([feature, interface, size, _shown(seconds), f"{peak_mb:,} MB" if peak_mb else "", against])
        print(*self.rows[-1][:-1], sep=" | ", file=sys.stderr, flush=True)


def _shown(seconds):
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:,.{1 if seconds < 100 else 0}f} s"


def paths_in(table):
    with table.open(encoding="utf-8-sig") as file:
        return [table.parent / row["image"] for row in csv.DictReader(file)]


def _line(*arguments):
    return [sys.executable, "-m", "signsmith", *map(str, arguments), "--json"]


def _memory_mb(pid):
    """Of a command and its kernel sandboxes, with shared pages counted once."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for each in [process := psutil.Process(pid), *process.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += each.memory_full_info().pss
    return total >> 20
