"""What `run` answers with, and what all jobs' answers share. These are the keys of `--json`."""

from pathlib import Path
from typing import Literal

from signsmith.metrics.held_out import Scores
from signsmith.metrics.subgroups import SubgroupScores
from signsmith.storage import Record


class RoundSummary(Record):
    """Over all the searches of a run."""

    round: int
    asked: int  # programs that a language model was asked for, or that the catalogue wrote
    written: int
    ran: int
    signs: int
    usable_signs: int
    citations: int
    citations_verified: int
    best_validation: int | None  # in percent


class Usage(Record):
    calls: int
    input_tokens: int
    output_tokens: int
    tokens_estimated: bool
    dollars: float | None  # None where the price is unknown
    unusable_replies: dict[str, int]  # cut, refused or malformed
    messages_sent: int
    feedback_bits: int
    feedback_bits_in_all_runs: int
    feedback_bits_limit: int


class SignSummary(Record):
    name: str
    definition: str
    importance: float
    quote: str | None
    source: str | None
    flags: list[str]


class JobResult(Record):
    """What `run`, `stack` and `evolve` all answer with."""

    task: str
    author: str
    uses_language_model: bool
    ungrounded: bool
    recipe: str
    sandbox: str
    test_openings: int
    usage: Usage
    notes: list[str]
    skipped_literature: dict[str, str]  # why, by path. It names files, so no page may show it
    model: Path | None
    fingerprint: str | None
    report: Path
    ledger: Path
    anchor: Path


class RunResult(JobResult):
    """What `run` found, and where its files are. `run --json` prints these fields."""

    status: Literal["finished", "no_model"]
    classes: list[str]
    balanced_accuracy: float | None  # held out, the mean over sites or folds
    interval: tuple[float, float] | None
    scores: Scores | None
    signs: list[SignSummary]
    subgroups: list[SubgroupScores]
    left_out: dict[str, str]  # why each other sign of the final search is not in the model
    rounds: list[RoundSummary]
    model_card: Path
