"""The paper's ablations of feedback: the author is told less, or is told of the wrong program."""

import itertools
import random

from signsmith.agents.turns import Brief, Outcome
from signsmith.boundary.feedback import Feedback, MeasuredSign

SILENT = MeasuredSign(importance=None, best_class=None, auroc=None, repeats=None)


def ablated(outcomes: list[Outcome], brief: Brief) -> list[Outcome]:
    """One round's outcomes as `brief.feedback` lets the author see them. Failures are always told truthfully."""
    scored = {each.name: told for each in outcomes if (told := each.trial.feedback) and told.status == "ok"}
    if brief.feedback == "full" or not scored:
        return outcomes
    donors = list(scored.values())
    if brief.feedback == "shuffled":
        random.Random(f"{brief.seed} {outcomes[0].name}").shuffle(donors)
    told_instead = {name: _retold(own, donor, brief) for (name, own), donor in zip(scored.items(), donors, strict=True)}
    return [
        each.model_copy(update={"trial": each.trial.model_copy(update={"feedback": told_instead[each.name]})})
        if each.name in scored
        else each
        for each in outcomes
    ]


def _retold(own: Feedback, donor: Feedback, brief: Brief) -> Feedback:
    measured = [sign for sign in donor.signs if sign.state == "measured"] if brief.feedback == "shuffled" else [SILENT]
    stand_ins = itertools.cycle(measured)
    signs = tuple(next(stand_ins) if sign.state == "measured" else sign for sign in own.signs)
    scores = {"balanced_accuracy": None, "confusion": ()} if brief.feedback == "runtime" else {}
    return donor.model_copy(update={"signs": signs, **scores})
