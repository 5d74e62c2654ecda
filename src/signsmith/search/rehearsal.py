"""Tries signs on generated images before they meet a patient, and finds what each responds to."""

import threading
from collections.abc import Iterator, Sequence

import numpy as np

from signsmith.programs.phantoms import PROPERTIES, SEEDS, Spot, draw, in_grey, known_answer_images
from signsmith.programs.sign import Rehearsed, Sign
from signsmith.sandbox.pool import Sandbox

# In standard deviations of the sign over all the known-answer images.
CLEAR_RESPONSE = 1.0
MOST_RESPONSES = 3


class Rehearsals:
    def __init__(self, sandbox: Sandbox, grey: bool) -> None:
        self._sandbox, self._grey, self._lock = sandbox, grey, threading.Lock()
        self._known: dict[str, Rehearsed] = {}

    def of(self, signs: Sequence[Sign]) -> list[Rehearsed]:
        """Raises ProgramFault, with text that is safe to show an author."""
        if any(sign.digest not in self._known for sign in signs):
            with self._lock:
                if new := {sign.digest: sign for sign in signs if sign.digest not in self._known}:
                    self._known |= zip(new, list(self._rehearse(list(new.values()))), strict=True)
        return [self._known[sign.digest] for sign in signs]

    def _rehearse(self, signs: list[Sign]) -> Iterator[Rehearsed]:
        known_answers = known_answer_images(self._grey)
        measured, texts = self._sandbox.rehearse(signs, [*known_answers, *self._awkward_images()])
        for column, values in enumerate(measured.T):
            error = texts.get(column, "it returned NaN or infinity" if np.isnan(values).any() else "")
            yield _responses(values[: len(known_answers)].astype(float), error)

    def _awkward_images(self) -> list[np.ndarray]:
        tiny, filling = draw(Spot(size=-0.5), 4, (150, 200)), draw(Spot(size=2.5, texture=0.6), 5, (512, 384))
        return [in_grey(image) if self._grey else image for image in (tiny, filling)]


def _responses(values: np.ndarray, error: str) -> Rehearsed:
    if np.isnan(values).any() or values.std() == 0:
        return Rehearsed(error=error)
    by_seed = values.reshape(len(SEEDS), -1)
    changes = (by_seed[:, 1:] - by_seed[:, :1]) / values.std()
    is_consistent = np.abs(np.sign(changes).sum(0)) == len(SEEDS)
    *effects, marks = np.where(is_consistent, changes.mean(0), 0)
    strongest = sorted(zip(PROPERTIES, effects, strict=True), key=lambda pair: -abs(pair[1]))[:MOST_RESPONSES]
    return Rehearsed(
        error=error,
        rises_with=tuple(name for name, effect in strongest if effect >= CLEAR_RESPONSE),
        falls_with=tuple(name for name, effect in strongest if effect <= -CLEAR_RESPONSE),
        reads_marks=bool(abs(marks) >= max(CLEAR_RESPONSE, *np.abs(effects))),
    )
