"""The `[refine]` table of a study. Its `[budget]` is what one night may spend."""

from pydantic import Field

from signsmith.agents.budget import MAX_ROUNDS
from signsmith.storage import Record


class RefineSettings(Record):
    rounds: int = Field(default=1, ge=0, le=MAX_ROUNDS)  # of search a night, once there is a champion
    stack: bool = False  # challengers are stacks; they also are wherever the champion is one
    monthly_dollars: float = Field(default=100, ge=0, allow_inf_nan=False)
    monthly_tokens: int = Field(default=30_000_000, ge=0)
    held_back: float = Field(default=0.3, gt=0, le=0.5)  # the share of new patients
    fewest_patients: int = Field(default=100, ge=10)  # held back, for a test
    tests: int = Field(default=30, ge=1, le=1000)  # that share a champion's 5% of error equally
    openings: int = Field(default=30, ge=0)  # of any one image, over all runs on this machine
    approval: bool = False  # a challenger that wins waits for `signsmith approve`
    cache_mb: int = Field(default=4096, ge=0)  # of decoded images
    webhook_variable: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")  # the address itself is a secret
