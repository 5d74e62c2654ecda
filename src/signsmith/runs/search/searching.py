"""Runs a study's searches side by side and freezes a model from each. They share no program or feedback."""

import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import numpy as np

from signsmith.agents.admission import Gate
from signsmith.agents.catalogue_author import CatalogueAuthor
from signsmith.agents.graph import Search
from signsmith.agents.language_model import LanguageModelAuthor
from signsmith.agents.own_program import OwnProgram
from signsmith.agents.providers import open_provider
from signsmith.agents.spending import Caller
from signsmith.agents.turns import Author, Brief
from signsmith.boundary.gateway import Gateway
from signsmith.boundary.ledger import Ledger
from signsmith.boundary.messages import ModelCall
from signsmith.cores import working_in_threads
from signsmith.errors import BudgetSpent, EvidenceLacking, RunFailure, WaitingForReply
from signsmith.evidence.library import Library
from signsmith.evidence.support.judge import Judge
from signsmith.programs.checks import MAX_PROGRAM_CHARACTERS
from signsmith.programs.contract import Sign
from signsmith.progress import Progress
from signsmith.runs import registry
from signsmith.runs.folder import PRIVATE, model_path, run_id
from signsmith.runs.models.loading import load_signs
from signsmith.runs.models.signs import Model
from signsmith.runs.search.development import Development
from signsmith.runs.search.freezing import build_model, working_candidates
from signsmith.runs.search.lab import Lab
from signsmith.runs.search.workbench import Workbench
from signsmith.runs.study import Study
from signsmith.storage import read_text

MAX_SEARCHES_AT_ONCE = 12


def brief_for(study: Study, classes: tuple[str, ...], search: str) -> Brief:
    return Brief(
        search=search,
        task=study.task,
        classes=classes,
        rounds=1 if study.program else study.budget.rounds,
        programs=1 if study.program else study.budget.programs,
        grounded=not study.ungrounded,
        pooled=study.method.pool,
        toolkit=study.method.toolkit,
        feedback=study.feedback,
        seed=study.seed,
    )


def open_library(
    study: Study, gateway: Gateway, classes: tuple[str, ...], judge: Judge | None = None
) -> Library | None:
    if study.ungrounded:
        return None
    if study.network.offline and study.evidence.literature is None:
        raise EvidenceLacking(
            "An offline run needs evidence on this machine: give --literature DIR, or pass --ungrounded."
        )
    return Library(study.evidence, gateway, task=study.task, classes=classes, judge=judge)


def count_feedback(
    study: Study, ledger: Ledger, digests: Sequence[str], rows: Mapping[str, np.ndarray], call: ModelCall
) -> None:
    """Against the images of the search that the call's step names."""
    concerned = (digests[row] for row in rows[call.step.partition("-round-")[0]])
    registry.count(
        "feedback", f"{run_id(ledger)} {call.step}", concerned, call.feedback_bits, study.budget.feedback_bits
    )


class Searches:
    """`rows` gives each search its name and its development data. `stop` ends them all, resumably."""

    def __init__(
        self,
        study: Study,
        lab: Lab,
        ledger: Ledger,
        rows: Mapping[str, np.ndarray],
        progress: Progress,
        stop: threading.Event | None = None,
    ) -> None:
        self._study, self._lab, self._ledger, self._rows, self._progress = study, lab, ledger, rows, progress
        self._stop, self._break_off = stop or threading.Event(), threading.Event()
        self._deadline = time.monotonic() + 60 * (study.budget.minutes or np.inf)
        gateway = Gateway(ledger, study.network, partial(count_feedback, study, ledger, lab.cohort.digests, rows))
        self._provider = open_provider(study.author, gateway, self._break_off) if study.uses_language_model else None
        self.library = open_library(study, gateway, lab.cohort.classes)
        self._rejected = registry.rejected(study.task, lab.cohort.classes)
        self._gate = Gate(ledger, self.library, self._is_rejected, own_program=study.program is not None)
        self._keyless: Author = (
            OwnProgram(read_text(study.program, MAX_PROGRAM_CHARACTERS))
            if study.program
            else CatalogueAuthor(self.library)
        )

    def develop(self) -> dict[str, Model]:
        """The frozen models, by search. One that found no usable sign has none."""
        with working_in_threads(), ThreadPoolExecutor(MAX_SEARCHES_AT_ONCE, "search") as threads:
            jobs = {name: threads.submit(self._search_and_freeze, name) for name in self._rows}
            try:
                failure = self._watch(set(jobs.values()))
            except BaseException:
                self._stop.set()
                self._break_off.set()
                self._lab.sandbox.close()
                raise
        if failure:
            raise failure
        if waiting := [str(job.exception()) for job in jobs.values() if job.exception()]:
            raise WaitingForReply("\n".join(waiting))
        return {name: model for name, job in jobs.items() if (model := job.result())}

    def _watch(self, running: set[Future[Model | None]]) -> BaseException | None:
        """Until every search has ended. A failure stops the others, but lets them finish calls being paid for."""
        failure = None
        while running:
            ended, running = wait(running, 0.2, FIRST_COMPLETED)
            for error in filter(None, (job.exception() for job in ended)):
                if not isinstance(error, WaitingForReply):
                    failure = failure or error
                    self._stop.set()
            is_paying = self._provider is not None and self._provider.paid
            if time.monotonic() > self._deadline or (self._stop.is_set() and not is_paying):
                self._break_off.set()
        return failure

    def _search_and_freeze(self, name: str) -> Model | None:
        study, ledger, path = self._study, self._ledger, model_path(self._ledger.folder, name)
        if ledger.find("frozen", name):
            return load_signs(path)
        data = Development(self._lab, self._rows[name], study.method, study.seed)
        Search(
            brief=brief_for(study, data.classes, name),
            author=self._author(name),
            library=self.library,
            gate=self._gate,
            workbench=Workbench(name, data, ledger),
            ledger=ledger,
            check_time=lambda: self._check_time(name),
            progress=self._progress,
        ).run(ledger.folder / PRIVATE / "checkpoints" / f"{name}.sqlite")
        return self._freeze(name, data, path)

    def _freeze(self, name: str, data: Development, path: Path) -> Model | None:
        study, ledger = self._study, self._ledger
        if model := build_model(study, data, working_candidates(ledger.folder, ledger.entries, name)):
            model.save(path)
            registry.count("development", model.fingerprint, (self._lab.cohort.digests[row] for row in data.rows))
            ledger.append(
                "frozen", {"fingerprint": model.fingerprint, "signs": len(model.signs)}, key=name, files=[path]
            )
            self._progress(f"{name}: frozen with {len(model.signs)} signs")
        return model

    def _author(self, search: str) -> Author:
        if self._provider is None:
            return self._keyless
        caller = Caller(self._provider, self._study.author, self._ledger, self._study.budget, search, len(self._rows))
        return LanguageModelAuthor(caller, self._study.sandbox.seconds_per_image)

    def _is_rejected(self, sign: Sign) -> bool:
        return bool({sign.name.casefold(), sign.digest} & self._rejected)

    def _check_time(self, search: str) -> None:
        """Past the deadline no model is called, but the catalogue goes on until it has one program to deliver."""
        if self._stop.is_set():
            raise RunFailure("The run was stopped. The same command resumes it.")
        trials = (entry.data for entry in self._ledger.of_kind("trial") if entry.data["search"] == search)
        if time.monotonic() > self._deadline and (self._provider or any(trial["status"] == "ok" for trial in trials)):
            raise BudgetSpent("The budget of time is spent.")
