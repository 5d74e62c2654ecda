"""`audit`, `review` and `replay`."""

import getpass
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import signsmith
from signsmith.cli import options
from signsmith.cli.output import UNGROUNDED, answer, progress
from signsmith.errors import InputError

if TYPE_CHECKING:
    from signsmith.auditing.integrity import Audit

FAULT, INCOMPLETE = 5, 6
# After these, what the ledger lists cannot be believed.
UNTRUSTED = {
    "wrong-key",
    *(f"ledger-{how}" for how in ("edited", "line-removed", "reordered", "truncated", "rewritten", "extended")),
}


def audit(
    run: options.RunFolder,
    offline: Annotated[bool, typer.Option("--offline", help="Check quotes against the archived sources only.")] = False,
    anchor: Annotated[Path | None, typer.Option(help="The run's public key and head, kept apart from it.")] = None,
    export: Annotated[Path | None, typer.Option(help="Write the evidence here as CSV, BibTeX and RIS.")] = None,
    messages: Annotated[bool, typer.Option("--messages", help="Print the full text of all that was sent.")] = False,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="For network.* and evidence.sources.*")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Verify a run's ledger, files, seal and quotes, and list what it sent."""
    from signsmith.auditing.export import export_destinations, export_evidence

    destinations = export_destinations(export) if export else {}
    live = None if offline else options.cohort_study(Path(), settings)
    result = signsmith.audit(
        run, anchor=anchor, network=live.network if live else None, sources=live.evidence.sources if live else None
    )
    exported = export_evidence(run, destinations) if export and result.status != "failed" else []
    lines = [*_lines(result, messages), *(f"Wrote {path}" for path in exported)]
    exit_code = {"passed": 0, "failed": FAULT, "incomplete": INCOMPLETE}[result.status]
    answer({**result.model_dump(), "exported": exported}, as_json, lines, exit_code)


def review(
    run: options.RunFolder,
    sign: Annotated[str, typer.Argument(help="A sign's name.")],
    reason: Annotated[str, typer.Option(help="Why.")],
    accept: Annotated[bool, typer.Option("--accept")] = False,
    reject: Annotated[bool, typer.Option("--reject", help="Keep the sign out of later runs.")] = False,
    reviewer: Annotated[str | None, typer.Option(help="By default, your user name.")] = None,
    as_json: options.Json = False,
) -> None:
    """Record a decision on a sign in the run's ledger."""
    if accept == reject:
        raise InputError("Pass either --accept or --reject.")
    decision = signsmith.review(run, sign, accept=accept, reason=reason, reviewer=reviewer or getpass.getuser())
    line = f"Recorded: {decision['decision']} {decision['sign']}. The new anchor is {decision['anchor']}"
    answer(decision, as_json, [line])


def replay(
    run: options.RunFolder,
    cohort: Annotated[
        Path | None, typer.Argument(help="The cohort or study, if it has moved or private/ is absent.")
    ] = None,
    sandbox: options.SandboxKind = None,
    as_json: options.Json = False,
) -> None:
    """Reproduce a run's models and scores, with no language model or network."""
    result = signsmith.replay(run, cohort, sandbox, progress)
    lines = [UNGROUNDED] * result.ungrounded
    lines += [f"{name}: {'the same model' if same else 'A DIFFERENT MODEL'}" for name, same in result.models.items()]
    lines += [f"Balanced accuracy: {result.balanced_accuracy} now, {result.recorded_balanced_accuracy} recorded"]
    lines += ["Reproduced." if result.reproduced else "NOT reproduced."]
    answer(result, as_json, lines, 0 if result.reproduced else FAULT)


def _lines(result: "Audit", messages: bool) -> Iterator[str]:
    if result.entries:
        yield f"{result.task}; author: {result.author}"
        yield from [UNGROUNDED] * result.ungrounded
        yield f"Checked {result.entries:,} ledger entries, {result.files:,} files and {result.quotes:,} quotes."
        yield f"Signed with the key {result.public_key or '(none)'}"
        yield f"Sent: {len(result.outbound)} messages, with at most {result.feedback_bits:,} bits of feedback."
    if not any(fault.name in UNTRUSTED for fault in result.faults):
        yield from _events(result, messages)
    yield from (f"FAULT {fault.name}: {fault.detail}" for fault in result.faults)
    yield f"Audit {result.status}."


def _events(result: "Audit", messages: bool) -> Iterator[str]:
    for each in result.outbound:
        about = each.get("step") or each.get("query") or ""
        yield f"  line {each['line']}, {each['time']}, to {each['destination']} {about}"
        if messages and "prompt" in each:
            yield f"{each['system']}\n\n{each['prompt']}"
    for each in result.test_openings:
        yield f"Test data of {each['fold']} opened at {each['time']}: opening {each['openings']} of those images"
    yield from (
        f"Review by {each['reviewer']}: {each['decision']} {each['sign']}: {each['reason']}" for each in result.reviews
    )
