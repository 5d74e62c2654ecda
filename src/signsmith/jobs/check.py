"""Looking at a cohort before any run: `check`, and `init`, which writes a study from what is there."""

import os
from pathlib import Path

import tomli_w

from signsmith.cohort.loading import load_cohort
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.splits import plan_folds
from signsmith.cohort.summary import CohortSummary, summarise
from signsmith.errors import InputError
from signsmith.progress import Progress, silent
from signsmith.runs import registry
from signsmith.storage import write_atomically
from signsmith.study.settings import FORMAT_VERSION, load_study

OTHER_SETTINGS = """
[author]
name = "catalogue"  # uses no language model; or "openai:MODEL", "anthropic:MODEL", "exchange:FOLDER"

[budget]
rounds = 3
programs = 4
dollars = 20

[network]
offline = false  # if true, evidence comes only from your own literature, and Europe PMC is not asked
"""


class Check(CohortSummary):
    test_openings: int
    details: list[str]  # these name files


def check(cohort: CohortSettings, seed: int = 0, progress: Progress = silent) -> Check:
    """Counts, duplicates, leaks and confounds. It fails on whatever in the cohort would stop a run."""
    data = load_cohort(cohort, progress)
    summary = summarise(data, plan_folds(data, seed))
    return Check(**dict(summary), test_openings=registry.total("opening", data.digests), details=data.private_notes)


def init(
    cohort: CohortSettings, path: Path, task: str | None, literature: Path | None, progress: Progress = silent
) -> Check:
    """Write a study to `path`. Without a `task`, it names the classes."""
    if path.exists() or path.suffix.lower() != ".toml":
        raise InputError(
            f"{path} {'already exists' if path.exists() else 'is not a .toml file'}. Choose another --out."
        )
    found = check(cohort, progress=progress)

    def from_study(target: Path) -> str:
        return Path(os.path.relpath(target.resolve(), path.resolve().parent)).as_posix()

    columns = cohort.model_copy(update={"positive": found.positive}).model_dump(exclude_defaults=True)
    settings = {
        "version": FORMAT_VERSION,
        "task": task or " versus ".join(found.classes),
        "cohort": {name: from_study(value) if isinstance(value, Path) else value for name, value in columns.items()},
        "evidence": {"literature": from_study(literature)} if literature else {},
    }
    write_atomically(path, tomli_w.dumps(settings) + OTHER_SETTINGS)
    load_study(path)
    return found
