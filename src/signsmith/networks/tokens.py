"""The task that runs frozen layers. See `token_cache`, which sends it."""

from typing import Any

import numpy as np
import torch

from signsmith.networks.device import as_tensor, autocast
from signsmith.networks.vit import ViT, on_grid
from signsmith.networks.weights import Weights
from signsmith.programs.genome import Genome

BATCH = 4  # larger ones fall out of a processor's cache, and are slower


def frozen_tokens(arrays: Weights, settings: dict[str, Any]) -> tuple[Weights, dict[str, Any]]:
    """One pass over `pixels`, keeping float16 tokens at each of the `taps`, {name: [frozen layers, grid]}."""
    genome, pixels, taps = Genome.model_validate(settings["genome"]), arrays["pixels"], settings["taps"]
    model = ViT(genome.varied(layers=()), arrays).untrainable()
    kept: dict[str, list[np.ndarray]] = {name: [] for name in taps}
    with torch.no_grad(), autocast():
        for start in range(0, len(pixels), BATCH):
            tokens = model.embed(as_tensor(pixels[start : start + BATCH]))
            for index in range(genome.frozen):
                tokens = model.through(index, tokens)
                for name, (depth, grid) in taps.items():
                    if depth == index + 1:
                        kept[name].append(on_grid(tokens, grid).half().cpu().numpy())
    return {name: np.concatenate(parts) for name, parts in kept.items()}, {}
