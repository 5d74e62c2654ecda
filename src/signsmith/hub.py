"""A pretrained model's file, from the Hugging Face cache or else from the hub, which is told only its name."""

from pathlib import Path


class NotFetched(Exception):
    """Its text is the reason. The caller says what to do instead."""


def hub_file(repository: str, name: str, offline: bool) -> Path:
    """A cached file is used without asking the hub, so that using a model causes no traffic."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if isinstance(cached := try_to_load_from_cache(repository, name), str):
            return Path(cached)
        return Path(hf_hub_download(repository, name, local_files_only=offline))
    except Exception as error:  # the hub's client raises those of its HTTP library as well as its own
        raise NotFetched(type(error).__name__) from None
