"""The one life cycle of every job that makes a model: open, search, freeze, test, report."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import ExitStack, closing
from typing import Generic, TypeVar

Found = TypeVar("Found")
Result = TypeVar("Result")


class Job(ABC, Generic[Found, Result]):
    """Each step goes by what the ledger already holds, so a job that is run again goes on where it stopped."""

    def run(self) -> Result:
        """No test begins until the search has ended and all that it found is frozen."""
        with ExitStack() as resources:
            if self.open(resources):
                with closing(self.search()) as search:
                    for found in search:
                        self.freeze(found)
                self.test()
            return self.report()

    @abstractmethod
    def open(self, resources: ExitStack) -> bool:
        """Lock the folder, and start or resume its ledger. Returns whether there is anything to search or test."""

    @abstractmethod
    def search(self) -> Generator[Found, None, None]:
        """Develop models on development data alone, and yield each as it is ready."""

    @abstractmethod
    def freeze(self, found: Found) -> None:
        """Store a model and record it in the ledger."""

    @abstractmethod
    def test(self) -> None:
        """Open the test data through `runs.seal`, and score what is frozen."""

    @abstractmethod
    def report(self) -> Result:
        """Write the pages that are still due, sign the ledger, and answer from it."""
