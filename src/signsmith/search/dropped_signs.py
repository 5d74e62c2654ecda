"""Why each sign that a search wrote is not in its model."""

from collections.abc import Iterable, Iterator

from signsmith.agents.turns import Trial
from signsmith.boundary.feedback import FailedSign
from signsmith.models.signs import SignModel
from signsmith.search.candidates import Candidate

UNUSABLE = {
    "constant": "It has the same value for every image.",
    "not_repeatable": "It gave other values when it was measured again.",
}


def left_out(candidates: Iterable[Candidate], model: SignModel, pooled: bool) -> dict[str, str]:
    """By name, with the reason for its last version. All of it was already in the author's feedback."""
    working = "It nearly repeats an earlier sign, or changes beside the others." if pooled else "Another program won."
    reasons: dict[str, str] = {}
    for candidate in candidates:
        names = [sign.name for sign in candidate.signs]
        reasons |= {each.sign.name: each.refusal for each in candidate.admission.decisions}
        reasons |= dict.fromkeys(names, "Its program did not run.")
        reasons |= zip(names, _fates(candidate.trial, working), strict=False)
    kept = {name for sign in model.signs for name in (sign.name, sign.function)}
    return {name: reason for name, reason in reasons.items() if name not in kept}


def _fates(trial: Trial, working: str) -> Iterator[str]:
    for told, rehearsed in zip(trial.feedback.signs if trial.feedback else (), trial.rehearsed, strict=False):
        if isinstance(told, FailedSign):
            yield f"It failed on about {told.percent_of_images}% of the images: {rehearsed.error or told.error}."
        else:
            yield UNUSABLE.get(told.state, working)
