"""ResNet-50's weights as plain convolutions, each with its batch normalisation folded in."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from signsmith.errors import InputError
from signsmith.networks.weights import Weights

REPOSITORY = "microsoft/resnet-50"
BLOCKS = (3, 4, 6, 3)  # in each of the four stages
WIDTH = 64
EXPANSION = 4
NORM_EPSILON = 1e-5


def stage_widths(width: int) -> list[int]:
    return [EXPANSION * width << stage for stage in range(len(BLOCKS))]


def resnet_features(width: int) -> int:
    """The four stages' channels together: 3,840 at the published width."""
    return sum(stage_widths(width))


def resnet_shapes(width: int) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for name, _, shape in convolutions(width):
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes


def load_resnet(folder: Path | None = None, offline: bool = False) -> Weights:
    from signsmith.networks.checkpoints import fetch_weights  # which the training sandbox cannot import

    stored = {name.removeprefix("resnet."): each for name, each in fetch_weights(REPOSITORY, folder, offline).items()}
    weights = {}
    try:
        for ours, theirs, shape in convolutions(len(stored["embedder.embedder.convolution.weight"])):
            scale, shift, mean, variance = (
                stored[f"{theirs}.normalization.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
            )
            gain = scale / np.sqrt(variance + NORM_EPSILON)
            weights[f"{ours}.weight"] = (
                stored[f"{theirs}.convolution.weight"].reshape(shape) * gain[:, None, None, None]
            )
            weights[f"{ours}.bias"] = shift - mean * gain
    except (KeyError, ValueError):
        raise InputError(f"The weights given for resnet-50 are not those of {REPOSITORY}.") from None
    return weights


def convolutions(width: int) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """Each one's name here, its name in transformers' model, and its shape."""
    yield "stem", "embedder.embedder", (width, 3, 7, 7)
    entering = width
    for stage, blocks in enumerate(BLOCKS):
        inner, leaving = width << stage, stage_widths(width)[stage]
        for block in range(blocks):
            ours, theirs = f"{stage}.{block}", f"encoder.stages.{stage}.layers.{block}"
            if block == 0:
                yield f"{ours}.shortcut", f"{theirs}.shortcut", (leaving, entering, 1, 1)
            for step, shape in enumerate(((inner, entering, 1, 1), (inner, inner, 3, 3), (leaving, inner, 1, 1))):
                yield f"{ours}.{step}", f"{theirs}.layer.{step}", shape
            entering = leaving
