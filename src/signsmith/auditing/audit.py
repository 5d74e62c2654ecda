"""`audit`: checks a run's folder, less `private/`, against an anchor kept outside it."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from signsmith.auditing.integrity import Audit, Examination, Fault
from signsmith.auditing.nights import check_nights
from signsmith.boundary import signature
from signsmith.boundary.gateway import Gateway, NetworkSettings
from signsmith.boundary.ledger import BrokenLedger, Entry, Ledger, read_entries
from signsmith.errors import InputError
from signsmith.evidence.settings import SourceSettings
from signsmith.evidence.sources.live import LiveSources
from signsmith.runs.folder import require_run

# Checks that could not be made. They are not faults in the run, and it has not passed them either.
INCOMPLETE = {"no-anchor", "could-not-check", "night-unfinished"}
SEARCHING = {
    "outbound",
    "reply",
    "retrieval",
    "program",
    "trial",
    "frozen",
    "fitted",
    "genome",
    "proposals",
    "searched",
}


def audit(
    run: Path | str,
    *,
    anchor: Path | str | None = None,
    network: NetworkSettings | None = None,
    sources: SourceSettings | None = None,
) -> Audit:
    """Verify a run's ledger, files, seal and quotes. It needs nothing from `private/`.

    Parameters
    ----------
    run : path
        The folder of a run, a benchmark or a refinement.
    anchor : path, optional
        The run's key and signed head, kept apart from it. By default the one on this machine.
    network : NetworkSettings, optional
        If given and not offline, the literature services are asked about each source again.
    sources : SourceSettings, optional
        Which services those are, as in a study's `evidence.sources`.

    Returns
    -------
    Audit
        Its `status` (passed, failed or incomplete), its `faults`, and all that the run sent.

    Examples
    --------
    >>> signsmith.audit("runs/moles").status
    'passed'
    """
    run = Path(run)
    try:
        entries = read_entries(require_run(run))
        if not entries or entries[0].kind != "run_started":
            raise BrokenLedger("ledger-truncated", "the ledger has no first entry")
        with ExitStack() as resources:
            identity, live = entries[0].data["identity"], None
            if network and not network.offline:
                # An audit writes nothing to the run, and must not be answered from the run's cache.
                scratch = Ledger(Path(resources.enter_context(tempfile.TemporaryDirectory())))
                live = LiveSources(sources or SourceSettings(), Gateway(scratch, network))
            found = Examination(live=live, **{name: identity[name] for name in ("task", "author", "ungrounded")})
            _check_signature(found, run, entries, Path(anchor) if anchor else None)
            _check_contents(found, run, entries)
        names = {fault.name for fault in found.faults}
        status = "passed" if not names else "incomplete" if names <= INCOMPLETE else "failed"
        return Audit.model_validate(found.model_dump() | {"status": status})
    except BrokenLedger as broken:
        return Audit(status="failed", faults=[Fault(name=broken.fault, detail=broken.detail)])
    except (KeyError, TypeError, AttributeError, StopIteration):
        fault = Fault(name="ledger-rewritten", detail="an entry is not one that signsmith writes")
        return Audit(status="failed", faults=[fault])


def _check_contents(found: Examination, run: Path, entries: list[Entry]) -> None:
    """Each check reads the kinds of entry that concern it, whatever the job that wrote them."""
    is_intact = found.check_ledger(run, entries)
    _check_seal(found, entries)
    for entry in entries:
        if entry.kind == "proposals":
            _check_reasons(found, run, entry)
        for path in (run / name for name in entry.files if is_intact):
            if entry.kind == "frozen":
                found.check_model(path, lambda _: run, entries[0].data["identity"]["ungrounded"])
            elif entry.kind == "searched" and path.suffix == ".jsonl":  # a benchmark's search, anchored by its hash
                _check_contents(found, path.parent, read_entries(path))
    check_nights(found, run, entries)


def _check_signature(found: Examination, run: Path, entries: list[Entry], given: Path | None) -> None:
    anchor = signature.read_signed_head(given) if given else None  # a fault here is the auditor's, not the run's
    try:
        head = signature.read_signed_head(run / signature.FILE_NAME)
        if not given and (path := signature.anchor_path(str(entries[0].data["run"]))).exists():
            anchor = signature.read_signed_head(path)
    except InputError as error:
        is_finished = any(entry.kind == "run_finished" for entry in entries)
        return found.fault("signature-missing" if is_finished else "run-unfinished", str(error))
    found.public_key = head.public_key
    if not head.is_authentic():
        found.fault("signature-invalid", f"{signature.FILE_NAME} was not signed by the key that it names")
    elif anchor and anchor.public_key != head.public_key:
        found.fault("wrong-key", "the ledger is signed with another key than the anchor's, so it was rewritten")
    elif len(entries) < (signed := max(head.entries, anchor.entries if anchor else 0)):
        found.fault("ledger-truncated", f"{signed} entries were signed, and {len(entries)} are left")
    elif not all(each.is_head_of(entries) for each in (head, anchor) if each):
        found.fault("ledger-rewritten", "the chain does not lead to the head that was signed")
    elif len(entries) > head.entries:
        found.fault("ledger-extended", f"the entries after line {head.entries} are not signed")
    elif anchor is None:
        found.fault(
            "no-anchor",
            "this machine has no anchor for the run, so a rewritten and re-signed chain would not show. "
            "Get the anchor from whoever ran it, apart from the folder, and pass --anchor FILE",
        )
    return None


def _check_seal(found: Examination, entries: list[Entry]) -> None:
    frozen: set[str] = set()
    opened: set[str] = set()
    for entry in entries:
        line = f"line {entry.index + 1}"
        if entry.kind == "benchmark_called" and "benchmark" in entries[0].data["identity"]:
            frozen, opened = set(), set()  # a later call adds arms, and must freeze them before its own openings
        if opened and entry.kind in SEARCHING:
            found.fault("seal-broken", f"{line}: the search went on after test data was opened")
            return
        if entry.kind == "frozen":
            frozen.add(entry.key)
        elif entry.kind == "test_opened":
            opened.add(entry.data["fold"])
            if not opened <= frozen:
                found.fault("seal-broken", f"{line}: test data was opened before its model was frozen")
        elif entry.kind == "test_scored" and entry.key not in opened:
            found.fault("seal-broken", f"{line}: test data was scored with no recorded opening")


def _check_reasons(found: Examination, run: Path, entry: Entry) -> None:
    """The quotes on which the genome agent's proposals were trained."""
    from signsmith.agents.genomes.proposals import Proposal
    from signsmith.evidence.support.design import DesignChecker

    checker = DesignChecker()
    for proposal in (each for each in map(Proposal.model_validate, entry.data["proposals"]) if not each.refusal):
        passed = [(it.reason, it.verdict) for it in proposal.reasons if it.verdict and it.verdict.status == "verified"]
        if not passed and not found.ungrounded:
            found.fault("evidence-failed", "a genome was trained with no verified reason")
        for reason, verdict in passed:
            found.check_quote(run, f"a reason for {reason.gene}", reason.claim, verdict, checker, found.live)
