"""From what a search tried to one model: the choice of signs, then the refit on all its development data."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import metadata
from itertools import groupby

import numpy as np

from signsmith.agents.gate import Decision
from signsmith.boundary.feedback import SMALLEST_CLASS
from signsmith.models.signs import MAX_MODEL_SIGNS, Manifest, RetainedSign, SignModel
from signsmith.sandbox.backend import library_versions
from signsmith.sandbox.worker import ProgramFault
from signsmith.search.candidates import Candidate
from signsmith.search.development import PROBE_IMAGES, Development, agree
from signsmith.study.settings import Study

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


def build_model(study: Study, data: Development, offers: Sequence[SignSet]) -> SignModel | None:
    """None where no sign is usable."""
    for _, of_round in groupby(offers, lambda each: each.round):  # a search has done this, and a replay has not
        data.measure_together([[one.sign for one in each.decisions] for each in of_round])
    offers = [usable for each in offers if (usable := _usable(data, each)).decisions]
    if not offers:
        return None
    best = _best_of_last_round(data, offers) if not data.recipe.pool else None
    chosen = _working_together(data, best or _pooled(data, offers)) or _best_of_last_round(data, offers)
    signs = [each.sign for each in chosen]
    table, validation = data.table(signs), data.validation(signs)
    origins = {each.sign.digest: offer.name for offer in offers[::-1] for each in offer.decisions}
    retained = [
        RetainedSign(
            sign=decision.sign.model_copy(update={"name": name}),
            program=origins[decision.sign.digest],
            verdict=decision.verdict,
            importance=round(share, 4),
            findings=findings,
            quartiles=_quartiles(data, values),
        )
        for decision, name, share, findings, values in zip(
            chosen,
            _distinct([sign.name for sign in signs]),
            validation.importance,
            data.diagnostics(signs),
            table.x.T,
            strict=True,
        )
    ]
    manifest = Manifest(
        task=study.task,
        classes=data.classes,
        positive=data.measured.cohort.positive,
        ungrounded=study.ungrounded,
        author=study.author_label,
        uses_language_model=study.uses_language_model,
        recipe=" without ".join([study.recipe, *study.without]),
        development_images=len(data.rows),
        development_fingerprint=data.measured.cohort.fingerprint(data.rows),
        validation_balanced_accuracy=round(validation.balanced_accuracy, 3),
        versions={"signsmith": metadata.version("signsmith"), **library_versions()},
        signs=tuple(retained),
    )
    return SignModel(manifest, data.learner(signs), data.measured.sandbox.toolkit)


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


def _distinct(names: Sequence[str]) -> list[str]:
    """Two programs may give one name to different code."""
    seen, distinct = Counter[str](), []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def _quartiles(data: Development, values: np.ndarray) -> tuple[tuple[float, float, float] | None, ...]:
    """To three digits, so that a median is not one patient's exact value."""
    by_class: list[tuple[float, float, float] | None] = []
    for label, patients in enumerate(data.class_patients):
        known = values[(data.labels == label) & ~np.isnan(values)]
        if min(patients, len(known)) < SMALLEST_CLASS:
            by_class.append(None)
        else:
            low, middle, high = (float(f"{each:.3g}") for each in np.quantile(known, (0.25, 0.5, 0.75)))
            by_class.append((low, middle, high))
    return tuple(by_class)
