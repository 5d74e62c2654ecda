"""Predictions from a model file. Its code runs in the sandbox; nothing needs a key or a network."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from signsmith.cohort.aliases import is_alias
from signsmith.cohort.images import find_images, read_image
from signsmith.cohort.scale import Scale
from signsmith.errors import InputError
from signsmith.models.inference import Inputs, image_inputs
from signsmith.models.interface import FrozenModel
from signsmith.models.loading import load_model
from signsmith.models.signs import SignModel
from signsmith.runs.aliases import aliases_of_model
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.settings import SandboxSettings, sandbox_settings
from signsmith.storage import Record

Image = Path | str | bytes | np.ndarray
LEADING_SIGNS = 5
AHEAD = 4  # images in hand for each sandbox, which is all the memory that a batch takes


class Reason(Record):
    sign: str
    value: float | None
    contribution: float  # roughly what it adds to the called class's probability, as the signs alone judge it


class Prediction(Record):
    """What a model says of one image; docs/runs.md explains each field."""

    image: str
    prediction: str | None  # None where there is a `problem`, or the model names concepts alone
    probabilities: dict[str, float]
    unsure: bool  # two classes are nearly level
    unfamiliar: bool  # the image is unlike the development data
    ungrounded: bool
    concepts: list[str] = []  # those that it finds present, the most probable first
    concept_probabilities: dict[str, float] = {}
    reasons: list[Reason]
    signs: dict[str, float | None]
    problem: str | None = None  # why the image has no result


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
        self.classes = self.model.manifest.classes  # by the user's own names, where its run has the key to aliases
        if isinstance(model, Path | str) and any(map(is_alias, self.classes)):
            aliases = aliases_of_model(Path(model), self.model.fingerprint)
            self.classes = tuple(aliases.get(name, name) for name in self.classes)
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
        """One `Prediction` for each of `images`: a path, a file's bytes, or a grey or RGB array.

        None depends on the others. An image that cannot be read or measured has a `problem` in place of a result.
        """
        return list(self.stream(images))

    def stream(self, images: Sequence[Image]) -> Iterator[Prediction]:
        """As `predict`, one at a time and in order, so that memory does not grow with the number of images."""
        _require_several(images)
        workers = self.sandbox.workers_for(len(images)) if self.sandbox else 1
        threads, waiting = ThreadPoolExecutor(workers, "predict"), deque[tuple[str, Future[Inputs | str]]]()
        try:
            for row, image in enumerate(images):
                name = _spellable(str(image if isinstance(image, Path | str) else row))
                waiting.append((name, threads.submit(self._measured, image)))
                if len(waiting) > AHEAD * workers:
                    yield self._prediction(*waiting.popleft())
            while waiting:
                yield self._prediction(*waiting.popleft())
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _measured(self, image: Image) -> Inputs | str:
        """The image as a batch of its own with its signs measured, or why its file cannot be read."""
        try:
            inputs = image_inputs([pixels_of(image, self.model.manifest.scale)], np.asarray, self.sandbox)
        except InputError as error:
            if isinstance(image, Path | str | bytes):
                return _spellable(str(error))
            raise
        if not (signs := self.model.sign_model):
            return inputs
        values = signs.measure(inputs)
        return replace(inputs, sign_values=lambda *_: values)

    def _prediction(self, image: str, measured: Future[Inputs | str]) -> Prediction:
        if isinstance(inputs := measured.result(), str):
            return self._no_result(image, inputs)
        if (outputs := self.model.infer(inputs)).problems:
            return self._no_result(image, outputs.problems[0])
        manifest, signs, thresholds = self.model.manifest, self.model.sign_model, self.model.concepts
        concepts = dict(zip(thresholds, outputs.concepts[0].tolist(), strict=True)) if thresholds else {}
        return Prediction(
            image=image,
            prediction=self.classes[outputs.calls[0]] if self.classes else None,
            probabilities=dict(zip(self.classes, outputs.probabilities[0].round(6), strict=True)),
            unsure=bool(outputs.unsure[0]),
            unfamiliar=bool(outputs.unfamiliar[0]),
            ungrounded=manifest.ungrounded,
            concepts=sorted(
                (name for name in concepts if concepts[name] >= thresholds[name]), key=lambda name: -concepts[name]
            ),
            concept_probabilities={name: round(probability, 6) for name, probability in concepts.items()},
            reasons=_reasons(signs, outputs.signs[0], outputs.calls[0]) if signs else [],
            signs=_values(signs, outputs.signs[0]) if signs else {},
        )

    def _no_result(self, image: str, problem: str) -> Prediction:
        signs = self.model.sign_model
        return Prediction(
            image=image,
            prediction=None,
            probabilities={},
            unsure=True,
            unfamiliar=True,
            ungrounded=self.model.manifest.ungrounded,
            reasons=[],
            signs=dict.fromkeys(sign.name for sign in signs.signs) if signs else {},
            problem=problem,
        )


def _spellable(text: str) -> str:
    """A file's name need not be UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def _values(signs: SignModel, row: np.ndarray) -> dict[str, float | None]:
    return {
        sign.name: None if np.isnan(value) else float(f"{value:.5g}")
        for sign, value in zip(signs.signs, row, strict=True)
    }


def _reasons(signs: SignModel, row: np.ndarray, call: int) -> list[Reason]:
    pushes, values = signs.learner.contributions(row)[:, call], list(_values(signs, row).items())
    return [
        Reason(sign=values[at][0], value=values[at][1], contribution=round(pushes[at], 4))
        for at in np.argsort(-pushes, kind="stable")[:LEADING_SIGNS].tolist()
    ]


def images_at(paths: Iterable[Path | str] | Path | str) -> list[Path]:
    if not (images := find_images(map(Path, [paths] if isinstance(paths, Path | str) else paths))):
        raise InputError("No image was found among the paths given.")
    return images


def predict(
    model: FrozenModel | Path | str,
    paths: Iterable[Path | str] | Path | str,
    sandbox: SandboxSettings | str | None = None,
) -> list[Prediction]:
    """Predict for image files. For repeated calls, or to `stream` many, keep a `Predictor` open instead.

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
        In the order of the files' paths. An image with no result has a `problem`, which says why.

    Examples
    --------
    >>> len(signsmith.predict("runs/moles", "moles/images/mole-001.jpg")[0].reasons)
    5
    """
    images = images_at(paths)
    with Predictor(model, sandbox) as predictor:
        return predictor.predict(images)
