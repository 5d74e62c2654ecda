"""`init`, `check` and `doctor`."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import signsmith
from signsmith.cli import options
from signsmith.cli.output import answer, progress

if TYPE_CHECKING:
    from signsmith.jobs.check import Check

SPLITS = {"sites": "each site held out in turn", "patients": "five grouped folds", "table": "the cohort's own split"}
DETAILS_SHOWN = 10


def init(
    cohort: Annotated[Path, typer.Argument(help="A table of labels, a folder of images, or a MedMNIST file.")],
    task: options.Task = None,
    out: Annotated[Path, typer.Option(help="The study to write.")] = Path("study.toml"),
    literature: options.Literature = None,
    public_names: options.PublicNames = None,
    positive: options.Positive = None,
    label_column: options.LabelColumn = None,
    settings: options.Settings = None,
    as_json: options.Json = False,
) -> None:
    """Write a study for a cohort."""
    from signsmith.jobs.init import init as write_study

    study = options.cohort_study(
        cohort, settings, positive=positive, label_column=label_column, public_names=public_names
    )
    found = write_study(study.cohort, out, task, literature, progress)
    advice = "" if task else " Make its task say what kind of images these are."
    lines = [*_lines(found, study.cohort.public_names), f"Wrote {out}.{advice} Then: signsmith run {out}"]
    answer({"study": out.absolute(), **found.model_dump()}, as_json, lines)


def check(
    source: options.Source,
    task: options.Task = None,
    public_names: options.PublicNames = None,
    positive: options.Positive = None,
    label_column: options.LabelColumn = None,
    settings: options.Settings = None,
    as_json: options.Json = False,
) -> None:
    """Show a cohort's counts, duplicates, leaks and confounds."""
    named = {"task": task, "positive": positive, "label_column": label_column, "public_names": public_names}
    study = options.cohort_study(source, settings, **named)
    found = signsmith.check(study.cohort, study.seed, progress, study.task)
    answer(found, as_json, _lines(found, study.cohort.public_names))


def doctor(as_json: options.Json = False) -> None:
    """Show what works on this machine, and how to fix what does not."""
    from signsmith.jobs.doctor import doctor as diagnose

    diagnosis = diagnose()
    lines = [
        f"{'ok' if each.ok else '--'} {each.name}: {each.detail}" + f"\n   {each.fix}" * bool(each.fix)
        for each in diagnosis.findings
    ]
    lines += ["Ready to run." if diagnosis.ready else "Not ready."]
    answer(diagnosis, as_json, lines, 0 if diagnosis.ready else 1)


def _lines(found: "Check", confirmed: tuple[str, ...]) -> Iterator[str]:
    from signsmith.cohort.settings import as_one_line

    def counts(by_class: dict[str, int | None]) -> str:
        return ", ".join(
            f"{count:,} of class {name}" if name.isdigit() else f"{name} {count:,}" for name, count in by_class.items()
        )

    patients = f" of {found.patients:,} patients" if found.patients else ""
    yield f"{found.images:,} images{patients}: {counts(found.classes)}"
    yield from (f"  {site}: {counts(by_class)}" for site, by_class in found.sites.items())
    yield f"Positive class: {found.positive or 'none'}"
    yield f"Duplicates: {found.duplicate_images:,} images in {found.duplicate_sets:,} sets, each kept on one side"
    is_grouped = found.split == "sites" and len(found.folds) < len(found.sites)
    split = f"sites held out in {len(found.folds)} groups" if is_grouped else SPLITS[found.split]
    split = f"the cohort's own {len(found.folds)} folds" if found.split == "table" and found.folds[1:] else split
    yield f"Test: {split}; opened {found.test_openings} times so far"
    yield from (f"Note: {note}" for note in found.notes)
    yield from (f"Warning: {warning}" for warning in found.warnings)
    yield from (f"  {detail}" for detail in found.details[:DETAILS_SHOWN])
    if more := found.details[DETAILS_SHOWN:]:
        yield f"  and {len(more):,} more, which --json lists"
    if found.unconfirmed:
        yield "Reports and authors will see aliases for these names. If none is a person's, confirm them with:"
        yield f"  --public-names {shlex.quote(as_one_line([*confirmed, *found.unconfirmed]))}"
