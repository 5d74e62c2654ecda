"""The weights of pretrained ViTs, fetched by name on the host and renamed to the layout of `weights`."""

from pathlib import Path

import cv2
import numpy as np

from signsmith.errors import InputError
from signsmith.extras import require_extra
from signsmith.networks.checkpoints import fetch_weights
from signsmith.networks.preprocessing import IMAGENET, Colours
from signsmith.networks.weights import Weights
from signsmith.programs.genome import TRUNKS, TrunkName

_COLOURS = {"dinov2-small": IMAGENET, "vit-base": Colours((0.5,) * 3, (0.5,) * 3)}
# Our name for each part of a layer, with DINOv2's and ViT's.
_PARTS = {
    "norm1": ("norm1", "layernorm_before"),
    "query": ("attention.attention.query",) * 2,
    "key": ("attention.attention.key",) * 2,
    "value": ("attention.attention.value",) * 2,
    "merge": ("attention.output.dense",) * 2,
    "norm2": ("norm2", "layernorm_after"),
    "expand": ("mlp.fc1", "intermediate.dense"),
    "reduce": ("mlp.fc2", "output.dense"),
}


def load_trunk(name: TrunkName, image_size: int = 224, folder: Path | None = None, offline: bool = False) -> Weights:
    """A trunk's weights for images of this size, ready for `weights.inherit`."""
    require_extra("torch")
    trunk = TRUNKS[name]
    stored = fetch_weights(trunk.repository, folder, offline)
    try:
        weights = _renamed({key.removeprefix("vit."): value for key, value in stored.items()}, name)
        weights["embedding.positions"] = _resampled(weights["embedding.positions"], image_size // trunk.patch)
    except (KeyError, ValueError):
        raise InputError(f"The weights given for {name} are not those of {trunk.repository}.") from None
    return {key: np.ascontiguousarray(value, np.float32) for key, value in weights.items()}


def _renamed(stored: Weights, name: TrunkName) -> Weights:
    trunk, (centre, spread) = TRUNKS[name], _COLOURS[name]
    patches = stored["embeddings.patch_embeddings.projection.weight"]
    weights = {
        "embedding.centre": np.array(centre),
        "embedding.spread": np.array(spread),
        "embedding.weight": patches.transpose(0, 2, 3, 1).reshape(trunk.width, 3 * trunk.patch**2),
        "embedding.bias": stored["embeddings.patch_embeddings.projection.bias"],
        "embedding.cls": stored["embeddings.cls_token"][0],
        "embedding.positions": stored["embeddings.position_embeddings"][0],
        "norm.weight": stored["layernorm.weight"],
        "norm.bias": stored["layernorm.bias"],
    }
    for index in range(trunk.depth):
        ours, theirs = f"layers.{index}", f"encoder.layer.{index}"
        for part, names in _PARTS.items():
            for kind in ("weight", "bias"):
                weights[f"{ours}.{part}.{kind}"] = stored[f"{theirs}.{names[name == 'vit-base']}.{kind}"]
        for part, scale in (("merge", "layer_scale1"), ("reduce", "layer_scale2")):
            weights[f"{ours}.{part}.scale"] = stored.get(f"{theirs}.{scale}.lambda1", np.ones(trunk.width))
    return weights


def _resampled(positions: np.ndarray, side: int) -> np.ndarray:
    before = round((len(positions) - 1) ** 0.5)
    planes = positions[1:].T.reshape(-1, before, before).astype(np.float32)
    resized = [cv2.resize(plane, (side, side), interpolation=cv2.INTER_CUBIC).ravel() for plane in planes]
    return np.vstack([positions[:1], np.transpose(resized)])
