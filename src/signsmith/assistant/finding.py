"""What a signsmith model says of a photograph, in words only."""

from typing import Annotated

from pydantic import AfterValidator, Field

from signsmith.storage import Record

LOW_CONFIDENCE = 0.6


def _plain(name: str) -> str:
    words = name.replace("_", " ").split()
    if not words:
        raise ValueError("a name cannot be empty")
    return " ".join(words)


Name = Annotated[str, Field(max_length=200), AfterValidator(_plain)]


class Finding(Record):
    """What a model says of a photograph, for the assistant to explain.

    Parameters
    ----------
    diagnosis : str
        As the literature spells it: "basal cell carcinoma", not "bcc".
    confidence : float
        From 0 to 1. Below 0.6, the answer says that the model is unsure.
    alternatives : sequence of str, optional
        Other classes, the likeliest first.
    observations : sequence of str, optional
        Signs or concepts.
    unsure : bool, optional
        The classes are too close to call.
    unfamiliar : bool, optional
        The photograph is unlike the training images.
    ungrounded : bool, optional
        The model's signs were not checked against sources.

    Examples
    --------
    >>> Finding(diagnosis="psoriasis", confidence=0.82, observations=["scale", "plaque"]).percent
    '82%'
    """

    diagnosis: Name
    confidence: float = Field(ge=0, le=1)
    alternatives: tuple[Name, ...] = Field(default=(), max_length=30)
    observations: tuple[Name, ...] = Field(default=(), max_length=50)
    unsure: bool = False
    unfamiliar: bool = False
    ungrounded: bool = False

    @property
    def doubtful(self) -> bool:
        return self.unsure or self.unfamiliar or self.confidence < LOW_CONFIDENCE

    @property
    def percent(self) -> str:
        """Never 100%, which no classifier knows."""
        return f"{min(round(self.confidence * 100), 99)}%"
