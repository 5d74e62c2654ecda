"""The expert study's tables: the paper's table 4, its breakdowns, and how far the raters agree with each other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from signsmith.assistant.expert_study import Rating
from signsmith.assistant.rating_sheets import SCALE, write_sheet
from signsmith.destinations import Destination
from signsmith.storage import Record

Grouping = Literal["overall", "criterion", "diagnosis", "question", "rater"]
_GROUPS: dict[Grouping, Callable[[Rating], str]] = {
    "overall": lambda rating: "all",
    "criterion": lambda rating: rating.criterion,
    "diagnosis": lambda rating: rating.item.diagnosis,
    "question": lambda rating: rating.item.question,
    "rater": lambda rating: rating.rater,
}


class Agreement(Record):
    backend: str
    group: str
    ratings: int
    percent: dict[str, float]  # for each point of the scale
    agreement: float  # the percentage that agree or strongly agree
    alpha: float | None  # between the raters


def agreement_table(ratings: Sequence[Rating], by: Grouping = "overall") -> list[Agreement]:
    """For each back end, and each group of its ratings `by` that field: how many agree, and how far the raters do."""
    groups = defaultdict(list)
    for rating in ratings:
        groups[rating.item.backend, _GROUPS[by](rating)].append(rating)
    table = []
    for (backend, group), members in sorted(groups.items()):
        counts = Counter(rating.score for rating in members)
        table.append(
            Agreement(
                backend=backend,
                group=group,
                ratings=len(members),
                percent={label: round(100 * counts[score] / len(members), 1) for label, score in SCALE.items()},
                agreement=round(100 * (counts[5] + counts[4]) / len(members), 1),
                alpha=ordinal_alpha(members),
            )
        )
    return table


def ordinal_alpha(ratings: Sequence[Rating]) -> float | None:
    """Krippendorff's alpha for ordered scores. None where nothing was rated twice, or no score differs."""
    units: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(len(SCALE)))
    for rating in ratings:
        units[rating.item.code, rating.criterion][rating.score - 1] += 1
    counts = np.reshape([unit for unit in units.values() if unit.sum() > 1], (-1, len(SCALE)))
    pairs, totals = counts.T / (counts.sum(axis=1) - 1) @ counts, counts.sum(axis=0)
    ranks = totals.cumsum() - totals / 2
    distances = np.subtract.outer(ranks, ranks) ** 2
    expected = (np.outer(totals, totals) * distances).sum()
    return round(float(1 - (totals.sum() - 1) * (pairs * distances).sum() / expected), 3) if expected else None


def export_results(ratings: Sequence[Rating], out: Path) -> list[Path]:
    """Write every rating, unblinded, and every table, as CSV files in `out`. Returns their paths."""
    files = [
        Destination(out / "ratings.csv", rb'\xef\xbb\xbf"rater","code","backend",.*"score"\n'),
        Destination(out / "agreement.csv", rb'\xef\xbb\xbf"by","backend","group",.*"alpha"\n'),
    ]
    rows = [(it.rater, *it.item.model_dump(exclude={"answer"}).values(), it.criterion, it.score) for it in ratings]
    write_sheet(files[0], ("rater", "code", "backend", "case", "diagnosis", "question", "criterion", "score"), rows)
    rows = [
        (by, row.backend, row.group, row.ratings, *row.percent.values(), row.agreement, row.alpha)
        for by in _GROUPS
        for row in agreement_table(ratings, by)
    ]
    percents = (f"{label} %" for label in SCALE)
    write_sheet(files[1], ("by", "backend", "group", "ratings", *percents, "agreement %", "alpha"), rows)
    return [each.path for each in files]
