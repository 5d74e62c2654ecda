"""Finds a model's files: in a folder, in the hub's cache, or on the hub."""

from pathlib import Path

from signsmith.errors import InputError
from signsmith.hub import NotFetched, hub_file


def model_file(model: str, name: str, *, offline: bool) -> Path:
    folder = Path(model).expanduser()
    if folder.is_dir():
        if not (folder / name).is_file():
            raise InputError(f"The model folder {folder} has no {name}. Copy the whole model there.")
        return folder / name
    try:
        return hub_file(model, name, offline)
    except NotFetched as cause:
        reason = "this run is offline" if offline else f"the hub did not supply it ({cause})"
        raise InputError(
            f"{name} of the model {model} is not on this machine, and {reason}. Check the name, or run "
            f"`hf download {model} --local-dir FOLDER` elsewhere and name that folder in the settings."
        ) from None
