"""A study's literature, opened for a search."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from signsmith.boundary.gateway import Gateway, NetworkSettings
from signsmith.boundary.ledger import Ledger
from signsmith.errors import EvidenceLacking
from signsmith.evidence.library import Library, Passage
from signsmith.evidence.support.checker import SupportChecker
from signsmith.progress import Progress, silent
from signsmith.runs.skipped_literature import record_skipped
from signsmith.study.settings import Study


def require_evidence(study: Study) -> None:
    if study.network.offline and study.evidence.literature is None and not study.ungrounded:
        raise EvidenceLacking(
            "An offline run needs evidence on this machine: give --literature DIR, or pass --ungrounded."
        )


def open_library(
    study: Study,
    gateway: Gateway,
    classes: tuple[str, ...],
    checker: SupportChecker | None = None,
    progress: Progress = silent,
) -> Library | None:
    """Skipped files are told at once, since the search may fail for want of them."""
    if study.ungrounded:
        return None
    require_evidence(study)
    library = Library(study.evidence, gateway, task=study.task, classes=classes, checker=checker)
    record_skipped(gateway.ledger.folder, library.skipped)
    for line in library.private_notes:
        progress(line)
    return library


def own_passages(
    study: Study,
    classes: tuple[str, ...],
    search: Callable[[Library], list[Passage]],
    checker: SupportChecker | None = None,
) -> list[Passage]:
    """What `search` finds in the user's own literature. Nothing is sent or recorded."""
    if study.evidence.literature is None:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        library = open_library(study, Gateway(Ledger(Path(scratch)), NetworkSettings(offline=True)), classes, checker)
        return search(library) if library else []
