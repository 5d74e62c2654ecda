"""The paper's meta-classifier: a 1D CNN under dense layers of 1024, 512 and 256 units, trained with focal loss."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from signsmith.classifiers.stacknet.cnn_layers import CHANNELS, KERNEL, STRIDE, UNITS, cnn_shapes
from signsmith.networks.device import as_array, as_tensor, seed_everything
from signsmith.networks.optimisation import descend, shuffled_batches
from signsmith.networks.weights import Weights

LEARNING_RATE, BATCH = 0.0005, 16
FOCUS = 2  # focal loss's gamma
DROPOUT = 0.3


def focal_loss(logits: Tensor, members: Tensor, weights: Tensor) -> Tensor:
    """Lin et al. (2017). `members` is one-hot, and `weights` has each class's alpha."""
    logs = logits.log_softmax(1)
    return -(weights * members * (1 - logs.exp()) ** FOCUS * logs).sum(1).mean()


def cnn_logits(weights: Weights, features: np.ndarray) -> np.ndarray:
    tensors = {name: as_tensor(each).float() for name, each in weights.items()}
    return as_array(_forward(tensors, as_tensor(features)))


def fit_cnn(arrays: Weights, settings: dict[str, Any]) -> tuple[Weights, dict[str, Any]]:
    """The task that trains it on `features` and `labels`."""
    seed_everything(settings["seed"])
    features, counts = as_tensor(arrays["features"]), np.bincount(arrays["labels"])
    members = as_tensor(np.eye(len(counts), dtype=np.float32)[arrays["labels"]])
    random = np.random.default_rng(settings["seed"])
    alphas = as_tensor((counts.mean() / counts).astype(np.float32))
    fixed = {"centre": features.mean(0), "spread": features.std(0) + 1e-4}
    trained = {
        name: as_tensor(_initial(shape, random)).requires_grad_()
        for name, shape in cnn_shapes(features.shape[1], len(counts)).items()
        if name not in fixed
    }
    optimiser = torch.optim.Adam(trained.values(), LEARNING_RATE, fused=True)
    for _ in range(settings["epochs"]):
        for batch in map(as_tensor, shuffled_batches(len(features), BATCH, random)):
            logits = _forward(fixed | trained, features[batch], DROPOUT)
            descend(optimiser, focal_loss(logits, members[batch], alphas))
    return {name: as_array(each) for name, each in (fixed | trained).items()}, {}


def _initial(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    if len(shape) == 1:
        return np.zeros(shape, np.float32)
    return random.standard_normal(shape, np.float32) / math.prod(shape[1:]) ** 0.5


def _forward(weights: dict[str, Tensor], features: Tensor, dropout: float = 0) -> Tensor:
    def layer(name: str) -> tuple[Tensor, Tensor]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    hidden = ((features - weights["centre"]) / weights["spread"])[:, None]
    for index in range(len(CHANNELS)):
        hidden = functional.conv1d(hidden, *layer(f"convolutions.{index}"), STRIDE, KERNEL // 2).relu()
    hidden = hidden.flatten(1)
    for index in range(len(UNITS)):
        hidden = functional.dropout(functional.linear(hidden, *layer(f"dense.{index}")).relu(), dropout)
    return functional.linear(hidden, *layer(f"dense.{len(UNITS)}"))
