"""EfficientNet in timm's layout, built from its weights' shapes so that timm is not needed.

Transformers' own pads as TensorFlow does, on two sides only, so it computes something else from these weights.
"""

from collections.abc import Mapping

import torch
from torch import nn

StateDict = Mapping[str, torch.Tensor]
EFFICIENTNET_STRIDES = (1, 2, 2, 2, 1, 2, 1)  # of each stage's first block


def _convolution(weights: StateDict, name: str, stride: int = 1, depthwise: bool = False) -> nn.Conv2d:
    state = {part: weights[f"{name}.{part}"] for part in ("weight", "bias") if f"{name}.{part}" in weights}
    outputs, inputs, side, _ = state["weight"].shape
    groups = outputs if depthwise else 1
    layer = nn.Conv2d(inputs * groups, outputs, side, stride, side // 2, groups=groups, bias="bias" in state)
    layer.load_state_dict(state)
    return layer


def _normalised(weights: StateDict, convolution: nn.Conv2d, name: str) -> nn.Sequential:
    norm = nn.BatchNorm2d(convolution.out_channels)
    norm.load_state_dict({part: weights[f"{name}.{part}"] for part in norm.state_dict()})
    return nn.Sequential(convolution, norm)


class _MobileBlock(nn.Module):
    """An inverted residual with squeeze and excitation. The first stage's has no expansion."""

    def __init__(self, weights: StateDict, name: str, stride: int) -> None:
        super().__init__()
        names = ("conv_pw", "conv_dw", "conv_pwl") if f"{name}.conv_pwl.weight" in weights else ("conv_dw", "conv_pw")
        layers = []
        for number, layer in enumerate(names, 1):
            depthwise = layer == "conv_dw"
            convolution = _convolution(weights, f"{name}.{layer}", stride if depthwise else 1, depthwise)
            layers.append(_normalised(weights, convolution, f"{name}.bn{number}"))
        self.expand = nn.Sequential(*(part for layer in layers[:-1] for part in (layer, nn.SiLU())))
        reduce, restore = (_convolution(weights, f"{name}.se.conv_{side}") for side in ("reduce", "expand"))
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), reduce, nn.SiLU(), restore, nn.Sigmoid())
        self.project = layers[-1]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        wide = self.expand(x)
        out = self.project(wide * self.gate(wide))
        return out + x if out.shape == x.shape else out


def efficientnet(weights: StateDict) -> list[nn.Module]:
    """Tan and Le (2019): the stem, seven stages, and the last convolution."""
    stages: list[nn.Module] = [_normalised(weights, _convolution(weights, "conv_stem", 2), "bn1").append(nn.SiLU())]
    for stage, stride in enumerate(EFFICIENTNET_STRIDES):
        count = len({name.split(".")[2] for name in weights if name.startswith(f"blocks.{stage}.")})
        blocks = (_MobileBlock(weights, f"blocks.{stage}.{block}", 1 if block else stride) for block in range(count))
        stages.append(nn.Sequential(*blocks))
    return [*stages, _normalised(weights, _convolution(weights, "conv_head"), "bn2").append(nn.SiLU())]
