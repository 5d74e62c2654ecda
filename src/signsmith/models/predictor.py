"""Predictions from a model file. Its code runs in the sandbox; nothing needs a key or a network."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from signsmith.cohort.images import find_images, read_image
from signsmith.cohort.scale import Scale
from signsmith.errors import InputError
from signsmith.models.inference import Inputs, Outputs, image_inputs
from signsmith.models.interface import FrozenModel
from signsmith.models.loading import load_model
from signsmith.models.signs import SignModel
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.settings import SandboxSettings, sandbox_settings
from signsmith.storage import Record

Image = Path | str | bytes | np.ndarray
LEADING_SIGNS = 5


class Reason(Record):
    sign: str
    value: float | None
    contribution: float  # roughly what it adds to the called class's probability, as the signs alone judge it


class Prediction(Record):
    """What a model says of one image; docs/runs.md explains each field."""

    image: str
    prediction: str | None  # None where nothing could be measured, or the model names concepts alone
    probabilities: dict[str, float]
    unsure: bool  # two classes are nearly level
    unfamiliar: bool  # the image is unlike the development data
    ungrounded: bool
    concepts: list[str] = []  # those that it finds present, the most probable first
    concept_probabilities: dict[str, float] = {}
    reasons: list[Reason]
    signs: dict[str, float | None]


def pixels_of(image: Image, scale: Scale) -> np.ndarray:
    if not isinstance(image, Image):
        raise InputError(f"An image is a path, a file's bytes or a NumPy array, not a {type(image).__name__}.")
    return read_image(Path(image) if isinstance(image, str) else image, scale)


def _require_several(images: Sequence[Image]) -> None:
    """Or a path would be taken letter by letter, and an array row by row."""
    shape = getattr(images, "shape", ())
    if isinstance(images, Path | str | bytes) or len(shape) == 2 or shape[2:] in ((1,), (3,), (4,)):
        raise InputError("That is one image. Give a list of them, as in predict([image]).")


class Predictor:
    """A model of any kind, with a warm sandbox if it has signs. Thread-safe; close it, or use it in a `with` block.

    Parameters
    ----------
    model : path or FrozenModel
        A model file, a run's folder, or what `load_model` returned.
    sandbox : {"auto", "docker", "kernel"} or SandboxSettings, optional
        Where the signs run. By default in Docker, if it answers.

    Examples
    --------
    >>> with signsmith.Predictor("runs/moles", sandbox="kernel") as predictor:
    ...     (mole,) = predictor.predict(["moles/images/mole-001.jpg"])
    >>> list(mole.probabilities)
    ['melanoma', 'nevus']
    """

    def __init__(self, model: FrozenModel | Path | str, sandbox: SandboxSettings | str | None = None) -> None:
        self.model = load_model(model) if isinstance(model, Path | str) else model
        self.sandbox: Sandbox | None = None
        settings = sandbox_settings(sandbox)
        if signs := self.model.sign_model:
            self.sandbox = Sandbox(settings, signs.toolkit)
            self.sandbox.keep_loaded(signs.signs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.sandbox:
            self.sandbox.close()

    def inputs(self, images: Sequence[Image]) -> Inputs:
        """The images as `model.infer` takes them, to be measured in this predictor's sandbox."""
        _require_several(images)
        return image_inputs(images, lambda image: pixels_of(image, self.model.manifest.scale), self.sandbox)

    def predict(self, images: Sequence[Image]) -> list[Prediction]:
        """One `Prediction` for each of `images`: a path, a file's bytes, or a grey or RGB array."""
        if not len((inputs := self.inputs(images)).items):
            return []
        outputs = self.model.infer(inputs)
        return [
            self._prediction(str(image) if isinstance(image, Path | str) else str(row), outputs, row)
            for row, image in enumerate(images)
        ]

    def _prediction(self, image: str, outputs: Outputs, row: int) -> Prediction:
        manifest, signs, thresholds = self.model.manifest, self.model.sign_model, self.model.concepts
        is_called = bool(manifest.classes) and not outputs.unreadable[row]
        concepts = dict(zip(thresholds, outputs.concepts[row].tolist(), strict=True)) if thresholds else {}
        values = _values(signs, outputs.signs[row]) if signs else {}
        return Prediction(
            image=image,
            prediction=manifest.classes[outputs.calls[row]] if is_called else None,
            probabilities=dict(zip(manifest.classes, outputs.probabilities[row].round(6), strict=True))
            if is_called
            else {},
            unsure=bool(outputs.unsure[row] or outputs.unreadable[row]),
            unfamiliar=bool(outputs.unfamiliar[row]),
            ungrounded=manifest.ungrounded,
            concepts=sorted(
                (name for name in concepts if concepts[name] >= thresholds[name]), key=lambda name: -concepts[name]
            ),
            concept_probabilities={name: round(probability, 6) for name, probability in concepts.items()},
            reasons=_reasons(signs, outputs.signs[row], outputs.calls[row]) if signs else [],
            signs=values,
        )


def _values(signs: SignModel, row: np.ndarray) -> dict[str, float | None]:
    return {
        sign.name: None if np.isnan(value) else float(f"{value:.5g}")
        for sign, value in zip(signs.signs, row, strict=True)
    }


def _reasons(signs: SignModel, row: np.ndarray, call: int) -> list[Reason]:
    if np.isnan(row).all():
        return []
    pushes, values = signs.learner.contributions(row)[:, call], list(_values(signs, row).items())
    return [
        Reason(sign=values[at][0], value=values[at][1], contribution=round(pushes[at], 4))
        for at in np.argsort(-pushes, kind="stable")[:LEADING_SIGNS].tolist()
    ]


def predict(
    model: FrozenModel | Path | str,
    paths: Iterable[Path | str] | Path | str,
    sandbox: SandboxSettings | str | None = None,
) -> list[Prediction]:
    """Predict for image files. For repeated calls, keep a `Predictor` open instead.

    Parameters
    ----------
    model : path or FrozenModel
        A model file, a run's folder, or what `load_model` returned.
    paths : path or list of paths
        Images, or folders of them.
    sandbox : {"auto", "docker", "kernel"} or SandboxSettings, optional
        Where the signs run. By default in Docker, if it answers.

    Returns
    -------
    list of Prediction
        In the order of the files' paths.

    Examples
    --------
    >>> len(signsmith.predict("runs/moles", "moles/images/mole-001.jpg")[0].reasons)
    5
    """
    if not (images := find_images(map(Path, [paths] if isinstance(paths, Path | str) else paths))):
        raise InputError("No image was found among the paths given.")
    with Predictor(model, sandbox) as predictor:
        return predictor.predict(images)
