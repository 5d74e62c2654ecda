"""What every training loop shares: shuffled batches, and a step of gradient descent."""

import math
from collections.abc import Sequence

import numpy as np
import torch

# The first optimiser imports much of torch. Made here, a worker pays for that once and not in every task.
torch.optim.SGD([torch.zeros(1)])


def shuffled_batches(images: int, most: int, random: np.random.Generator) -> list[np.ndarray]:
    """One epoch's positions, in batches of nearly equal size."""
    return np.array_split(random.permutation(images), math.ceil(images / most))


def descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor, clipped: Sequence[torch.Tensor] = ()) -> None:
    """One step. The gradients of the `clipped` parameters are first scaled to a joint norm of at most 1."""
    loss.backward()
    if clipped:
        torch.nn.utils.clip_grad_norm_(clipped, 1.0)
    optimiser.step()
    optimiser.zero_grad()
