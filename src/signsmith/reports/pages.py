"""Renders the HTML pages. Each is self-contained, runs no script, and escapes all that users and models wrote."""

import functools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import jinja2

from signsmith.boundary.feedback import SMALLEST_CLASS
from signsmith.evidence.verdict import SourceRecord
from signsmith.models.signs import Manifest, RetainedSign
from signsmith.reports.run_log import MODEL_CARD, REPORT, RunLog
from signsmith.storage import write_atomically

METRIC_NAMES = {
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "auroc": "AUROC",
    "macro_f1": "Macro-F1",
    "brier": "Brier score",
}
FLAG_NAMES = {
    "predicts_site": "tells the sites apart",
    "differs_by_site": "behaves differently by site",
    "reads_marks": "reacts to writing on the image",
}


def percent(share: float, digits: int = 0) -> str:
    return f"{100 * share:.{digits}f}%"


def thousands(count: int | None) -> str:
    return "withheld" if count is None else f"{count:,}"


def in_words(name: str) -> str:
    words = name.replace("_", " ").strip()
    return words[:1].upper() + words[1:]


def link_to(source: SourceRecord) -> str:
    """Only ever a web address: a source's own `url` could be script."""
    if source.doi:
        return f"https://doi.org/{quote(source.doi)}"
    if source.pmid:
        return f"https://pubmed.ncbi.nlm.nih.gov/{quote(source.pmid)}/"
    return source.url if source.url.lower().startswith(("http://", "https://")) else ""


def range_bars(retained: RetainedSign, classes: Sequence[str], mark: float | None = None) -> list[dict[str, Any]]:
    """Each class's quartiles, with their places on a common axis from 0 to 100, and then that of `mark`."""
    shown = {name: values for name, values in zip(classes, retained.quartiles, strict=False) if values}
    marks = () if mark is None else (mark,)
    low, high = (edge((value for each in (*shown.values(), marks) for value in each), default=0) for edge in (min, max))
    return [
        {
            "name": name,
            "values": values,
            "places": [round(4 + 92 * (value - low) / (high - low or 1), 1) for value in (*values, *marks)],
        }
        for name, values in shown.items()
    ]


@functools.cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("signsmith.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "in_words": in_words, "link_to": link_to, "thousands": thousands}
    environment.globals |= {"range_bars": range_bars, "metric_names": METRIC_NAMES, "flag_names": FLAG_NAMES}
    environment.globals["smallest_class"] = SMALLEST_CLASS
    return environment


def write_page(log: RunLog, template: str, name: str = REPORT, **facts: Any) -> Path:
    """A page of the run's folder, which holds no patient's image, name or row."""
    page = templates().get_template(template)
    text = page.render(facts, log=log, identity=log.identity, cohort=log.cohort, scores=log.scores)
    write_atomically(log.folder / name, text)
    return log.folder / name


def by_importance(signs: Manifest | None) -> list[RetainedSign]:
    return sorted(signs.signs, key=lambda each: -each.importance) if signs else []


def write_report(log: RunLog) -> list[Path]:
    """The report and the model card of a model of signs."""
    sent = Counter(
        urlsplit(entry.data["destination"]).netloc or entry.data["destination"] for entry in log.of_kind("outbound")
    )
    facts: dict[str, Any] = {
        "result": log.result(),
        "classes": log.identity["classes"],
        "signs": by_importance(log.model.manifest if log.model else None),
        "destinations": sent,
    }
    return [write_page(log, name, name, **facts) for name in (REPORT, MODEL_CARD)]
