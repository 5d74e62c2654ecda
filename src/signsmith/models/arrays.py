"""A network's arrays in a model file: their shapes and their hash."""

import hashlib
from collections.abc import Mapping

import numpy as np

from signsmith.networks.weights import prefixed
from signsmith.programs.genome import Genome

Shapes = dict[str, tuple[int, ...]]


def digest(arrays: Mapping[str, np.ndarray]) -> str:
    whole = hashlib.sha256()
    for name in sorted(arrays):
        whole.update(f"{name} {arrays[name].dtype} {arrays[name].shape}".encode())
        whole.update(np.ascontiguousarray(arrays[name]).data)
    return whole.hexdigest()


def require_shapes(arrays: Mapping[str, np.ndarray], shapes: Shapes) -> None:
    """Raises ValueError unless these are just the arrays expected. So a network is never larger than its file."""
    if odd := sorted(arrays.keys() ^ shapes.keys()):
        raise ValueError(f"the array {odd[0][:80]} is {'missing' if odd[0] in shapes else 'not one of its own'}")
    for name, array in arrays.items():
        if array.shape != shapes[name] or array.dtype.char not in "efd" or not array.dtype.isnative:
            raise ValueError(f"the array {name} has the wrong shape or type")
        if not np.isfinite(array).all() or (name.endswith(("spread", "thresholds")) and (array <= 0).any()):
            raise ValueError(f"the array {name} has impossible values")


def vit_shapes(genome: Genome, outputs: int) -> Shapes:
    """Worked out from the genes, without allocating anything on their word."""
    width, features = genome.width, genome.features
    embedding = {"centre": (3,), "spread": (3,), "weight": (width, 3 * genome.patch**2), "bias": (width,)}
    shapes: Shapes = prefixed("embedding", embedding | {"cls": (1, width), "positions": (1 + genome.side**2, width)})
    parts: Shapes = {"norm": (width,), "head": (outputs, features)}
    for index in range(genome.depth):
        layer = genome.layer(index)
        inner = layer.heads * genome.head_size(layer)
        own: Shapes = {"norm1": (width,), "norm2": (width,), **dict.fromkeys(("query", "key", "value"), (inner, width))}
        own |= {"merge": (width, inner), "expand": (layer.mlp, width), "reduce": (width, layer.mlp)}
        parts |= prefixed(f"layers.{index}", own)
        shapes |= prefixed(f"layers.{index}", {"merge.scale": (width,), "reduce.scale": (width,)})
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes | {"head.centre": (features,), "head.spread": (features,)}
