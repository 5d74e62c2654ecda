"""Fine-tunes an ImageNet network: twelve configurations, chosen and stopped early on a validation split."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save
from sklearn.linear_model import LogisticRegression
from torch import nn
from transformers import ResNetModel

from signsmith.classifiers.linear import balancing_weights, fit_calibration
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.splits import inner_folds
from signsmith.evals.arms import Choice, Fitted, Predictions, Unit
from signsmith.evals.shifts import PLAIN, shifted
from signsmith.evals.tuning import calibrated, grid, site_macro
from signsmith.networks.checkpoints import WEIGHTS_FILE, Checkpoint
from signsmith.networks.device import as_array, as_tensor, autocast, device
from signsmith.networks.efficientnet import efficientnet
from signsmith.networks.optimisation import descend, shuffled_batches
from signsmith.networks.preprocessing import prepare, standardised
from signsmith.storage import write_atomically

BATCH = 32
PATIENCE = 5  # epochs without a better validation score
CONFIGURATIONS = grid(lr=(1e-5, 3e-5, 1e-4, 3e-4), weight_decay=(1e-4, 1e-2, 1e-1))


@dataclass(frozen=True)
class Preset:
    side: int
    frozen_early_stages: bool
    rungs: tuple[tuple[float, int], ...]  # epochs trained so far, and how many configurations then go on


PRESETS = {"quick": Preset(128, True, ((0.4, 3), (2, 1), (6, 1))), "full": Preset(224, False, ((30, 1),))}


def _stages(source: Checkpoint) -> tuple[list[nn.Module], int]:
    """The network in order, and how many of its stages count as early."""
    with source.opened() as folder:
        if "conv_stem.weight" in (weights := load_file(folder / WEIGHTS_FILE)):
            return efficientnet(weights), 6
        resnet = ResNetModel.from_pretrained(folder)
        return [resnet.embedder, *resnet.encoder.stages], len(resnet.encoder.stages)


class _Head(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.centre, self.scale = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(()))
        self.linear = nn.Linear(width, classes)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.linear((features - self.centre) / self.scale)

    def start_from_probe(self, features: np.ndarray, labels: np.ndarray) -> None:
        """A random head would spoil the pretrained features before it had learnt anything (Kumar et al., 2022)."""
        centre, scale = features.mean(0), features.std(0).mean() + 1e-6
        probe = LogisticRegression(C=0.01, class_weight="balanced", max_iter=300)
        probe.fit((features - centre) / scale, labels)
        sides = np.array([[-0.5], [0.5]]) if len(probe.coef_) == 1 else np.eye(len(probe.coef_))
        weight, bias = sides @ probe.coef_, sides @ probe.intercept_
        state = {"centre": centre, "scale": scale, "linear.weight": weight, "linear.bias": bias}
        self.load_state_dict({name: torch.tensor(value, dtype=torch.float32) for name, value in state.items()})


def _outputs(network: nn.Module, x: torch.Tensor) -> np.ndarray:
    with torch.no_grad(), autocast():
        return np.concatenate([as_array(network(batch.to(device()).float())) for batch in x.split(BATCH)])


def _batches(images: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Not a method: a generator that held its training would keep a beaten network in memory."""
    while True:
        yield from shuffled_batches(images, BATCH, random)


class _Training:
    """One configuration's training, which can go on where it paused. Batch statistics stay ImageNet's."""

    def __init__(self, start: nn.Module, configuration: dict[str, Any], images: int, seed: int) -> None:
        self.configuration, self.network = configuration, copy.deepcopy(start)
        self._optimiser = torch.optim.AdamW(self.network.parameters(), fused=True, **configuration)
        self._random, self._per_epoch = np.random.default_rng(seed), math.ceil(images / BATCH)
        self._batches, self._steps, self._checks_since_best = _batches(images, self._random), 0, 0
        self.merit, self.best_state, self.best_epoch = (-1.0, 0.0), start.state_dict(), 0.0

    def train_until(self, epochs: float, x: torch.Tensor, labels: np.ndarray, score: Any) -> "_Training":
        targets, weights = as_tensor(labels), torch.tensor(balancing_weights(labels)).float()
        last = math.ceil(epochs * self._per_epoch)
        while self._steps < last and self._checks_since_best < PATIENCE:
            rows = torch.from_numpy(next(self._batches))
            batch = x[rows].to(device()).float().flip([axis for axis in (2, 3) if self._random.random() < 0.5])
            with autocast():
                losses = nn.functional.cross_entropy(self.network(batch), targets[rows], reduction="none")
            descend(self._optimiser, (losses * weights[rows].to(device())).mean())
            self._steps += 1
            if self._steps == last or self._steps % self._per_epoch == 0:
                self._checks_since_best += 1
                if (merit := score(self.network)) > self.merit:
                    self.merit, self.best_state = merit, copy.deepcopy(self.network.state_dict())
                    self.best_epoch, self._checks_since_best = self._steps / self._per_epoch, 0
        return self


class FineTuner:
    def __init__(self, source: Checkpoint, preset: str, cohort: Cohort, folder: Path) -> None:
        self._name = preset if preset != "auto" else "quick" if device().type == "cpu" else "full"
        self._preset, self._cohort, self._folder = PRESETS[self._name], cohort, folder
        stages, early = _stages(source)
        cut = early if self._preset.frozen_early_stages else 0
        self._frozen = nn.Sequential(*stages[:cut]).eval().to(device())
        self._body = nn.Sequential(*stages[cut:], nn.AdaptiveAvgPool2d(1), nn.Flatten()).eval().to(device())
        self._body.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._inputs: dict[tuple[str, int], torch.Tensor] = {}

    def fit(self, unit: Unit, key: str, choice: Choice | None) -> Fitted:
        rows, path = unit.rows(self._cohort), self._folder / f"{key}.safetensors"
        if not (choice and path.exists()):
            choice = self._train(rows, unit.seed, path)
        calibration = choice["calibration"]

        def predict(tested: np.ndarray, shift: str) -> Predictions:
            logits = _outputs(self._restored(path), self._input(tested, shift))
            return calibrated(logits.astype(float), calibration, self._cohort.labels[rows])

        return Fitted(choice["validation"], choice, predict)

    def _input(self, rows: np.ndarray, shift: str = PLAIN) -> torch.Tensor:
        """What the frozen stages make of each image, computed once."""
        pixels, missing = shifted(self._cohort, shift).pixels, [row for row in rows if (shift, row) not in self._inputs]
        for start in range(0, len(missing), BATCH):
            batch = missing[start : start + BATCH]
            squares = prepare((pixels[row] for row in batch), self._preset.side)
            maps = _outputs(self._frozen, standardised(as_tensor(squares)))
            self._inputs |= {(shift, row): each for row, each in zip(batch, torch.from_numpy(maps).half(), strict=True)}
        return torch.stack([self._inputs[shift, row] for row in rows]).contiguous(memory_format=torch.channels_last)

    def _restored(self, path: Path) -> nn.Module:
        state = load_file(path)
        network = nn.Sequential(copy.deepcopy(self._body), _Head(len(state["1.centre"]), len(self._cohort.classes)))
        network.load_state_dict(state)
        return network.to(device())

    def _train(self, rows: np.ndarray, seed: int, path: Path) -> Choice:
        cohort = self._cohort
        [(fit, held)] = inner_folds(cohort, rows, seed, holdout=True)
        x, validated, labels = self._input(fit), self._input(held), cohort.labels[fit]
        features = _outputs(self._body, x)
        head = _Head(features.shape[1], len(cohort.classes))
        head.start_from_probe(features, labels)
        start = nn.Sequential(self._body, head.to(device()))

        def score(network: nn.Module) -> tuple[float, float]:
            """Balanced accuracy, then the loss, since a small validation split gives many ties."""
            logits = _outputs(network, validated)
            loss = nn.functional.cross_entropy(torch.from_numpy(logits), torch.tensor(cohort.labels[held]))
            return site_macro(cohort, held, logits.argmax(1)), -loss.item()

        trainings: Any = (_Training(start, each, len(fit), seed) for each in CONFIGURATIONS)
        for epochs, survivors in self._preset.rungs:
            leaders: list[_Training] = []
            for training in trainings:  # only the leaders are held in memory
                leaders.append(training.train_until(epochs, x, labels, score))
                leaders = sorted(leaders, key=lambda each: each.merit, reverse=True)[:survivors]
            trainings = leaders
        best = trainings[0]
        write_atomically(path, save({name: tensor.cpu().contiguous() for name, tensor in best.best_state.items()}))
        logits = _outputs(self._restored(path), validated).astype(float)
        return {
            "configuration": best.configuration | {"epochs": round(best.best_epoch, 2)},
            "preset": self._name,
            "validation": best.merit[0],
            "calibration": fit_calibration(logits, cohort.labels[held]).tolist(),
        }
