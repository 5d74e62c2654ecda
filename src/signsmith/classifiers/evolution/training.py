"""The task that trains one genome on one or more folds. See `evaluator`, which sends it."""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from signsmith.networks.device import as_array, as_tensor, autocast, device, hardware, seed_everything
from signsmith.networks.optimisation import descend, shuffled_batches
from signsmith.networks.vit import ViT
from signsmith.networks.weights import Weights, inherit
from signsmith.programs.genome import Genome

BATCH = 32
WEIGHT_DECAY = 0.05
RIDGE_TO_LOGIT = 2.0  # the logit that a perfect fit would give a target which half the images have
TOKENS_TO_TIME = 600


def fit(arrays: Weights, settings: dict[str, Any]) -> tuple[Weights, dict[str, Any]]:
    """Reads the trunk's weights, `inputs`, and for each fold N: `fit.N` (rows), `targets.N` and `check.N` (rows).

    Answers with `logits.N`, shaped (1 + epochs, check rows, targets), or if asked with the `weights` and `features`.
    """
    genome, inputs = Genome.model_validate(settings["genome"]), arrays["inputs"]
    results: Weights = {}
    losses, start = [], None
    for fold in range(settings["folds"]):
        rows, check = arrays[f"fit.{fold}"], arrays[f"check.{fold}"]
        targets = as_tensor(arrays[f"targets.{fold}"]).float()
        seed_everything(settings["seed"])
        model = ViT(genome, inherit(genome, arrays, targets.shape[1], settings["seed"], top_only=True))
        if start is None:  # every fold starts from the same network, and checks the rows that it does not fit
            start = torch.zeros((len(inputs), genome.features), device=device())
            start[as_tensor(np.r_[rows, check])] = _features(model, inputs, np.r_[rows, check])
        _solve_head(model, start[as_tensor(rows)], targets)
        stages, curve = [model.classify(start[as_tensor(check)])], []
        for loss in _epochs(model, inputs, rows, targets, settings):
            curve.append(loss)
            if genome.trunk:  # small steps shift every feature alike, which a few more steps of the head would not undo
                _solve_head(model, _features(model, inputs, rows), targets)
            stages.append(model.classify(_features(model, inputs, check)))
        results[f"logits.{fold}"] = np.stack([as_array(each) for each in stages])
        losses.append(curve)
    if settings["weights"]:
        results = model.weights() | {"features": as_array(_features(model, inputs, rows))}
    return results, {"losses": losses}


def logits(arrays: Weights, settings: dict[str, Any]) -> tuple[Weights, dict[str, Any]]:
    """Of a trained network, for some `rows` of `inputs`."""
    model = ViT(Genome.model_validate(settings["genome"]), arrays)
    # One at a time, since rounding varies with a batch's size.
    each = [model.classify(_features(model, arrays["inputs"], row)) for row in arrays["rows"][:, None]]
    return {"logits": as_array(torch.cat(each))}, {}


def pace(_: Weights, settings: dict[str, Any]) -> tuple[Weights, dict[str, Any]]:
    """How many FLOPs a second this worker manages, timed on a few blank images."""
    genome = Genome.model_validate(settings["genome"])
    model, tokens = ViT(genome, inherit(genome, {}, 1, top_only=True)), 1 + (genome.grid or genome.side) ** 2
    count = BATCH if device().type == "cuda" else max(1, min(BATCH, TOKENS_TO_TIME // tokens))
    inputs, seconds = torch.randn((count, tokens, genome.width), device=device()), []
    for _step in range(3):
        start = time.perf_counter()
        with autocast():
            model(inputs).sum().backward()
        as_array(model.head.bias)  # waits for a GPU
        seconds.append(time.perf_counter() - start)
    return {}, {"flops_a_second": 3 * count * genome.trained_flops() / np.mean(seconds[1:]), "hardware": hardware()}


@torch.no_grad()
def _features(model: ViT, inputs: np.ndarray, rows: np.ndarray) -> Tensor:
    parts = [torch.zeros((0, model.genome.features), device=device())]
    with autocast():
        parts += [model.features(as_tensor(inputs[rows[at : at + BATCH]])) for at in range(0, len(rows), BATCH)]
    return torch.cat(parts)


@torch.no_grad()
def _solve_head(model: ViT, features: Tensor, targets: Tensor) -> None:
    """Ridge regression, in closed form. A random head's gradients would first undo what the trunk has learnt."""
    head, (count, size) = model.head, features.shape
    head.centre.copy_(features.mean(0))
    head.spread.copy_(features.std(0) + 1e-4)
    standard = (features - head.centre) / head.spread
    share = targets.mean(0).clamp(0.5 / count, 1 - 0.5 / count)
    wanted = (targets - share) / (share * (1 - share)).sqrt() * RIDGE_TO_LOGIT
    gram = standard @ standard.T if count < size else standard.T @ standard
    gram.diagonal().add_(model.genome.penalty * size)
    factor = torch.linalg.cholesky(gram)
    if count < size:
        head.weight.copy_((standard.T @ torch.cholesky_solve(wanted, factor)).T)
    else:
        head.weight.copy_(torch.cholesky_solve(standard.T @ wanted, factor).T)


def _epochs(
    model: ViT, inputs: np.ndarray, rows: np.ndarray, targets: Tensor, settings: dict[str, Any]
) -> Iterator[float]:
    """Trains, and yields each epoch's mean loss. Each target's two sides weigh the same."""
    steps = settings["epochs"] * math.ceil(len(rows) / BATCH)
    if not steps:
        return
    trained = [each for each in model.parameters() if each.requires_grad]
    groups = [
        {"params": [each for each in trained if (each.ndim > 1) == decays], "weight_decay": WEIGHT_DECAY * decays}
        for decays in (True, False)
    ]
    optimiser = torch.optim.AdamW(groups, model.genome.learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (1 + steps / 10), 1 - step / steps)
    )
    share = targets.mean(0).clamp(0.01, 0.99)
    balance, random = 0.5 * (targets / share + (1 - targets) / (1 - share)), np.random.default_rng(settings["seed"])
    for _ in range(settings["epochs"]):
        model.train()
        total = torch.zeros((), device=device())
        for batch in shuffled_batches(len(rows), BATCH, random):
            with autocast():
                outputs = model(as_tensor(inputs[rows[batch]]))
            places = as_tensor(batch)
            loss = functional.binary_cross_entropy_with_logits(outputs, targets[places], balance[places])
            descend(optimiser, loss, trained)
            schedule.step()
            total += loss.detach() * len(batch)
        model.eval()
        yield float(total) / len(rows)
