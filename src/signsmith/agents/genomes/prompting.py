"""The genome agent's prompt. Of the images, it can hold only `GenomeFeedback`."""

from collections.abc import Sequence
from typing import Any

from signsmith.agents.genomes.proposals import GenomeBrief, Proposal, example_reply
from signsmith.agents.prompting import templates
from signsmith.boundary.genome_feedback import GenomeFeedback
from signsmith.evidence.support.design import GENE_WORDS
from signsmith.programs.genome import TRUNKS
from signsmith.programs.genome_space import NETWORK_GENES


def system_prompt() -> str:
    return templates().get_template("genomes-system.txt").render()


def genomes_prompt(brief: GenomeBrief, round_number: int, passages: Sequence[Any], history: Sequence[Proposal]) -> str:
    template = templates().get_template("genomes.txt")
    return template.render(
        brief=brief,
        round=round_number,
        trunk=brief.space.trunk and TRUNKS[brief.space.trunk],
        network_genes=NETWORK_GENES,
        genes=GENE_WORDS,
        passages=passages,
        results=[_result(proposal, brief) for proposal in history],
        example=example_reply(brief),
    )


def _result(proposal: Proposal, brief: GenomeBrief) -> dict[str, Any]:
    result: dict[str, Any] = {"round": proposal.round, "refused": proposal.refusal}
    if genome := proposal.genome:
        result |= {
            "genome": genome.model_dump(include={*NETWORK_GENES, "layers"}),
            "million_parameters": round(genome.parameters() / 1e6, 1),
            "gflops_to_predict": round((genome.frozen_flops() + genome.trained_flops()) / 1e9, 2),
            "gflops_to_train_an_image": round(3 * genome.trained_flops() / 1e9, 2),
        }
    result["reasons_refused"] = [
        each.verdict.reason for each in proposal.reasons if each.verdict and each.verdict.reason
    ]
    result |= _told(proposal.feedback, brief) if proposal.feedback else {}
    return {name: value for name, value in result.items() if value not in (None, "", [], {})}


def _told(feedback: GenomeFeedback, brief: GenomeBrief) -> dict[str, Any]:
    cells = ("found", "missed", "wrongly found") if brief.multi_label else [f"called {name}" for name in brief.targets]
    return {
        "status": feedback.status,
        "macro_f1": feedback.macro_f1,
        "by_target": {
            name: {"f1": told.f1, **dict(zip(cells, told.confusion, strict=True))}
            if told
            else "withheld: too few patients"
            for name, told in zip(brief.targets, feedback.targets, strict=False)
        },
        "validation_f1_curve": list(feedback.validation_f1),
        "training_loss_curve": [loss / 100 for loss in feedback.training_loss],
    }
