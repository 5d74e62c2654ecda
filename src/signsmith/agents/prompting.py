"""Turns into prompts."""

import functools
import json
import re
from typing import Any

import jinja2

from signsmith.agents.replies.queries import MAX_QUERIES
from signsmith.agents.turns import Outcome, Turn
from signsmith.boundary.feedback import FailedSign, MeasuredSign, SignFeedback, capacity_bits
from signsmith.programs.manual import toolkit_manual
from signsmith.programs.parsing import parse_program
from signsmith.programs.sign import Rehearsed
from signsmith.programs.static_checks import APPROVED_LIBRARIES


def fenced(text: str, language: str) -> str:
    """A fence that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


@functools.cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("signsmith.agents", "prompts"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"json": functools.partial(json.dumps, ensure_ascii=False), "fenced": fenced}
    return environment


def system_prompt() -> str:
    return templates().get_template("system.txt").render()


def queries_prompt(turn: Turn) -> str:
    results = [_result(outcome, turn, with_source=False) for outcome in turn.history if outcome.round == turn.round - 1]
    page = templates().get_template("queries.txt")
    return page.render(brief=turn.brief, round=turn.round, results=results, max_queries=MAX_QUERIES)


def programs_prompt(turn: Turn, seconds_per_image: float, lapse: str = "", count: int | None = None) -> str:
    """The `lapse` of the last reply is "cut" or "empty". `count` asks for fewer programs than the brief does."""
    return (
        templates()
        .get_template("programs.txt")
        .render(
            brief=turn.brief,
            round=turn.round,
            lapse=lapse,
            count=count or turn.brief.programs,
            results=[_result(outcome, turn, with_source=outcome.round == turn.round - 1) for outcome in turn.history],
            passages=[passage.model_dump() for passage in turn.passages],
            manual=toolkit_manual(),
            libraries=APPROVED_LIBRARIES,
            seconds=f"{seconds_per_image:g}",
        )
    )


def new_feedback_bits(turn: Turn) -> int:
    """The most that the last round's feedback can reveal."""
    written = sum(len(outcome.admitted) for outcome in turn.history)
    latest = [each for each in turn.history if each.round == turn.round - 1 and each.trial.feedback]
    return sum(capacity_bits(len(outcome.admitted), len(turn.brief.classes), written) for outcome in latest)


def _result(outcome: Outcome, turn: Turn, with_source: bool) -> dict[str, Any]:
    signs: dict[str, Any] = {name: {"refused": reason} for name, reason in outcome.refused.items()}
    feedback, classes = outcome.trial.feedback, turn.brief.classes
    if feedback is None:
        problem = outcome.problem or outcome.trial.rehearsal_failure or "no sign passed the evidence gate"
        summary: dict[str, Any] = {"status": "not run on patients", "error": problem}
    else:
        summary = {"status": feedback.status}
    if feedback and feedback.signs:
        measured = sum(sign.state == "measured" for sign in feedback.signs)
        summary |= {
            "balanced_accuracy": feedback.balanced_accuracy,
            "confusion (true class: called class)": {
                name: dict(zip(classes, row, strict=True)) if row else "withheld: too few patients"
                for name, row in zip(classes, feedback.confusion, strict=False)
            },
            "fit_shape": [feedback.fit_images, measured],
            "validation_shape": [feedback.validation_images, measured],
            "invalid_rate": feedback.invalid_rate,
            "constant_rate": feedback.constant_rate,
        }
        for name, told, rehearsed in zip(outcome.admitted, feedback.signs, outcome.trial.rehearsed, strict=True):
            signs[name] = _sign_result(name, told, rehearsed, outcome, turn)
    return {
        "round": outcome.round,
        "number": outcome.number or 1 + [each for each in turn.history if each.round == outcome.round].index(outcome),
        "summary": summary,
        "signs": signs,
        "source": with_source and outcome.source,
    }


def _sign_result(name: str, told: SignFeedback, rehearsed: Rehearsed, outcome: Outcome, turn: Turn) -> dict[str, Any]:
    result: dict[str, Any] = {"error_on_drawn_images": rehearsed.error}
    if isinstance(told, FailedSign):
        code = next(sign.code for sign in parse_program(outcome.source) if sign.name == name).split("\n")
        line = code[told.line - 1].strip() if 0 < told.line <= len(code) else ""
        result |= {"failed": told.error, "percent_of_images": told.percent_of_images, "at": line}
    elif not isinstance(told, MeasuredSign):
        result["dropped"] = told.state
    else:
        result["importance"] = told.importance
        if turn.brief.toolkit:
            earlier = [sign for each in turn.history for sign in each.admitted]
            result |= {
                "auroc": None if told.best_class is None else {turn.brief.classes[told.best_class]: told.auroc},
                "repeats": None if told.repeats is None else earlier[told.repeats],
                "unstable_under": sorted(told.unstable_under),
                **{str(flag): True for flag in told.site_flags},
                **rehearsed.model_dump(mode="json", exclude_defaults=True, exclude={"error"}),
            }
    return {key: value for key, value in result.items() if value not in (None, "", [])}
