"""Where a model's prediction meets the assistant: it crosses as a few words, never as pixels or values."""

from signsmith.assistant.finding import Finding
from signsmith.models.interface import FrozenModel
from signsmith.models.predictor import Prediction

ALTERNATIVES, CONCEPTS, NAME_CHARACTERS = 3, 10, 190


def finding_of(prediction: Prediction, model: FrozenModel) -> Finding | None:
    """None where there is no diagnosis: nothing could be measured, or the model names concepts alone."""
    if prediction.prediction is None:
        return None
    chances = prediction.probabilities
    others = sorted((name for name in chances if name != prediction.prediction), key=lambda name: -chances[name])
    observations = prediction.concepts[:CONCEPTS]
    if signs := model.sign_model:
        medians = dict(zip((sign.name for sign in signs.signs), signs.learner.centre, strict=True))
        # A sign's name alone would claim the finding even where its absence is what counted.
        observations += [
            f"{'high' if each.value > medians[each.sign] else 'low'} {each.sign}"
            for each in prediction.reasons
            if each.value is not None and each.contribution > 0
        ]
    return Finding(
        diagnosis=prediction.prediction[:NAME_CHARACTERS],
        confidence=chances[prediction.prediction],
        alternatives=tuple(name[:NAME_CHARACTERS] for name in others[:ALTERNATIVES]),
        observations=tuple(name[:NAME_CHARACTERS] for name in observations),
        **prediction.model_dump(include={"unsure", "unfamiliar", "ungrounded"}),
    )
