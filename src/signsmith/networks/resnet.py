"""The paper's equation 10: the mean of each of ResNet-50's four stages."""

import torch
from torch import Tensor
from torch.nn import functional

from signsmith.networks.device import as_tensor, has_fast_bf16
from signsmith.networks.preprocessing import standardised
from signsmith.networks.resnet_weights import BLOCKS
from signsmith.networks.weights import Weights


class ResNet:
    def __init__(self, weights: Weights) -> None:
        self._type = torch.bfloat16 if has_fast_bf16() else torch.float32
        self._weights = {name: self._laid_out(as_tensor(array)) for name, array in weights.items()}

    def __call__(self, pixels: Tensor) -> Tensor:
        """From uint8 (images, height, width, 3) to float32 (images, features)."""
        maps = self._laid_out(standardised(pixels))
        maps, means = functional.max_pool2d(self._convolved(maps, "stem", 2).relu_(), 3, 2, 1), []
        for stage, blocks in enumerate(BLOCKS):
            for block in range(blocks):
                name, stride = f"{stage}.{block}", 2 if stage and not block else 1
                inner = self._convolved(self._convolved(maps, f"{name}.0").relu_(), f"{name}.1", stride).relu_()
                kept = maps if block else self._convolved(maps, f"{name}.shortcut", stride)
                maps = self._convolved(inner, f"{name}.2").add_(kept).relu_()
            means.append(maps.mean((2, 3), dtype=torch.float32))
        return torch.cat(means, 1)

    def _laid_out(self, tensor: Tensor) -> Tensor:
        return tensor.to(self._type, memory_format=torch.channels_last if tensor.ndim == 4 else torch.preserve_format)

    def _convolved(self, maps: Tensor, name: str, stride: int = 1) -> Tensor:
        weight = self._weights[f"{name}.weight"]
        return functional.conv2d(maps, weight, self._weights[f"{name}.bias"], stride, weight.shape[-1] // 2)
