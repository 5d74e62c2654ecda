"""Where a model's prediction meets the assistant: it crosses as a few words, never as pixels or values."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import ValidationError

from signsmith.assistant.answer import CitedAnswer, Turn
from signsmith.assistant.finding import Finding
from signsmith.assistant.settings import AssistantSettings
from signsmith.errors import InputError
from signsmith.storage import Record, read_record, write_atomically

if TYPE_CHECKING:
    from signsmith.models.interface import FrozenModel
    from signsmith.models.predictor import Prediction

FORMAT_VERSION = 1
ALTERNATIVES, CONCEPTS, NAME_CHARACTERS = 3, 10, 190


class Conversation(Record):
    """What follow-up questions are read in the light of."""

    version: int = FORMAT_VERSION
    finding: Finding | None = None
    symptoms: str = ""
    turns: tuple[Turn, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_record(path, cls, FORMAT_VERSION)

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=1), mode=0o600)

    def about(self, finding: Finding | None, symptoms: str) -> "Conversation":
        """Another photograph starts anew, since it may be another patient's."""
        if finding and finding != self.finding:
            return Conversation(finding=finding, symptoms=symptoms)
        return self.model_copy(update={"symptoms": symptoms or self.symptoms})

    def followed_by(self, answer: CitedAnswer) -> Self:
        return self.model_copy(update={"turns": (*self.turns, turn_of(answer))})


def finding_of(prediction: "Prediction", model: "FrozenModel") -> Finding | None:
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


def turn_of(answer: CitedAnswer) -> Turn:
    """What a follow-up question needs of an answer."""
    return Turn(question=answer.question, answer=" ".join(claim.text for claim in answer.claims))


def assistant_settings(authors: Sequence[str], named: Mapping[str, Any]) -> AssistantSettings:
    """Settings are named as in `network.offline`. Those under `author.` hold for each of `authors`."""
    tables: dict[str, Any] = {}
    for name, value in named.items():
        table, dot, inner = name.partition(".")
        earlier = tables.get(table)
        tables[table] = (earlier if isinstance(earlier, dict) else {}) | {inner: value} if dot else value
    shared = tables.pop("author", {})
    if not isinstance(shared, dict) or (shared and not authors) or (authors and "models" in tables):
        raise InputError("Name language models either with --author and --set author.NAME=…, or with --set models=….")
    if isinstance(tables.get("trusted"), str):
        tables["trusted"] = [tables["trusted"]]
    writers = [shared | {"name": name} for name in authors if name != "catalogue"]
    try:
        return AssistantSettings.model_validate({"models": writers} | tables)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        name = ".".join(map(str, first["loc"]))
        raise InputError(f"The assistant's setting {name}: {cause.removeprefix('Value error, ')}.") from None
