"""Writes a benchmark's tables, plots and summary. Nothing here concerns a single patient."""

import importlib.util
from pathlib import Path
from typing import Literal

from signsmith.boundary.signature import anchor_path
from signsmith.evals.arm_scores import estimate, pooled_ece
from signsmith.evals.arms import WITH_PROBABILITIES, Description
from signsmith.evals.control_tables import check_tables
from signsmith.evals.formats import markdown_text
from signsmith.evals.results import Results
from signsmith.evals.score_tables import score_tables
from signsmith.evals.tuning import NEEDS_EXTRA
from signsmith.runs import registry
from signsmith.runs.folder import run_id
from signsmith.storage import Record, write_atomically

FORMAT_VERSION = 1
REPORT, SUMMARY = "report.md", "results.json"
VALIDATION_FOLDER = "validation-only"


class ArmResult(Record):
    name: str
    label: str
    group: str
    ungrounded: bool
    no_language_model: bool
    seeds: int
    validation: float | None
    balanced_accuracy: float | None = None  # held out: the mean over sites or folds, and seeds
    interval: tuple[float, float] | None = None
    pooled_ece: float | None = None


class BenchmarkResult(Record):
    version: int = FORMAT_VERSION
    status: Literal["scored", "validation_only"]
    task: str
    ungrounded: bool
    arms: list[ArmResult]
    not_run: dict[str, str]  # the cause, by arm
    test_openings: int
    notes: list[str]
    report: Path
    tables: list[Path]
    plots: list[Path]
    anchor: Path


def write_report(results: Results, out: Path) -> tuple[BenchmarkResult, list[Path]]:
    """The result, and the files written. A validation-only call leaves the held-out report as it is."""
    folder = out / VALIDATION_FOLDER if results.plan.validation_only else out
    identity, openings = results.ledger.entries[0].data["identity"], registry.total("opening", results.cohort.digests)
    tables = [table for table in (*score_tables(results), *check_tables(results)) if table.rows]
    notes = _notes(results, openings)
    written: dict[Path, str] = {}
    drawn: dict[Path, bytes] = {}
    for table in tables:
        forms = {"md": table.markdown(), "csv": table.csv(), "tex": table.latex()}
        written |= {folder / "tables" / f"{table.name}.{suffix}": text for suffix, text in forms.items()}
    if importlib.util.find_spec("matplotlib"):
        from signsmith.evals.plots import plots

        drawn = {folder / "plots" / name: content for name, content in plots(results).items()}
    else:
        notes.append(f"No plot was drawn. Matplotlib {NEEDS_EXTRA}")
    result = BenchmarkResult(
        status="validation_only" if results.plan.validation_only else "scored",
        task=identity["task"],
        ungrounded=identity["ungrounded"],
        arms=[_summary(results, arm) for arm in results.of(*WITH_PROBABILITIES) if not arm.permutations],
        not_run=results.not_run,
        test_openings=openings,
        notes=notes,
        report=folder / REPORT,
        tables=list(written),
        plots=list(drawn),
        anchor=anchor_path(run_id(results.ledger)),
    )
    page = [f"# Benchmark: {markdown_text(result.task)}\n"]
    page += ["**UNGROUNDED: no sign was checked against the literature.**\n"] * result.ungrounded
    page += ["".join(f"- {markdown_text(note)}\n" for note in notes), *(table.markdown() for table in tables)]
    page += [f"![{path.stem}](plots/{path.name})\n" for path in result.plots if path.suffix == ".png"]
    files: dict[Path, str | bytes] = {**written, **drawn, result.report: "\n".join(page)}
    files[folder / SUMMARY] = result.model_dump_json(indent=1, exclude={"report", "tables", "plots", "anchor"})
    for path, content in files.items():
        write_atomically(path, content)
    for entry in results.ledger.of_kind("reported"):
        for stale in (out / name for name in entry.files if out / name not in files):
            if stale.parent in (folder / "tables", folder / "plots"):
                stale.unlink(missing_ok=True)
    return result, list(files)


def _summary(results: Results, arm: Description) -> ArmResult:
    seeds, known = results.seeds(arm), arm.model_dump(include={"name", "group", "ungrounded", "no_language_model"})
    if seeds:
        accuracy, ece = estimate(results.accuracy(arm)), pooled_ece(results, arm)
        known |= {"balanced_accuracy": accuracy.value, "interval": accuracy.interval, "pooled_ece": ece}
    validation = results.validation(arm, seeds=seeds)
    return ArmResult(label=arm.label, seeds=len(seeds or results.fitted_seeds(arm)), validation=validation, **known)


def _notes(results: Results, openings: int) -> list[str]:
    cohort = results.ledger.find("cohort", "cohort")
    notes = [*cohort.data["warnings"], *cohort.data["notes"]] if cohort else []
    if results.plan.validation_only:
        notes.append("Validation only: this call opened no test data.")
    elif openings:
        notes.append(
            f"Openings of these images as test data on this machine: {openings}. "
            "If anything was chosen between openings, the held-out scores are optimistic."
        )
    quick = [arm.title for arm in results.of("baselines") if results.units(arm)[0]["choice"].get("preset") == "quick"]
    if quick:
        notes.append(f"The quick preset, which is weaker than full fine-tuning, was used for: {'; '.join(quick)}.")
    return notes
