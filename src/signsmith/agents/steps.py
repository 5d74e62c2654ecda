"""A step of a search has one name, in the ledger, in `programs/` and in the exchange folder."""

from collections import Counter
from collections.abc import Iterable

from signsmith.agents.budget import MAX_ROUNDS
from signsmith.boundary.ledger import Entry


def step_name(search: str, round_number: int, job: str) -> str:
    return f"{search}-round-{round_number}-{job}"


def replies_by_round(entries: Iterable[Entry], *jobs: str) -> Counter[int]:
    """How many of a ledger's replies answered these jobs in each round."""
    replies = {entry.key: entry.data["search"] for entry in entries if entry.kind == "reply"}
    steps = (
        (search, number, job) for search in set(replies.values()) for number in range(MAX_ROUNDS + 1) for job in jobs
    )
    return Counter(number for search, number, job in steps if step_name(search, number, job) in replies)
