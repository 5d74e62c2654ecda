"""Kills `run` and `refine` at seeded moments, resumes them, and compares the result with an uninterrupted job's."""

import multiprocessing
import os
import random
import resource
import signal
import sys
import time
from collections import Counter
from pathlib import Path

from support.clinics import Clinic, improving
from support.model_servers import OpenAIServer

from signsmith import audit, load_model
from signsmith.boundary.ledger import read_entries

# Jobs are forked from a process that has done the importing, so that no kill is wasted on it.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["shap", "openai", "signsmith.cli", "signsmith.jobs.run", "signsmith.jobs.refine.job", __name__]
)
OUTCOMES = {"trial", "frozen", "scores", "intake", "comparison_opened", "comparison", "champion", "alert"}


def _command(arguments, environment, log, file_bytes):
    from signsmith.cli import main

    os.setsid()
    os.environ.update(environment)
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(output, 1)
    os.dup2(output, 2)
    if file_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    sys.argv = ["signsmith", *arguments]
    main()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.005)


class Job:
    """`run`: two sites, two rounds. `refine`: a first night, then one on which a challenger wins."""

    def __init__(self, command, folder, server, engine=None):
        self.command, self.clinic, self.server = command, Clinic(folder, 20), server
        self.clinic.add(20, "south")
        self.log, self.sessions = folder / "log", []
        self.environment = {"SIGNSMITH_HOME": str(folder / "home"), "DOCKER_HOST": engine or ""}
        self.settings = {"sandbox__kind": "docker" if engine else "kernel", "budget__rounds": 1 + (command == "run")}

    def stages(self):
        yield
        if self.command == "refine":
            self.clinic.add(60)
            yield

    def start(self, file_bytes=None):
        arguments = self.clinic.arguments(self.command, self.server, **self.settings)
        process = PROCESSES.Process(target=_command, args=(arguments, self.environment, self.log, file_bytes))
        process.start()
        self.sessions.append(process.pid)
        return process

    def finish(self, **options):
        (process := self.start(**options)).join()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
        return process.exitcode

    def ledgers(self):
        return sorted(self.clinic.out.rglob("ledger.jsonl"))

    def lines(self):
        """Of the ledgers, less those that only an interruption writes."""
        text = b"".join(path.read_bytes() for path in self.ledgers())
        return text.count(b"\n") - text.count(b'"kind":"run_resumed"') - text.count(b'"kind":"outbound"')

    def has_ended_night(self, lines):
        """A night can outrun its kill, and the same command would then begin the next."""
        return self.command == "refine" and self.lines() >= lines and not self.faults()

    def faults(self):
        (anchor,) = Path(self.environment["SIGNSMITH_HOME"], "anchors").glob("*.json")
        return audit(self.clinic.out, anchor=anchor).faults

    def processes_left(self):
        found = []
        for path in Path("/proc").glob("[0-9]*/stat"):
            try:
                state, _, _, session = path.read_text().rpartition(")")[2].split()[:4]
            except (OSError, ValueError):
                continue
            found += [path.parent.name] * (int(session) in self.sessions and state != "Z")
        return found

    def result(self):
        """All that should be the same however often the job was interrupted."""
        entries = [entry for path in self.ledgers() for entry in read_entries(path)]
        answered = set()
        for entry in entries:
            assert entry.data.get("step") not in answered, "a finished call was sent again"
            answered |= {entry.key} if entry.kind == "reply" else set()
        assert len(self.server.requests) <= sum(entry.kind == "outbound" for entry in entries)
        assert self.faults() == []
        facts = Counter(f"{each.kind} {each.data}" for each in entries if each.kind in OUTCOMES)
        return load_model(self.clinic.out).fingerprint, facts, answered


def uninterrupted(command, folder):
    """The result, and how many ledger lines there are after each stage."""
    with OpenAIServer(improving) as server:
        job, lines = Job(command, folder, server), []
        for _ in job.stages():
            assert job.finish() in (0, 10), job.log.read_text()
            lines.append(job.lines())
        return job.result(), lines


def killed(command, folder, lines, kills, seed, proxy=None):
    """The result, and the number of kills that met a living job and of calls that they caught in flight."""
    chance, landed = random.Random(seed), 0
    moments = sorted(chance.randrange(lines[-1]) for _ in range(kills))
    with OpenAIServer(improving) as server:
        job = Job(command, folder, server, proxy and proxy.address)
        for _, begun, end in zip(job.stages(), [0, *lines[:-1]], lines, strict=True):
            for line in (moment for moment in moments if begun <= moment < end):
                if job.has_ended_night(end):
                    break
                process = job.start()
                wait_until(lambda: job.lines() >= line or not process.is_alive(), 600)  # noqa: B023
                process.join(chance.choice((0.003, 0.03, 0.3)) * chance.random())
                process.kill()
                process.join()
                landed += process.exitcode == -signal.SIGKILL
                wait_until(lambda: not job.processes_left())
            assert job.has_ended_night(end) or job.finish() in (0, 10), job.log.read_text()
        wait_until(lambda: not job.processes_left() and not (proxy and proxy.containers_left()))
        result = job.result()
        return result, landed, len(server.requests) - len(result[2])
