"""Runs a study's searches at once, whether of programs or of genomes, under one deadline and with one way out."""

import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np

from signsmith.agents.providers.base import open_provider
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


def check_stop(stop: threading.Event | None) -> None:
    if stop and stop.is_set():
        raise RunFailure("The run was stopped. The same command resumes it.")


class ParallelSearches:
    """`rows` gives each search its name and its development data. `stop` ends them all, resumably.

    The author is checked at once; nothing is sent.
    """

    def __init__(
        self,
        study: Study,
        ledger: Ledger,
        digests: Sequence[str],
        rows: Mapping[str, np.ndarray],
        stop: threading.Event | None = None,
    ) -> None:
        self.study, self.ledger, self.rows, self._digests = study, ledger, rows, digests
        self._stop, self._failed, self._break_off = stop or threading.Event(), threading.Event(), threading.Event()
        self._deadline = time.monotonic() + 60 * (study.budget.minutes or np.inf)
        self.gateway = Gateway(ledger, study.network, self._count_feedback)
        self._provider = (
            open_provider(study.author, self.gateway, self._break_off) if study.uses_language_model else None
        )

    def run(
        self, search: Callable[[str], Result | None], close_sandbox: Callable[[], None], closes_on_failure: bool = False
    ) -> Generator[Result, None, None]:
        """Call `search` for each name that is not yet frozen, and yield what each finds as it ends.

        One that waits for a reply lets the others go on. A failure stops them, once calls being paid for have ended.
        """
        failure = None
        with working_in_threads(), ThreadPoolExecutor(MAX_SEARCHES_AT_ONCE, "search") as threads:
            jobs = [threads.submit(search, name) for name in self.rows if not self.ledger.find("frozen", name)]
            running = set(jobs)
            try:
                while running:
                    ended, running = wait(running, 0.2, FIRST_COMPLETED)
                    for job in ended:
                        if (error := job.exception()) is None:
                            yield from filter(None, [job.result()])
                        elif not isinstance(error, WaitingForReply):
                            failure = failure or error
                            self._failed.set()
                            if closes_on_failure:
                                close_sandbox()
                    self._break_off_if_due()
            except BaseException:
                self._failed.set()
                self._break_off.set()
                close_sandbox()
                raise
        if failure:
            raise failure
        if waiting := [str(job.exception()) for job in jobs if job.exception()]:
            raise WaitingForReply("\n".join(waiting))

    def caller(self, search: str) -> Caller | None:
        """None where the study has no language model."""
        study, provider = self.study, self._provider
        return Caller(provider, study.author, self.ledger, study.budget, search, len(self.rows)) if provider else None

    def check(self, may_end: Callable[[], bool]) -> None:
        """Raises RunFailure if the searches are to stop, and BudgetSpent if time is up for one that `may_end`."""
        check_stop(self._stop)
        check_stop(self._failed)
        if time.monotonic() > self._deadline and may_end():
            raise BudgetSpent("The budget of time is spent.")

    def _break_off_if_due(self) -> None:
        is_stopping = self._stop.is_set() or self._failed.is_set()
        if is_stopping and self._provider:
            self._provider.winding_down.set()
        if time.monotonic() > self._deadline or (is_stopping and not (self._provider and self._provider.paid)):
            self._break_off.set()

    def _count_feedback(self, call: ModelCall) -> None:
        concerned, name = (self._digests[row] for row in self.rows[call.search]), f"{run_id(self.ledger)} {call.step}"
        registry.count("feedback", name, concerned, call.feedback_bits, self.study.budget.feedback_bits)
