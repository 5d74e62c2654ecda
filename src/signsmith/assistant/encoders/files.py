"""Finds a model's files: in a folder, in the hub's cache, or on the hub."""

from pathlib import Path

from signsmith.errors import InputError


def model_file(model: str, name: str, *, offline: bool) -> Path:
    """A cached file is used without asking the hub, so that a question causes no traffic."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        if not (folder / name).is_file():
            raise InputError(f"The model folder {folder} has no {name}. Copy the whole model there.")
        return folder / name

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if isinstance(cached := try_to_load_from_cache(model, name), str):
            return Path(cached)
        return Path(hf_hub_download(model, name, local_files_only=offline))
    except Exception as error:  # the hub's client raises those of its HTTP library as well as its own
        reason = "this run is offline" if offline else f"the hub did not supply it ({type(error).__name__})"
        raise InputError(
            f"{name} of the model {model} is not on this machine, and {reason}. Check the name, or run "
            f"`hf download {model} --local-dir FOLDER` elsewhere and name that folder in the settings."
        ) from None
