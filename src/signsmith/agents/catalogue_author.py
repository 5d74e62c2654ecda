"""The author that uses no language model: it picks signs from the built-in catalogue, by evidence and feedback."""

import threading
from collections import defaultdict
from collections.abc import Sequence

from signsmith.agents.turns import Brief, Turn
from signsmith.errors import EvidenceLacking, EvidenceUnreachable
from signsmith.evidence.library import Library
from signsmith.programs.catalogue import chapters_for
from signsmith.programs.directions import matching_classes
from signsmith.programs.parsing import write_program
from signsmith.programs.sign import Sign
from signsmith.programs.static_checks import MAX_SIGNS

VISUAL_ASPECTS = ("appearance", "shape", "border margin", "colour", "texture surface", "size")
SMALLEST_PROGRAM = 6


class CatalogueAuthor:
    """One serves every search of a run. It holds only the catalogue and its citations, which no feedback changes."""

    def __init__(self, library: Library | None) -> None:
        self._library, self._lock = library, threading.Lock()
        self._signs: list[Sign] = []

    def queries(self, turn: Turn) -> list[str]:
        """They depend on the task alone, so nothing about the images leaves with them."""
        brief = turn.brief
        subject = " ".join(brief.classes[:2])
        wanted = [brief.task, *(f"{name} visual features" for name in brief.classes[:8])]
        return wanted + [f"{subject} {aspect}" for aspect in VISUAL_ASPECTS] if turn.round == 1 else []

    def programs(self, turn: Turn) -> list[str]:
        signs, count = self._supported(turn.brief), turn.brief.programs
        tried = {name for outcome in turn.history for name in (*outcome.admitted, *outcome.refused)}
        if untried := [sign for sign in signs if sign.name not in tried]:
            size = min(MAX_SIGNS, max(SMALLEST_PROGRAM, -(-len(untried) // count)))
            chosen = [untried[start : start + size] for start in range(0, len(untried), size)][:count]
        else:
            chosen = _revisions(signs, turn)
        return [write_program(each) for each in chosen if each]

    def _supported(self, brief: Brief) -> list[Sign]:
        with self._lock:
            if not self._signs:
                signs = [
                    _for_classes(sign, brief.classes)
                    for each in chapters_for(brief.task, brief.classes, brief.grounded)
                    for sign in each.signs
                ]
                self._signs = _cited(signs, self._library) if self._library else signs
            return self._signs


def _for_classes(sign: Sign, classes: Sequence[str]) -> Sign:
    expected = {side: "|".join(matching_classes(getattr(sign, side), classes)) for side in ("higher_in", "lower_in")}
    return sign.model_copy(update=expected)


def _cited(signs: Sequence[Sign], library: Library) -> list[Sign]:
    cited = [
        sign.model_copy(update={"citation": found}) for sign in signs if (found := library.find_support(sign.claim))
    ]
    if cited:
        return cited
    if failures := library.failures:
        raise EvidenceUnreachable(
            f"No evidence could be retrieved. A literature service failed: {failures[0]}. "
            "Run again later, or give --literature DIR."
        )
    raise EvidenceLacking(
        "The literature supports none of the catalogue's signs for this task. Give --literature a folder that "
        "describes what these classes look like, or pass --ungrounded for a run that is marked as having none."
    )


def _revisions(signs: Sequence[Sign], turn: Turn) -> list[list[Sign]]:
    """Programs of growing size, from the signs that did most for the programs that did best."""
    merits: dict[str, list[float]] = defaultdict(list)
    chance = 100 / len(turn.brief.classes)
    for outcome in turn.history:
        if feedback := outcome.trial.feedback:
            gain = max((feedback.balanced_accuracy or 0) - chance, 1)
            for name, told in zip(outcome.admitted, feedback.signs, strict=False):
                if told.state == "measured":
                    share = 1 if told.importance is None else (told.importance + 0.5) * len(feedback.signs) / 100
                    merits[name].append(gain * share / (2 if told.site_flags or told.repeats is not None else 1))
    ranked = sorted((sign for sign in signs if sign.name in merits), key=lambda sign: -merits[sign.name][-1])
    # Each round looks at smaller programs than the last, since it knows better which signs matter.
    largest = min(MAX_SIGNS, len(ranked) / turn.round)
    sizes = {max(SMALLEST_PROGRAM, round(largest * 0.65**step)) for step in range(turn.brief.programs)}
    return [ranked[:size] for size in sorted({min(size, len(ranked)) for size in sizes})]
