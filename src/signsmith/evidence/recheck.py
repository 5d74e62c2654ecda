"""Repeats a citation's check for an audit."""

from collections.abc import Sequence
from pathlib import Path

from signsmith.errors import InputError
from signsmith.evidence.archive import read_archived
from signsmith.evidence.checks import RETRACTED, examine
from signsmith.evidence.document import CouldNotCheck, Document
from signsmith.evidence.identifiers import is_indexed
from signsmith.evidence.sources.live import LiveSources
from signsmith.evidence.support.checker import SupportChecker
from signsmith.evidence.support.lexicon import rules_digest
from signsmith.evidence.verdict import Verdict
from signsmith.programs.sign import Citation, Claim


def recheck(
    run_folder: Path,
    claim: Claim,
    verdict: Verdict,
    *,
    task: str,
    classes: Sequence[str],
    live: LiveSources | None = None,
    checker: SupportChecker | None = None,
) -> str | None:
    """None if a verified citation holds up against the archived text; otherwise what is wrong.

    With `live`, the work must also still resolve and not be retracted; `CouldNotCheck` means that a service failed.
    """
    if verdict.status != "verified" or verdict.source is None:
        return "The citation was not verified."
    try:
        document = read_archived(run_folder, verdict.source)
    except InputError as error:
        return str(error)
    citation = Citation(source=document.id, quote=verdict.quote)
    outcomes, reason, _ = examine(claim, citation, document, checker or SupportChecker(task, classes))
    # The rules of support change, and one release's must not condemn a run that honestly passed another's.
    failed = {check for check, outcome in outcomes.items() if outcome == "fail"}
    if reason and (failed != {"support"} or verdict.rules == rules_digest()):
        return reason
    return _today(document, live) if live else None


def _today(document: Document, live: LiveSources) -> str | None:
    if document.origin != "file":
        current = live.resolve(document.id, any_page=True)
        if current is None:
            return "The source no longer resolves."
        if current.is_retracted:
            return RETRACTED
    if not is_indexed(document):
        return None
    status = live.retraction(document)
    if status == "unchecked":
        raise CouldNotCheck("no service could say whether the work is retracted")
    return RETRACTED if status == "retracted" else None
