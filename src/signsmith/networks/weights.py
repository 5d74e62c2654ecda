"""A network's weights as a dict of NumPy arrays, and how a genome inherits them from a trunk or another network.

    embedding.{centre, spread, weight, bias, cls, positions}
    layers.N.{norm1, query, key, value, merge, norm2, expand, reduce}.{weight, bias}, layers.N.{merge, reduce}.scale
    norm.{weight, bias}
    head.{centre, spread, weight, bias}

N counts from the pixels, frozen layers included. `centre` and `spread` standardise an input, and are not trained.
"""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from signsmith.programs.genome import Genome

Weights = dict[str, np.ndarray]
Value = TypeVar("Value")
INITIAL_SPREAD = 0.02


def prefixed(prefix: str, named: Mapping[str, Value]) -> dict[str, Value]:
    """So that several networks' arrays can share one flat dict."""
    return {f"{prefix}.{name}": value for name, value in named.items()}


def under(prefix: str, named: Mapping[str, Value]) -> dict[str, Value]:
    return {name.removeprefix(f"{prefix}."): value for name, value in named.items() if name.startswith(f"{prefix}.")}


def compact(weights: Weights) -> Weights:
    """Large matrices in half precision, which is finer than the bf16 that they are multiplied in."""
    return {
        name: each.astype(np.float16 if each.ndim > 1 and "head." not in name else np.float32)
        for name, each in weights.items()
    }


def inherit(genome: Genome, source: Weights, outputs: int, seed: int = 0, top_only: bool = False) -> Weights:
    """Starting weights for `genome`, with a new head of zeros. Other keys in `source` are ignored.

    `source` is a trunk, a trained network, or empty for random weights. A smaller layer keeps the strongest heads and
    MLP units. A larger or added one starts out computing just what the source did. With `top_only`, what is frozen is
    left out, and the network then takes cached tokens alone. Arrays are shared with `source`, not copied.
    """
    random = np.random.default_rng(seed)
    skipped = genome.frozen if top_only else 0
    weights = {} if skipped else prefixed("embedding", under("embedding", source)) or _new_embedding(genome, random)
    for index in range(skipped, genome.depth):
        weights |= _layer(genome, index, source, random)
    weights |= prefixed("norm", under("norm", source)) or _new_norm("norm", genome.width)
    weights |= {
        "head.centre": np.zeros(genome.features),
        "head.spread": np.ones(genome.features),
        "head.weight": np.zeros((outputs, genome.features)),
        "head.bias": np.zeros(outputs),
    }
    return {name: np.asarray(value, np.float32) for name, value in weights.items()}


def _noise(random: np.random.Generator, *shape: int) -> np.ndarray:
    return random.standard_normal(shape, np.float32) * INITIAL_SPREAD


def _new_norm(name: str, width: int) -> Weights:
    return {f"{name}.weight": np.ones(width), f"{name}.bias": np.zeros(width)}


def _new_embedding(genome: Genome, random: np.random.Generator) -> Weights:
    return {
        "embedding.centre": np.full(3, 0.5),
        "embedding.spread": np.full(3, 0.25),
        "embedding.weight": _noise(random, genome.width, 3 * genome.patch**2),
        "embedding.bias": np.zeros(genome.width),
        "embedding.cls": _noise(random, 1, genome.width),
        "embedding.positions": _noise(random, 1 + genome.side**2, genome.width),
    }


def _layer(genome: Genome, index: int, source: Weights, random: np.random.Generator) -> Weights:
    layer, width, old = genome.layer(index), genome.width, under(f"layers.{index}", source)
    new = _new_norm("norm1", width) | _new_norm("norm2", width) | old
    for inputs, output, count, size in (
        (("query", "key", "value"), "merge", layer.heads, genome.head_size(layer)),
        (("expand",), "reduce", layer.mlp, 1),
    ):
        if old and old[f"{output}.weight"].shape[1] == count * size:
            continue
        kept = _strongest(old[f"{inputs[-1]}.weight"], old[f"{output}.weight"], count, size) if old else np.arange(0)
        added = count * size - len(kept)
        for name in inputs:
            weight, bias = old.get(f"{name}.weight", np.zeros((0, width), np.float32)), old.get(f"{name}.bias", kept)
            new[f"{name}.weight"] = np.vstack([weight[kept], _noise(random, added, width)])
            new[f"{name}.bias"] = np.pad(bias[kept], (0, added))
        outward = np.zeros((width, added), np.float32) if genome.trunk else _noise(random, width, added)
        new[f"{output}.weight"] = np.hstack([old[f"{output}.weight"][:, kept], outward]) if old else outward
        new.setdefault(f"{output}.bias", np.zeros(width))
        new.setdefault(f"{output}.scale", np.ones(width))
    return prefixed(f"layers.{index}", new)


def _strongest(inward: np.ndarray, outward: np.ndarray, count: int, size: int) -> np.ndarray:
    """The units of the `count` groups of `size` that pass on the most, in their own order."""
    strength = (np.linalg.norm(inward, axis=1) * np.linalg.norm(outward, axis=0)).reshape(-1, size).sum(1)
    groups = np.sort(np.argsort(-strength, kind="stable")[:count])
    return (groups[:, None] * size + np.arange(size)).ravel()
