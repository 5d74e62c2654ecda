"""Pretrained weights, from Hugging Face or a folder. Only the model's name leaves, and none of its code runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file

from signsmith.errors import InputError, RunFailure, SignsmithError
from signsmith.hub import NotFetched, hub_file, hub_folder
from signsmith.networks.weights import Weights

WEIGHTS_FILE = "model.safetensors"
WANTED = (
    "*.json",
    "*.safetensors",
    "*.txt",
    "*.model",
    "*.jinja",
    "open_clip_pytorch_model.bin",
    "*.pb",
    "variables/*",
)
TITLES = {
    "microsoft/resnet-50": "ResNet-50",
    "facebook/dinov2-small": "DINOv2-small",
    "facebook/dinov3-vitb16-pretrain-lvd1689m": "DINOv3",
    "microsoft/BiomedCLIP-PubMedBERT_256-vit_base_patch16_224": "BiomedCLIP",
    "google/derm-foundation": "Derm Foundation",
    "google/medgemma-1.5-4b-it": "MedGemma 1.5",
}


@dataclass(frozen=True)
class Checkpoint:
    """A whole model, with its configuration. `name` is its name on the hub, or a folder."""

    name: str
    offline: bool

    @property
    def title(self) -> str:
        return TITLES.get(self.name, Path(self.name).name)

    @property
    def short_name(self) -> str:
        return self.title.lower().replace(" ", "-")

    @property
    def identity(self) -> object:
        """With no path in it. A folder is told by its files' sizes and dates."""
        if not (folder := Path(self.name).expanduser()).is_dir():
            return self.name
        files = sorted(path for path in folder.iterdir() if path.is_file())
        return [[path.name, path.stat().st_size, path.stat().st_mtime_ns] for path in files]

    @contextmanager
    def opened(self) -> Iterator[Path]:
        """Its folder. A failure to fetch it, or to load it within the block, raises a SignsmithError."""
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()
        folder = self._folder()
        try:
            yield folder
        except SignsmithError:
            raise
        except Exception as error:  # each format's reader has errors of its own
            cause = str(error).strip().replace(str(folder), self.title).partition("\n")[0][:160]
            raise InputError(f"{self.title} could not be loaded: {type(error).__name__}: {cause}") from None

    def _folder(self) -> Path:
        if (folder := Path(self.name).expanduser()).is_dir():
            return folder
        if folder.is_absolute() or self.name.startswith("."):
            raise InputError(f"The folder {folder.name} does not exist.")
        try:
            return hub_folder(self.name, WANTED, self.offline)
        except NotFetched as cause:
            advice = "A gated model needs its licence accepted and `hf auth login`; a folder may be given instead."
            raise _not_downloaded(self.name, self.offline, cause, advice) from None


def fetch_weights(repository: str, folder: Path | None = None, offline: bool = False) -> Weights:
    """A model's safetensors alone, under their own names.

    They are read from `folder`/<the model's name>/model.safetensors if a folder is given; else from the hub's cache;
    else, unless `offline`, they are downloaded.
    """
    name = repository.rpartition("/")[2]
    try:
        path = folder / name / WEIGHTS_FILE if folder else hub_file(repository, WEIGHTS_FILE, offline)
        return load_file(path)
    except NotFetched as cause:
        advice = f"Or copy its {WEIGHTS_FILE} to DIR/{name}/ and pass --weights DIR."
        raise _not_downloaded(repository, offline, cause, advice) from None
    except (OSError, SafetensorError) as error:
        raise InputError(f"Cannot read {path} ({error}). Put the {WEIGHTS_FILE} of {repository} there.") from None


def _not_downloaded(repository: str, offline: bool, cause: NotFetched, advice: str) -> SignsmithError:
    if offline:
        return InputError(f"{repository} has not been downloaded yet. Run once without --offline. {advice}")
    return RunFailure(f"Cannot download {repository} ({cause}). Try again. {advice}")
