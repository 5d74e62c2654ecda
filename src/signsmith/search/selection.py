"""Which of the signs that a search tried go into its model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from signsmith.agents.gate import Decision
from signsmith.models.signs import MAX_MODEL_SIGNS
from signsmith.sandbox.worker import ProgramFault
from signsmith.search.candidates import Candidate
from signsmith.search.development import PROBE_IMAGES, Development, agree

SAME_SIGN = 0.98  # Spearman's correlation


@dataclass(frozen=True)
class SignSet:
    """Signs on offer, from the program called `name`."""

    name: str
    round: int
    decisions: list[Decision]


def working(candidates: Iterable[Candidate]) -> list[SignSet]:
    """The admitted signs of each program that ran."""
    return [SignSet(each.name, each.round, each.admission.admitted) for each in candidates if each.ran]


def select_signs(data: Development, offers: Sequence[SignSet]) -> list[tuple[str, Decision]]:
    """The signs that ship, each with the program that it first came from. Empty where none is usable."""
    for _, of_round in groupby(offers, lambda each: each.round):  # a search has done this, and a replay has not
        data.measure_together([[one.sign for one in each.decisions] for each in of_round])
    offers = [usable for each in offers if (usable := _usable(data, each)).decisions]
    if not offers:
        return []
    best = _best_of_last_round(data, offers) if not data.recipe.pool else None
    chosen = _working_together(data, best or _pooled(data, offers)) or _best_of_last_round(data, offers)
    origins = {each.sign.digest: offer.name for offer in offers[::-1] for each in offer.decisions}
    return [(origins[each.sign.digest], each) for each in chosen]


def _usable(data: Development, offer: SignSet) -> SignSet:
    defects = data.defects([each.sign for each in offer.decisions]) if offer.decisions else []
    usable = [each for each, defect in zip(offer.decisions, defects, strict=True) if defect is None]
    return SignSet(offer.name, offer.round, usable)


def _best_of_last_round(data: Development, offers: Sequence[SignSet]) -> list[Decision]:
    """The paper's equation 14: ties go to the smaller program."""
    last = [each.decisions for each in offers if each.round == offers[-1].round]
    return max(last, key=lambda each: (data.validation([one.sign for one in each]).balanced_accuracy, -len(each)))


def _pooled(data: Development, offers: Sequence[SignSet]) -> list[Decision]:
    """Every sign once, less those that repeat an earlier one."""
    first: dict[str, Decision] = {}
    for decision in (each for offer in offers for each in offer.decisions):
        first.setdefault(decision.sign.digest, decision)
    pool = list(first.values())
    alike = data.alike([each.sign for each in pool], SAME_SIGN)
    kept: list[int] = []
    for index in range(len(pool)):
        if not alike[index, kept].any():
            kept.append(index)
    return [pool[index] for index in kept[:MAX_MODEL_SIGNS]]


def _working_together(data: Development, chosen: list[Decision]) -> list[Decision]:
    """The signs that give the same values when they run in one process, as they will in the model."""
    signs, rows = [each.sign for each in chosen], data.rows[:PROBE_IMAGES]
    try:
        together = data.probed(signs)
    except ProgramFault:
        return []
    apart = data.measured.measurements.read(signs, rows).values
    return [each for each, first, second in zip(chosen, apart.T, together.T, strict=True) if agree(first, second)]
