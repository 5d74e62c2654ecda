"""A later release, with another toolkit."""

import os
import shutil
from pathlib import Path

import signsmith


def upgraded_environment(folder):
    """For a subprocess."""
    package = shutil.copytree(Path(signsmith.__file__).parent, folder / "upgraded" / "signsmith")
    with (package / "programs/toolkit/shape.py").open("a") as module:
        module.write("\nUPGRADED = True\n")
    return os.environ | {"PYTHONPATH": str(package.parent)}
