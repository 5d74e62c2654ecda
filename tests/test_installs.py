"""What the project asks for. `.ci/test_environments.py` installs it."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement


def test_every_requirement_has_a_lower_bound_and_stops_at_a_major_version():
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
    project = settings["project"]
    groups = [settings["build-system"]["requires"], project["dependencies"], *project["optional-dependencies"].values()]
    for requirement in (Requirement(line) for group in groups for line in group):
        bounds = {each.operator: each.version for each in requirement.specifier}
        if requirement.name != project["name"]:
            assert bounds.keys() >= {">=", "<"} and bounds["<"].isdigit(), requirement
