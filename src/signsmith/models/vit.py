"""A frozen ViT: a genome, all its weights, and the classes or concepts that it tells. It holds no code."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from signsmith.classifiers import decision_rule
from signsmith.classifiers.decision_rule import softmax
from signsmith.classifiers.ood import OodDetector
from signsmith.extras import require_extra
from signsmith.models.arrays import digest, require_shapes, vit_shapes
from signsmith.models.container import ModelFile
from signsmith.models.inference import Inputs, Outputs
from signsmith.models.manifest import Header
from signsmith.networks.preprocessing import prepare
from signsmith.networks.weights import Weights, prefixed, under
from signsmith.programs.genome import Genome
from signsmith.storage import sha256

if TYPE_CHECKING:
    from signsmith.networks.vit import ViT

MAX_TARGETS = 1000


class Manifest(Header):
    kind: Literal["vit"] = "vit"
    genome: Genome
    classes: tuple[str, ...] = Field(max_length=MAX_TARGETS)
    concepts: tuple[str, ...] = Field(default=(), max_length=MAX_TARGETS)
    versions: dict[str, str] = {}

    @model_validator(mode="after")
    def _one_kind_of_target(self) -> Self:
        if bool(self.classes) == bool(self.concepts) or len(self.classes) == 1:
            raise ValueError("a ViT tells either two or more classes, or concepts")
        if len(set(self.targets)) < len(self.targets):
            raise ValueError("two of its targets have one name")
        return self

    @property
    def targets(self) -> tuple[str, ...]:
        return self.classes or self.concepts


@dataclass(frozen=True)
class ViTModel:
    manifest: Manifest
    weights: Weights  # as `ViT.weights()` gives them, frozen layers included
    # For a concept, the probability from which it is present. For classes, the call is the one whose probability is
    # the largest multiple of its own: equal values give the most probable.
    cutoffs: np.ndarray
    ood: OodDetector | None = None  # of `ViT.features`; without it no image is called unfamiliar

    @functools.cached_property
    def fingerprint(self) -> str:
        return sha256(self.manifest.genome.digest + digest(self._arrays()) + "".join(self.manifest.scale.identity))

    @property
    def thresholds(self) -> np.ndarray:
        return self.cutoffs if self.manifest.classes else np.zeros(0)

    @property
    def concepts(self) -> dict[str, float]:
        return dict(zip(self.manifest.concepts, self.cutoffs.tolist(), strict=False))

    @property
    def sign_model(self) -> None:
        return None

    def infer(self, inputs: Inputs) -> Outputs:
        genome, never = self.manifest.genome, np.zeros(len(inputs.items), bool)
        if inputs.vit_logits and not self.ood:
            logits, unfamiliar = inputs.vit_logits(genome, self.weights), never
        else:
            images = (prepare([inputs.load(item)], genome.image_size) for item in inputs.items)
            features, logits = map(np.concatenate, zip(*map(self._network.features_and_logits, images), strict=True))
            unfamiliar = self.ood.unfamiliar(features) if self.ood else never
        if self.manifest.concepts:
            nothing, concepts = np.zeros((len(never), 0)), decision_rule.sigmoid(logits)
            return Outputs(nothing, never.astype(int), never, unfamiliar, concepts)
        return Outputs.decided(softmax(logits.astype(float)), self.cutoffs, unfamiliar=unfamiliar)

    def save(self, path: Path) -> None:
        restore(self.manifest, self._arrays(), {})  # a file that could not be read back is never written
        ModelFile(self.manifest.model_dump_json(indent=1).encode(), self._arrays(), {}).write(path)

    @functools.cached_property
    def _network(self) -> "ViT":
        require_extra("torch")
        from signsmith.networks.vit import ViT

        return ViT(self.manifest.genome, self.weights).untrainable()

    def _arrays(self) -> dict[str, np.ndarray]:
        ood = self.ood.arrays() if self.ood else {}
        return prefixed("vit", self.weights) | {"cutoffs": self.cutoffs} | ood


def restore(manifest: Manifest, arrays: dict[str, np.ndarray], toolkit: dict[str, str]) -> ViTModel:
    """Raises ValueError or KeyError unless the arrays are just those of the genome."""
    genome, targets, has_ood = manifest.genome, len(manifest.targets), "familiarity.limit" in arrays
    shapes = prefixed("vit", vit_shapes(genome, targets)) | {"cutoffs": (targets,)}
    require_shapes(arrays, shapes | (OodDetector.shapes(genome.features) if has_ood else {}))
    if manifest.classes and arrays["cutoffs"].min() <= 0:
        raise ValueError("a class's threshold is not above zero")
    ood = OodDetector.from_arrays(arrays) if has_ood else None
    return ViTModel(manifest, under("vit", arrays), arrays["cutoffs"], ood)
