"""Which classes an author expects to have high or low values of a sign."""

import re
from collections.abc import Sequence

from signsmith.programs.sign import Claim


def matching_classes(alternatives: str, classes: Sequence[str]) -> list[str]:
    """The class of exactly that name, or else those that mention one of `a|b|c` without denying it."""
    if exact := [name for name in classes if name.casefold() == alternatives.casefold()]:
        return exact
    words = [re.escape(word.strip()) for word in alternatives.split("|") if word.strip()]
    pattern = re.compile(rf"(?<!\bnon )(?<!\bnot )(?<!\bno )\b({'|'.join(words)})(e?s)?\b", re.IGNORECASE)
    return [name for name in classes if words and (pattern.search(re.sub("[-_]", " ", name)))]


def direction(claim: Claim, classes: Sequence[str]) -> list[float]:
    """For each class: 1 for higher, -1 for lower, 0 where nothing is expected."""
    higher, lower = matching_classes(claim.higher_in, classes), matching_classes(claim.lower_in, classes)
    return [float(name in higher) - float(name in lower) for name in classes]
