"""Runs a study's searches at once, whether of programs or of genomes, under one deadline and with one way out."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

import numpy as np

from signsmith.agents.providers import open_provider
from signsmith.agents.spending import Caller
from signsmith.boundary.gateway import Gateway
from signsmith.boundary.ledger import Ledger
from signsmith.boundary.messages import ModelCall
from signsmith.cores import working_in_threads
from signsmith.errors import BudgetSpent, RunFailure, WaitingForReply
from signsmith.runs import registry
from signsmith.runs.folder import run_id
from signsmith.study.settings import Study

MAX_SEARCHES_AT_ONCE = 12
Result = TypeVar("Result")


class ParallelSearches:
    """`rows` gives each search its name and its development data. `stop` ends them all, resumably."""

    def __init__(
        self,
        study: Study,
        ledger: Ledger,
        digests: Sequence[str],
        rows: Mapping[str, np.ndarray],
        stop: threading.Event | None,
    ) -> None:
        self._study, self._ledger, self._rows = study, ledger, rows
        self._stop, self._break_off = stop or threading.Event(), threading.Event()
        self._deadline = time.monotonic() + 60 * (study.budget.minutes or np.inf)
        self._gateway = Gateway(ledger, study.network, partial(self._count_feedback, digests))
        self._provider = (
            open_provider(study.author, self._gateway, self._break_off) if study.uses_language_model else None
        )

    def _each(
        self, search: Callable[[str], Result], close_sandbox: Callable[[], None], closes_on_failure: bool = False
    ) -> dict[str, Result]:
        """One that waits for a reply lets the others go on."""
        with working_in_threads(), ThreadPoolExecutor(MAX_SEARCHES_AT_ONCE, "search") as threads:
            jobs = {name: threads.submit(search, name) for name in self._rows}
            try:
                failure = self._watch(set(jobs.values()), close_sandbox if closes_on_failure else lambda: None)
            except BaseException:
                self._stop.set()
                self._break_off.set()
                close_sandbox()
                raise
        if failure:
            raise failure
        if waiting := [str(job.exception()) for job in jobs.values() if job.exception()]:
            raise WaitingForReply("\n".join(waiting))
        return {name: job.result() for name, job in jobs.items()}

    def _watch(self, running: set[Future[Result]], on_failure: Callable[[], None]) -> BaseException | None:
        """Until every search has ended. A failure stops the others, but lets them finish calls being paid for."""
        failure = None
        while running:
            ended, running = wait(running, 0.2, FIRST_COMPLETED)
            for error in filter(None, (job.exception() for job in ended)):
                if not isinstance(error, WaitingForReply):
                    failure = failure or error
                    self._stop.set()
                    on_failure()
            is_paying = self._provider is not None and self._provider.paid
            if time.monotonic() > self._deadline or (self._stop.is_set() and not is_paying):
                self._break_off.set()
        return failure

    def _caller(self, search: str) -> Caller | None:
        study, provider = self._study, self._provider
        return Caller(provider, study.author, self._ledger, study.budget, search, len(self._rows)) if provider else None

    def _check(self, may_end: Callable[[], bool]) -> None:
        if self._stop.is_set():
            raise RunFailure("The run was stopped. The same command resumes it.")
        if time.monotonic() > self._deadline and may_end():
            raise BudgetSpent("The budget of time is spent.")

    def _count_feedback(self, digests: Sequence[str], call: ModelCall) -> None:
        """Against the images of the search that the call's step names."""
        concerned = (digests[row] for row in self._rows[call.step.partition("-round-")[0]])
        name = f"{run_id(self._ledger)} {call.step}"
        registry.count("feedback", name, concerned, call.feedback_bits, self._study.budget.feedback_bits)
