"""Pretrained models' files, from the Hugging Face cache or else from the hub, which is told only their names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class NotFetched(Exception):
    """Its text is the reason. The caller says what to do instead."""


def hub_file(repository: str, name: str, offline: bool) -> Path:
    """A cached file is used without asking the hub, so that using a model causes no traffic."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with _fetching():
        if isinstance(cached := try_to_load_from_cache(repository, name), str):
            return Path(cached)
        return Path(hf_hub_download(repository, name, local_files_only=offline))


def hub_folder(repository: str, patterns: Sequence[str], offline: bool) -> Path:
    """With all the files that match. Unless `offline` it asks the hub, since the cache may hold only some of them."""
    from huggingface_hub import snapshot_download

    with _fetching():
        return Path(snapshot_download(repository, allow_patterns=list(patterns), local_files_only=offline))


@contextmanager
def _fetching() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client raises those of its HTTP library as well as its own
        raise NotFetched(type(error).__name__) from None
