"""The paper's equation 10: the mean of each of ResNet-50's four stages."""

import torch
from torch import Tensor, nn
from transformers import ResNetConfig, ResNetModel  # imported here, a worker pays for it once and not in every task

from signsmith.networks.device import as_tensor, has_fast_bf16
from signsmith.networks.preprocessing import standardised
from signsmith.networks.resnet_weights import BLOCKS, convolutions, stage_widths
from signsmith.networks.weights import Weights


class ResNet:
    """Transformers' model, on `load_resnet`'s weights."""

    def __init__(self, weights: Weights) -> None:
        self._type, width = torch.bfloat16 if has_fast_bf16() else torch.float32, len(weights["stem.bias"])
        config = ResNetConfig(embedding_size=width, hidden_sizes=stage_widths(width), depths=list(BLOCKS))
        with torch.device("meta"):  # no random weights are drawn, only to be replaced
            self._model = ResNetModel(config).eval()
        for ours, theirs, _ in convolutions(width):
            layer = self._model.get_submodule(theirs)
            layer.normalization = nn.Identity()  # it is folded into the convolution
            folded = layer.get_submodule("convolution")
            folded.weight, folded.bias = (
                nn.Parameter(as_tensor(weights[f"{ours}.{kind}"]), requires_grad=False) for kind in ("weight", "bias")
            )
        self._model.to(self._type, memory_format=torch.channels_last)

    def __call__(self, pixels: Tensor) -> Tensor:
        """From uint8 (images, height, width, 3) to float32 (images, features)."""
        _, *stages = self._model(standardised(pixels).to(self._type), output_hidden_states=True).hidden_states
        return torch.cat([maps.mean((2, 3), dtype=torch.float32) for maps in stages], 1)
