"""The `[budget]` table of a study. Running out of any of these still delivers the best model so far."""

from pydantic import Field

from signsmith.storage import Record

MAX_ROUNDS = 50


class Budget(Record):
    rounds: int = Field(default=3, ge=1, le=MAX_ROUNDS)
    programs: int = Field(default=4, ge=1, le=16)  # in each round
    tokens: int = Field(default=3_000_000, ge=0)
    dollars: float = Field(default=20, ge=0, allow_inf_nan=False)
    minutes: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    feedback_bits: int = Field(default=131_072, ge=0)  # about any one image, over all runs on this machine
