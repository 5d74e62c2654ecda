"""The image tower of an OpenCLIP model with a timm ViT, such as BiomedCLIP, without needing either library."""

from collections.abc import Mapping

import torch
from torch.nn import functional

HEAD_WIDTH = 64


def clip_image_embedding(weights: Mapping[str, torch.Tensor], images: torch.Tensor) -> torch.Tensor:
    """The class token, projected."""

    def layer(name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return weights[f"visual.trunk.{name}.weight"], weights[f"visual.trunk.{name}.bias"]

    def norm(x: torch.Tensor, name: str) -> torch.Tensor:
        return functional.layer_norm(x, x.shape[-1:], *layer(name), eps=1e-6)

    kernel, bias = layer("patch_embed.proj")
    x = functional.conv2d(images, kernel, bias, stride=kernel.shape[-1]).flatten(2).transpose(1, 2)
    x = torch.cat([weights["visual.trunk.cls_token"].expand(len(x), -1, -1), x], 1) + weights["visual.trunk.pos_embed"]
    for number in range(sum(name.startswith("visual.") and name.endswith("attn.qkv.weight") for name in weights)):
        block = f"blocks.{number}"
        heads = functional.linear(norm(x, f"{block}.norm1"), *layer(f"{block}.attn.qkv"))
        query, key, value = heads.unflatten(2, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        x = x + functional.linear(attended, *layer(f"{block}.attn.proj"))
        hidden = functional.gelu(functional.linear(norm(x, f"{block}.norm2"), *layer(f"{block}.mlp.fc1")))
        x = x + functional.linear(hidden, *layer(f"{block}.mlp.fc2"))
    return functional.linear(norm(x, "norm")[:, 0], weights["visual.head.proj.weight"])
