"""The network that a genome describes."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from signsmith.networks.device import as_array, as_tensor, autocast, has_fast_bf16
from signsmith.networks.weights import Weights
from signsmith.programs.genome import Genome

FIXED = ("centre", "spread")


class WeightGroup(nn.Module):
    """The weights whose names start with `prefix`, as attributes under the rest of their names."""

    def __init__(self, weights: Weights, prefix: str) -> None:
        super().__init__()
        for name in sorted({key.removeprefix(prefix).partition(".")[0] for key in weights if key.startswith(prefix)}):
            if prefix + name not in weights:
                self.add_module(name, WeightGroup(weights, f"{prefix}{name}."))
            elif name in FIXED:
                self.register_buffer(name, as_tensor(weights[prefix + name]).float())
            else:
                self.register_parameter(name, nn.Parameter(as_tensor(weights[prefix + name]).float()))

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name)  # which of a tensor and a part it is depends on the name


class ViT(nn.Module):
    """Built from `weights.inherit`'s result, or from a trained network's `weights()`, on `device()`.

    Call it on uint8 pixels from `preprocessing.prepare`, or on the cached tokens of its frozen layers, for logits. What
    the genome freezes needs no gradient. To freeze more: `model.layers["10"].requires_grad_(False)`; the other parts
    are `embedding`, `norm` and `head`. It starts in evaluation mode.
    """

    def __init__(self, genome: Genome, weights: Weights) -> None:
        super().__init__()
        self.genome = genome
        self._epsilon = 1e-12 if genome.trunk == "vit-base" else 1e-6
        self.embedding = WeightGroup(weights, "embedding.").requires_grad_(not genome.frozen)
        self.layers = nn.ModuleDict(
            {
                str(index): WeightGroup(weights, f"layers.{index}.").requires_grad_(index >= genome.frozen)
                for index in range(genome.depth)
            }
        )
        self.norm, self.head = WeightGroup(weights, "norm."), WeightGroup(weights, "head.")
        self.eval()

    def weights(self) -> Weights:
        return {name: as_array(value).copy() for name, value in self.state_dict().items()}

    def untrainable(self) -> Self:
        """Hold the layers' matrices as they are multiplied, or autocast converts them anew for every image."""
        for matrix in self.layers.parameters():
            if matrix.ndim == 2 and has_fast_bf16():
                matrix.data = matrix.data.bfloat16()
        return self

    @torch.no_grad()
    def features_and_logits(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One image at a time, so that none depends on the others."""
        with autocast():
            features = torch.cat([self.features(as_tensor(image[None])) for image in pixels])
        return np.nan_to_num(as_array(features)), np.nan_to_num(as_array(self.classify(features)))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.classify(self.features(inputs))

    def features(self, inputs: Tensor) -> Tensor:
        """The float32 vector that the head reads, (images, genome.features)."""
        tokens = self.lower(inputs) if inputs.dtype == torch.uint8 else inputs.float()
        for index in range(self.genome.frozen, self.genome.depth):
            tokens = self.through(index, tokens)
        tokens = self._normalised(tokens, self.norm)
        pools = {
            "cls": lambda: tokens[:, 0],
            "mean": lambda: tokens[:, 1:].mean(1),
            "max": lambda: tokens[:, 1:].amax(1),
        }
        return torch.cat([pools[name]() for name in self.genome.pooling.split("+")], 1)

    def classify(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return _linear((features - self.head.centre) / self.head.spread, self.head)

    def lower(self, pixels: Tensor) -> Tensor:
        """What `token_cache.cache_tokens` keeps: the tokens that leave the frozen layers, on the genome's grid."""
        tokens = self.embed(pixels)
        for index in range(self.genome.frozen):
            tokens = self.through(index, tokens)
        return on_grid(tokens, self.genome.grid)

    def embed(self, pixels: Tensor) -> Tensor:
        side, patch, embedding = self.genome.side, self.genome.patch, self.embedding
        colours = (pixels / 255 - embedding.centre) / embedding.spread
        patches = colours.reshape(-1, side, patch, side, patch, 3).transpose(2, 3).reshape(len(pixels), side**2, -1)
        first = embedding.cls.expand(len(pixels), 1, -1)
        return torch.cat([first, _linear(patches, embedding).float()], 1) + embedding.positions

    def through(self, index: int, tokens: Tensor) -> Tensor:
        """One pre-norm transformer layer."""
        part: Any = self.layers[str(index)]
        genes = self.genome.layer(index)
        normal = self._normalised(tokens, part.norm1)
        query, key, value = (
            _linear(normal, each).unflatten(2, (genes.heads, -1)).transpose(1, 2)
            for each in (part.query, part.key, part.value)
        )
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = self._added(tokens, attended, part.merge, genes.dropout)
        hidden = functional.gelu(_linear(self._normalised(tokens, part.norm2), part.expand))
        return self._added(tokens, hidden, part.reduce, genes.dropout)

    def _added(self, tokens: Tensor, branch: Tensor, part: WeightGroup, dropout: float) -> Tensor:
        return torch.addcmul(tokens, functional.dropout(_linear(branch, part), dropout, self.training), part.scale)

    def _normalised(self, tokens: Tensor, part: WeightGroup) -> Tensor:
        return functional.layer_norm(tokens, (self.genome.width,), part.weight, part.bias, self._epsilon)


def on_grid(tokens: Tensor, grid: int) -> Tensor:
    """The class token, and the patch tokens averaged down to `grid` × `grid`. A grid of 0 keeps them all."""
    if not grid:
        return tokens
    side = round((tokens.shape[1] - 1) ** 0.5)
    # As a matrix, because the gradient of adaptive pooling is not deterministic on a GPU.
    line = functional.adaptive_avg_pool1d(torch.eye(side, device=tokens.device), grid).T.contiguous()
    with torch.autocast(tokens.device.type, enabled=False):
        return torch.cat([tokens[:, :1], torch.kron(line, line) @ tokens[:, 1:]], 1)


def _linear(inputs: Tensor, part: WeightGroup) -> Tensor:
    return functional.linear(inputs, part.weight, part.bias)
