"""The task that fine-tunes one whole ViT, in full or by gradual unfreezing. See `grid`, which sends it."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from signsmith.networks.device import as_tensor, autocast, seed_everything
from signsmith.networks.optimisation import descend, shuffled_batches
from signsmith.networks.vit import ViT
from signsmith.networks.weights import Weights, inherit
from signsmith.programs.genome import Genome


def fine_tune(arrays: Weights, settings: dict[str, Any]) -> tuple[Weights, dict[str, Any]]:
    """Trains the base's weights on the `pixels` of the rows `fit`, for one output with a sigmoid or for a softmax.

    Answers with the `logits` of the rows `check`, or else with the trained weights.
    """
    seed_everything(settings["seed"])
    genome, outputs, epochs = Genome.model_validate(settings["genome"]), settings["outputs"], settings["epochs"]
    pixels, rows, targets = arrays["pixels"], arrays["fit"], arrays["targets"]
    network, random = ViT(genome, inherit(genome, arrays, outputs)), np.random.default_rng(settings["seed"])
    optimiser = torch.optim.SGD(network.parameters(), settings["learning_rate"], settings["momentum"])
    counts = np.bincount(targets, minlength=outputs)
    balance = as_tensor((len(targets) / len(counts) / counts.clip(1)).astype(np.float32))
    for epoch in range(epochs if len(rows) else 0):  # patients of several classes can leave a side empty
        unfreeze(network.train(), 1 if settings["unfreezing"] == "full" else epoch / max(epochs - 1, 1))
        for batch in shuffled_batches(len(rows), settings["batch_size"], random):
            with autocast():
                logits = network(as_tensor(pixels[rows[batch]]))
            if outputs == 1:  # a sigmoid is the softmax of 0 and the output
                logits = functional.pad(logits, (1, 0))
            wanted = as_tensor(np.eye(len(counts), dtype=np.float32)[targets[batch]])
            descend(optimiser, functional.cross_entropy(logits, wanted, balance), list(network.parameters()))
    if "check" not in arrays:
        return network.weights(), {}
    return {"logits": network.eval().features_and_logits(pixels[arrays["check"]])[1]}, {}


def unfreeze(network: ViT, share: float) -> None:
    """The head always trains, and so does this share of what lies under it, from the top down."""
    parts = [network.norm, *reversed(list(network.layers.values())), network.embedding]
    for depth, part in enumerate(parts):
        part.requires_grad_(depth < round(share * len(parts)))
