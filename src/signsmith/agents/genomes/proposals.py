"""What the genome agent is asked, what it proposes, and which proposals may be trained."""

import json
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from signsmith.agents.prompting import MAX_QUERIES, MAX_QUERY_CHARACTERS, fenced_blocks
from signsmith.boundary.genome_feedback import GenomeFeedback
from signsmith.evidence.library import Library
from signsmith.evidence.verdict import Verdict
from signsmith.programs.genome import Genome
from signsmith.programs.genome_space import NETWORK_GENES, Space
from signsmith.programs.sign import Citation, Claim
from signsmith.storage import Record

Next = Literal["propose", "evolve", "finish"]
MAX_REASONS = 6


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


def read_reply(text: str) -> GenomeReply | None:
    """The last JSON object of the right shape."""
    for block in reversed([text, *(content for _, content in fenced_blocks(text))]):
        try:
            reply = GenomeReply.model_validate_json(block)
        except ValidationError:
            continue
        queries = [query for query in reply.queries if len(query) <= MAX_QUERY_CHARACTERS][:MAX_QUERIES]
        return reply.model_copy(update={"queries": queries})
    return None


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
