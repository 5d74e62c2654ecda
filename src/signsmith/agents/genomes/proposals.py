"""What the genome agent is asked, what it proposes, and which proposals may be trained."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError
from pydantic_core import from_json

from signsmith.agents.replies.markup import LONGEST_PREFACE, answer_in
from signsmith.agents.replies.queries import MAX_QUERIES, MAX_QUERY_CHARACTERS
from signsmith.boundary.genome_feedback import GenomeFeedback
from signsmith.evidence.library import Library
from signsmith.evidence.verdict import Verdict
from signsmith.programs.genome import Genome
from signsmith.programs.genome_space import NETWORK_GENES, Space
from signsmith.programs.sign import Citation, Claim
from signsmith.storage import Record

Next = Literal["propose", "evolve", "finish"]
MAX_REASONS = 6
MAX_OBJECTS = 2000  # that are tried in one reply


class GenomeBrief(Record):
    """Nothing here comes from the images."""

    search: str
    task: str
    targets: tuple[str, ...]
    multi_label: bool
    space: Space
    folds: int
    epochs: int
    rounds: int
    genomes: int  # in each round
    grounded: bool
    may_stack: bool


class Reason(Record, extra="ignore"):
    gene: Annotated[str, Field(max_length=40)]
    why: Annotated[str, Field(max_length=1000)]
    source: Annotated[str, Field(max_length=500)] = ""
    quote: Annotated[str, Field(max_length=5000)] = ""

    @property
    def claim(self) -> Claim:
        return Claim(name=self.gene, definition=self.why, rationale="")


class CheckedReason(Record):
    reason: Reason
    verdict: Verdict | None  # None in an ungrounded run


class Proposal(Record):
    round: int
    genome: Genome | None = None
    reasons: tuple[CheckedReason, ...] = ()
    refusal: str = ""
    feedback: GenomeFeedback | None = None


class GenomeReply(Record, extra="ignore"):
    genomes: list[Any] = []  # each is validated alone, so that one mistake costs one genome
    queries: list[str] = []
    next: Next = "propose"
    stack: bool = True


def read_reply(text: str, is_cut: bool = False) -> GenomeReply | None:
    """The last JSON object of the right shape, fenced or not. Of a reply that `is_cut`, its finished genomes."""
    answer = answer_in(text)
    if is_cut and (begun := list(re.finditer(r'"genomes"\s*:\s*\[', answer))):
        # Untagged text before it may be reasoning, and one that has drafted already is reasoning still.
        is_answer = len(begun) == 1 and (begun[0].start() <= LONGEST_PREFACE or answer != text)
        finished = [each for each in _objects(answer[begun[0].end() :]) if "layers" in each]
        if not (is_answer and finished):
            return None
        if not any("genomes" in each for each in _objects(answer)):
            return GenomeReply(genomes=finished)
    for found in reversed([each for each in _objects(answer) if each.keys() & GenomeReply.model_fields]):
        with suppress(ValidationError):
            reply = GenomeReply.model_validate(found)
            queries = [query for query in reply.queries if len(query) <= MAX_QUERY_CHARACTERS][:MAX_QUERIES]
            return reply.model_copy(update={"queries": queries})
    return None


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """The whole JSON objects that lie in no other."""
    end = 0
    for opening in islice(re.finditer(r'\{\s*"', text), MAX_OBJECTS):
        if opening.start() >= end:
            with suppress(ValueError, RecursionError):
                end = json.JSONDecoder().raw_decode(text, opening.start())[1]
                yield from_json(text[opening.start() : end])  # which refuses half a surrogate pair


def admit(written: Any, round_number: int, space: Space, library: Library | None) -> Proposal:
    """A genome must lie in the space and, unless the run is ungrounded, have a reason whose quote is verified."""
    try:
        genes = dict(written)
        reasons = [Reason.model_validate(each) for each in genes.pop("reasons", [])[:MAX_REASONS]]
    except (TypeError, ValueError, KeyError):
        return Proposal(
            round=round_number, refusal="A genome is an object, and each of its reasons has `gene` and `why`."
        )
    try:
        genome = space.genome(genes)
    except ValueError as error:
        return Proposal(round=round_number, refusal=str(error))
    if objection := space.objection(genome):
        return Proposal(round=round_number, genome=genome, refusal=objection)
    checked = tuple(CheckedReason(reason=each, verdict=_verdict(each, library)) for each in reasons)
    supported = library is None or any(each.verdict and each.verdict.status == "verified" for each in checked)
    return Proposal(
        round=round_number, genome=genome, reasons=checked, refusal="" if supported else "No reason passed."
    )


def _verdict(reason: Reason, library: Library | None) -> Verdict | None:
    return library.verify(reason.claim, Citation(source=reason.source, quote=reason.quote)) if library else None


def example_reply(brief: GenomeBrief) -> str:
    space = brief.space
    layer = {"heads": space.heads[0], "mlp": space.mlp[0], "dropout": space.dropout[0]}
    reason = {"gene": "layers", "why": "…"} | ({"source": "…", "quote": "…"} if brief.grounded else {})
    genome = {gene: getattr(space, gene)[0] for gene in NETWORK_GENES}
    genome |= {"layers": [layer] * max(space.layers[0], min(1, space.layers[1])), "reasons": [reason]}
    reply: dict[str, Any] = {"genomes": [genome], "next": "propose"}
    reply |= ({"queries": ["…"]} if brief.grounded else {}) | ({"stack": True} if brief.may_stack else {})
    return json.dumps(reply, ensure_ascii=False)
