"""Reads a model of any kind. None of its code runs here, and torch is not needed until it predicts."""

import importlib
from contextlib import suppress
from pathlib import Path

from signsmith.cohort.scale import Scale
from signsmith.errors import InputError
from signsmith.models.container import ModelFile, read_model_file
from signsmith.models.interface import FrozenModel
from signsmith.models.manifest import FORMAT_VERSION, Header
from signsmith.models.signs import SignModel
from signsmith.storage import parse_record

MODULES = {"signs": "signs", "vit": "vit", "stack": "stack"}  # each has `Manifest` and `restore`


class _AnyManifest(Header, extra="ignore"):
    """Read first, for its kind."""


def load_model(path: Path | str) -> FrozenModel:
    """Read a model of any kind. None of its code runs.

    Parameters
    ----------
    path : path
        A model file, or a run's folder.

    Returns
    -------
    FrozenModel
        With its `manifest` and `fingerprint`, and its `sign_model` if it has signs. Give it to `Predictor`.

    Examples
    --------
    >>> signsmith.load_model("runs/moles").manifest.classes
    ('melanoma', 'nevus')
    """
    path = Path(path)
    stored, what = read_model_file(path / "model.signsmith" if path.is_dir() else path), f"The model {path}"
    kind = parse_record(stored.manifest, _AnyManifest, FORMAT_VERSION, what).kind
    if kind not in MODULES:
        raise InputError(f"{what} is of the kind {kind[:40]!r}, which this release does not know. Upgrade signsmith.")
    module = importlib.import_module(f"signsmith.models.{MODULES[kind]}")
    manifest = parse_record(stored.manifest, module.Manifest, FORMAT_VERSION, what)
    try:
        return module.restore(manifest, stored.arrays, stored.toolkit)
    except (KeyError, ValueError) as error:
        raise InputError(f"{what} is damaged: {error}.") from None


def frozen_toolkit(run: Path) -> dict[str, str] | None:
    """That of a run's frozen models, if any. The run goes on with it, whatever has been installed since."""
    return (stored.toolkit or None) if (stored := _any_frozen(run)) else None


def frozen_scale(run: Path) -> Scale | None:
    """That of a run's frozen models, if any. The run goes on with it too."""
    if (stored := _any_frozen(run)) is None:
        return None
    return parse_record(stored.manifest, _AnyManifest, FORMAT_VERSION, f"A model in {run}").scale


def _any_frozen(run: Path) -> ModelFile | None:
    for path in (*run.glob("models/*.signsmith"), *run.glob("model.signsmith")):
        with suppress(InputError):  # whoever needs the model says what is wrong with it
            return read_model_file(path)
    return None


def load_signs(path: Path | str) -> SignModel:
    """A model of signs, or the one inside a stack."""
    if (signs := load_model(path).sign_model) is None:
        raise InputError(f"The model {path} has no signs.")
    return signs
