"""The frozen networks' forward pass over a stack's images, which learns nothing."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from signsmith.classifiers.stacknet.focus import focus_means
from signsmith.networks.device import as_array, as_tensor, autocast
from signsmith.networks.resnet import ResNet
from signsmith.networks.tokens import BATCH
from signsmith.networks.vit import ViT
from signsmith.networks.weights import Weights, prefixed, under
from signsmith.programs.genome import Genome

SECOND_VIEW = 0.75  # of the side: a whole second pass would double the cost of a prediction
STANDARD_LIGHT = 0.65
LARGEST_HALF = float(np.finfo(np.float16).max)


class _TappedViT(ViT):
    """Takes images at its own size or a smaller one, and keeps the patch tokens that leave some of its layers."""

    def __init__(self, genome: Genome, weights: Weights, taps: Sequence[int]) -> None:
        super().__init__(genome, weights)
        self._taps, self._tapped = taps, list[Tensor]()
        side, embedding = math.ceil(SECOND_VIEW * genome.side), prefixed("embedding", under("embedding", weights))
        embedding["embedding.positions"] = _resampled(as_tensor(embedding["embedding.positions"]).float(), side)
        self.smaller = ViT(genome.varied(image_size=side * genome.patch, grid=0), embedding)
        self.untrainable()

    def look(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The tapped tokens pooled over each image's focus, and the genome's own pooling."""
        self._tapped.clear()
        with autocast():
            pooled = self.features(pixels)
        return torch.stack([focus_means(layers) for layers in zip(*self._tapped, strict=True)]), pooled

    def embed(self, pixels: Tensor) -> Tensor:
        return super().embed(pixels) if pixels.shape[1] == self.genome.image_size else self.smaller.embed(pixels)

    def through(self, index: int, tokens: Tensor) -> Tensor:
        tokens = super().through(index, tokens)
        if index + 1 in self._taps:
            self._tapped.append(functional.layer_norm(tokens[:, 1:].float(), tokens.shape[2:]))
        return tokens


class Encoder:
    """From prepared pixels to float16 rows, as `encoding.Layout` divides them. Thread-safe."""

    def __init__(self, genome: Genome, taps: Sequence[int], weights: Weights) -> None:
        self._vit, self._resnet = _TappedViT(genome, under("vit", weights), taps), ResNet(under("resnet", weights))
        self._lock = threading.Lock()

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        with self._lock, torch.no_grad():
            rows = torch.cat([self._encoded(as_tensor(pixels[at : at + BATCH])) for at in range(0, len(pixels), BATCH)])
        return np.nan_to_num(as_array(rows)).clip(-LARGEST_HALF, LARGEST_HALF).astype(np.float16)

    def _encoded(self, pixels: Tensor) -> Tensor:
        others = torch.stack([second_view(image, self._vit.smaller.genome.image_size) for image in pixels])
        plain, other = self._vit.look(pixels), self._vit.look(others)
        means = [(one + another) / 2 for one, another in zip(plain, other, strict=True)]
        return torch.cat([*means, self._vit.classify(plain[1]), self._resnet(pixels)], 1)


def _resampled(positions: Tensor, side: int) -> np.ndarray:
    planes = positions[1:].T.unflatten(1, (math.isqrt(len(positions) - 1), -1))
    resized = functional.interpolate(planes[None], side, mode="bicubic")[0]
    return as_array(torch.cat([positions[:1], resized.flatten(1).T]))


def second_view(image: Tensor, size: int) -> Tensor:
    """Smaller, mirrored about a diagonal, and under a standard light (Finlayson and Trezzi's shades of grey, 2004)."""
    colours = functional.interpolate(image.permute(2, 1, 0)[None] / 255, size, mode="bilinear", antialias=True)[0]
    light = (colours**6).mean((1, 2), keepdim=True) ** (1 / 6)
    return (255 * STANDARD_LIGHT * colours / (light + 1e-3)).clamp(0, 255).flip(1, 2).permute(1, 2, 0).to(torch.uint8)


def encode(arrays: Weights, settings: dict[str, Any]) -> tuple[Weights, dict[str, Any]]:
    """The task that `encoding.Encodings` sends."""
    encoder = Encoder(Genome.model_validate(settings["genome"]), settings["taps"], arrays)
    pixels = arrays["pixels"]
    # Whole batches only: rounding may vary with a batch's size, and an encoding must not depend on other images.
    return {"encodings": encoder(np.pad(pixels, [(0, -len(pixels) % BATCH), *[(0, 0)] * 3]))[: len(pixels)]}, {}
