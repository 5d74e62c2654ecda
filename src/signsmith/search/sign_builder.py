"""One model of signs from one development set: its manifest, and the learner fitted on all of that data."""

from collections import Counter
from collections.abc import Sequence
from importlib import metadata

import numpy as np

from signsmith.boundary.feedback import SMALLEST_CLASS
from signsmith.models.signs import Manifest, RetainedSign, SignModel
from signsmith.sandbox.backend import library_versions
from signsmith.search.development import Development
from signsmith.search.selection import SignSet, select_signs
from signsmith.study.settings import Study


def build_model(study: Study, data: Development, offers: Sequence[SignSet]) -> SignModel | None:
    """None where no sign is usable."""
    if not (chosen := select_signs(data, offers)):
        return None
    signs = [each.sign for _, each in chosen]
    table, validation = data.table(signs), data.validation(signs)
    retained = [
        RetainedSign(
            sign=decision.sign.model_copy(update={"name": name}),
            program=program,
            verdict=decision.verdict,
            importance=round(share, 4),
            findings=findings,
            quartiles=_quartiles(data, values),
        )
        for (program, decision), name, share, findings, values in zip(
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
        scale=data.measured.cohort.pixels.scale,
        validation_balanced_accuracy=round(validation.balanced_accuracy, 3),
        versions={"signsmith": metadata.version("signsmith"), **library_versions()},
        signs=tuple(retained),
    )
    return SignModel(manifest, data.learner(signs), data.measured.sandbox.toolkit)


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
