"""A quote supports a choice of genes if it speaks of that part of a network. Its wisdom is not checked."""

import re

from signsmith.evidence.support.checker import SupportChecker
from signsmith.evidence.support.subject import Context
from signsmith.programs.sign import Claim

GENE_WORDS = {
    "layers": r"layers?|depth|deeper|shallow\w*|blocks?",
    "heads": r"heads?|attention",
    "mlp": r"mlp|perceptrons?|feed-?forward|hidden (?:units?|dimension)",
    "dropout": r"dropout|regulari[sz]\w+|overfit\w*",
    "frozen": r"(?:un)?fr(?:eez|oz)\w+|pre-?trained|fine-?tun\w+|transfer\w*|linear prob\w+",
    "grid": r"tokens?|patch\w*|resolution|fine-grained|multi-scale|spatial",
    "pooling": r"pool\w*|class token|cls|multi-scale|concatenat\w+",
    "learning_rate": r"learning rates?|fine-?tun\w+|optimi[sz]er",
    "penalty": r"regulari[sz]\w+|overfit\w*|weight decay|ridge|penalt\w+|linear prob\w+|scarc\w+|small data\w*",
}


class DesignChecker(SupportChecker):
    """For claims whose name is a gene."""

    def __init__(self) -> None:
        super().__init__("", ())

    def objection(self, claim: Claim, quote: str, context: Context) -> str | None:
        if claim.name not in GENE_WORDS:
            return f"A reason is for one of the genes: {', '.join(GENE_WORDS)}."
        if not re.search(rf"\b(?:{GENE_WORDS[claim.name]})\b", quote, re.IGNORECASE):
            return f"The quote does not speak of {claim.name.replace('_', ' ')}; quote a sentence that does."
        return None

    def could_describe(self, sentence: str) -> bool:
        return False  # so that passages are ranked by their words alone, with no favour to clinical descriptions
