"""`index`, `ask`, and the expert study's `expert-sheet` and `expert-results`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

import signsmith
from signsmith.agents import providers
from signsmith.cli import options
from signsmith.cli.output import answer, progress
from signsmith.destinations import Destination
from signsmith.errors import InputError

if TYPE_CHECKING:
    from signsmith.assistant.answer import CitedAnswer
    from signsmith.assistant.consent import Outgoing
    from signsmith.assistant.finding import Finding
    from signsmith.assistant.settings import AssistantSettings

Result = TypeVar("Result")
Index = Annotated[Path, typer.Option("--index", help="A folder that `signsmith index` wrote.")]
Authors = Annotated[
    list[str] | None,
    typer.Option("--author", help=f"{providers.usage()}; repeatable. None quotes passages."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting of the assistant, such as author.base_url=URL."),
]
Model = Annotated[Path | None, typer.Option(help="A model file, or a run's folder.")]
Yes = Annotated[bool, typer.Option("--yes", help="Agree to send the text that is shown, without being asked.")]


def index(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Your textbooks and articles.")],
    out: Annotated[Path, typer.Option(help="The index's folder.")] = Path("index"),
    offline: options.Offline = False,
    settings: Settings = None,
    yes: Yes = False,
    as_json: options.Json = False,
) -> None:
    """Index literature for the assistant. The same command resumes, and brings the index up to date."""
    from signsmith.assistant.indexing import build_index

    made = _with_consent(build_index, yes, folder, out, chosen_settings(None, settings, offline), progress)
    lines = [f"Skipped {name}: {why}" for name, why in made.skipped.items()]
    lines.append(
        f"{made.index} holds {made.passages:,} passages of {made.files:,} files: "
        f"{made.added:,} added, {made.changed:,} changed, {made.removed:,} removed."
    )
    answer(made, as_json, lines)


def ask(
    index: Index,
    question: Annotated[str, typer.Argument(help="With --image it may be left out, to ask what that shows.")] = "",
    image: Annotated[Path | None, typer.Option(help="A photograph, which stays on this machine.")] = None,
    model: Model = None,
    symptoms: Annotated[str, typer.Option(help="What the patient reports.")] = "",
    conversation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keeps the context: name it again to ask a follow-up.")
    ] = None,
    authors: Authors = None,
    offline: options.Offline = False,
    sandbox: options.SandboxKind = None,
    settings: Settings = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the text that would leave, and stop.")] = False,
    yes: Yes = False,
    as_json: options.Json = False,
) -> None:
    """Answer from the indexed literature, with each claim cited and checked."""
    from signsmith.assistant.assistant import Assistant
    from signsmith.assistant.conversation import EARLIER_CONVERSATION, Conversation
    from signsmith.runs.sharing import require_unshared

    if conversation:
        require_unshared(conversation)
        Destination(conversation, EARLIER_CONVERSATION)  # refuses now, before any model is asked
    earlier = Conversation.read(conversation) if conversation and conversation.exists() else Conversation()
    with Assistant(index, chosen_settings(authors, settings, offline)) as assistant:
        findings = _findings([image] if image else [], model, sandbox)
        talk = earlier.about(findings[0] if findings else None, symptoms)
        context: dict[str, Any] = {"finding": talk.finding, "symptoms": talk.symptoms, "history": talk.turns}
        if dry_run:
            outgoing = assistant.preview(question, **context)
            return answer({"outgoing": outgoing}, as_json, list(_shown(outgoing)) or ["Nothing needs your consent."])
        reply = _with_consent(assistant.ask, yes, question, **context)
    if conversation:
        talk.followed_by(reply).write(conversation)
    return answer({**dict(reply), "finding": talk.finding}, as_json, _lines(reply))


def expert_sheet(
    index: Index,
    out: Annotated[Path, typer.Option(help="The study's folder.")] = Path("expert-study"),
    authors: Authors = None,
    conditions: Annotated[
        list[str] | None, typer.Option("--condition", help="A case; repeatable. By default the paper's seven.")
    ] = None,
    confidence: Annotated[float, typer.Option(min=0, max=1, help="The confidence stated for each condition.")] = 0.9,
    images: Annotated[list[Path] | None, typer.Option("--image", help="A case for --model; repeatable.")] = None,
    model: Model = None,
    offline: options.Offline = False,
    sandbox: options.SandboxKind = None,
    settings: Settings = None,
    yes: Yes = False,
    as_json: options.Json = False,
) -> None:
    """Write a blinded rating sheet of answers: quoted, by each author, and by their ensemble."""
    from signsmith.assistant.assistant import Assistant
    from signsmith.assistant.expert_study import CONDITIONS, KEY_FILE, SHEET_FILE, prepare_study
    from signsmith.assistant.finding import Finding
    from signsmith.runs.sharing import require_unshared

    if images:
        require_unshared(out / SHEET_FILE)
    chosen, findings = chosen_settings(authors, settings, offline), _findings(images or [], model, sandbox)
    if not all(0 < len(name.strip("_ \t\n")) <= len(name) <= 200 for name in conditions or ()):
        raise InputError("--condition takes a condition's name, of at most 200 characters.")
    findings += [Finding(diagnosis=name, confidence=confidence) for name in conditions or CONDITIONS * (not findings)]
    teams = {"quotes": ()} | {f"{number} {each.name}": (each,) for number, each in enumerate(chosen.models, 1)}
    with ExitStack() as opened:
        backends = {}
        for name, models in (teams | ({"ensemble": chosen.models} if len(chosen.models) > 1 else {})).items():
            assistant = opened.enter_context(Assistant(index, chosen.model_copy(update={"models": models})))
            backends[name] = partial(_with_consent, assistant.ask, yes)
        study = prepare_study(backends, findings, out)
    sheet, key = (out / SHEET_FILE).absolute(), (out / KEY_FILE).absolute()
    lines = [f"Give each rater a copy of {sheet}, which holds {len(study.items)} answers. Keep {key} from them."]
    answer({"sheet": sheet, "key": key, "answers": len(study.items), "backends": list(backends)}, as_json, lines)


def expert_results(
    study: Annotated[Path, typer.Argument(help="The folder that expert-sheet wrote.")],
    sheets: Annotated[list[Path], typer.Argument(help="Each rater's filled-in sheet.")],
    out: Annotated[Path | None, typer.Option(help="Where the tables go. By default the study's folder.")] = None,
    as_json: options.Json = False,
) -> None:
    """Unblind the raters' sheets, and write the ratings and agreement tables."""
    from signsmith.assistant.agreement import agreement_table, export_results
    from signsmith.assistant.expert_study import read_ratings

    ratings = read_ratings(study, sheets)
    table, files = agreement_table(ratings), export_results(ratings, (out or study).absolute())
    lines = [
        f"{row.backend}: {row.agreement:g}% of {row.ratings:,} ratings agree"
        + ("" if row.alpha is None else f"; alpha between raters {row.alpha:g}")
        for row in table
    ]
    answer({"agreement": table, "files": files}, as_json, [*lines, *(f"Wrote {path}" for path in files)])


def chosen_settings(authors: list[str] | None, settings: list[str] | None, offline: bool) -> "AssistantSettings":
    from signsmith.assistant.settings import assistant_settings

    named = options.named_settings(settings) | ({"network.offline": True} if offline else {})
    return assistant_settings(authors or (), named)


def _findings(images: Sequence[Path], model: Path | None, sandbox: str | None) -> "list[Finding]":
    if bool(images) != bool(model):
        raise InputError("--image and --model go together: give both, or neither.")
    if model is None:
        return []
    from signsmith.reports.finding import finding_of

    with signsmith.Predictor(model, sandbox) as predictor:
        if not predictor.model.manifest.classes:
            raise InputError(f"{model} names concepts, not a diagnosis. Build a model on it with `signsmith stack`.")
        predictions = predictor.predict(images)
    for each in predictions:
        if each.problem:
            raise InputError(f"No result for {each.image}. {each.problem} Take another photograph.")
    return [finding for each in predictions if (finding := finding_of(each, predictor.model))]


def _with_consent(call: Callable[..., Result], yes: bool, *arguments: Any, **named: Any) -> Result:
    """A call can need consent more than once, since what a model gets depends on what a hosted search returns."""
    from signsmith.assistant.consent import ConsentRequired

    agreed: list[str] = []
    while True:
        try:
            return call(*arguments, **named, consent=agreed)
        except ConsentRequired as need:
            progress("\n".join(_shown(need.outgoing)))
            if not (yes or sys.stdin.isatty()):
                raise InputError("The text above was not sent. To agree to it, add --yes.") from None
            if not (yes or typer.confirm("Send this?", err=True)):
                raise InputError("The text above was not sent.") from None
            agreed += [message.digest for message in need.outgoing]


def _shown(outgoing: "Sequence[Outgoing]") -> Iterator[str]:
    for each in outgoing:
        yield f"--- For {each.recipient} at {each.destination} ({each.purpose})\n{each.text}"


def _lines(reply: "CitedAnswer") -> Iterator[str]:
    yield reply.answer
    if reply.answered:
        yield ""
        for number in sorted({citation.number for claim in reply.claims for citation in claim.citations}):
            source = reply.sources[number - 1]
            yield f"[{number}] {source.heading}{f', page {source.page}' if source.page else ''}: {source.path}"
        writers = ", ".join(reply.written_by)
        yield f"Written by {writers}, and checked against the sources." if writers else "Quoted: no language model."
