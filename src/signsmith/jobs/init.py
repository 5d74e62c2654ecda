"""`init`: writes a study from what a cohort holds."""

import os
from pathlib import Path

import tomli_w

from signsmith.cohort.settings import CohortSettings
from signsmith.destinations import Destination
from signsmith.errors import InputError
from signsmith.jobs.check import Check, check
from signsmith.progress import Progress, silent
from signsmith.study.loading import load_study
from signsmith.study.settings import FORMAT_VERSION

OTHER_SETTINGS = """
[author]
# name = "catalogue"  # the default, with no language model; or "openai:MODEL", "anthropic:MODEL", "exchange:FOLDER"

[budget]
rounds = 3
programs = 4
dollars = 20

[network]
offline = false  # if true, evidence comes only from your own literature, and Europe PMC is not asked
"""


def init(
    cohort: CohortSettings, path: Path, task: str | None, literature: Path | None, progress: Progress = silent
) -> Check:
    """Write a study to `path`. Without a `task`, it names the classes."""
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path} is not a .toml file. Choose another --out.")
    destination = Destination(path)
    found = check(cohort, progress=progress, task=task or "")

    def from_study(target: Path) -> str:
        return Path(os.path.relpath(target.resolve(), path.resolve().parent)).as_posix()

    positive = None if found.positive in found.unconfirmed else found.positive  # a name in a study counts as confirmed
    columns = cohort.model_copy(update={"positive": positive}).model_dump(exclude_defaults=True)
    settings = {
        "version": FORMAT_VERSION,
        "task": task or found.plain_task,
        "cohort": {name: from_study(value) if isinstance(value, Path) else value for name, value in columns.items()},
        "evidence": {"literature": from_study(literature)} if literature else {},
    }
    destination.write(tomli_w.dumps(settings) + OTHER_SETTINGS)
    load_study(path)
    return found
