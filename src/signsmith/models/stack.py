"""A frozen StackNet: its networks, its first-level classifiers, its signs if any, and its meta-classifier."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from signsmith.classifiers import decision_rule
from signsmith.classifiers.decision_rule import softmax
from signsmith.classifiers.linear import linear_logits
from signsmith.classifiers.ood import OodDetector
from signsmith.classifiers.stacknet.blending import blended
from signsmith.classifiers.stacknet.cnn_layers import cnn_shapes
from signsmith.classifiers.stacknet.encoding import Backbone, Layout
from signsmith.classifiers.stacknet.grid import GridChoice
from signsmith.classifiers.stacknet.meta_features import STATISTICS, meta_features
from signsmith.errors import InputError
from signsmith.extras import require_extra
from signsmith.models import signs as sign_models
from signsmith.models.arrays import Shapes, digest, require_shapes, vit_shapes
from signsmith.models.container import ModelFile
from signsmith.models.inference import Inputs, Outputs
from signsmith.models.manifest import Header
from signsmith.models.vit import MAX_TARGETS
from signsmith.networks.preprocessing import prepare
from signsmith.networks.resnet_weights import resnet_shapes
from signsmith.networks.weights import Weights, prefixed, under
from signsmith.storage import Record, canonical_json, sha256

if TYPE_CHECKING:
    from signsmith.classifiers.stacknet.forward_pass import Encoder
    from signsmith.networks.vit import ViT

# `single` is the multi-class ViT that a stack is compared with.
Input = Literal["vit", "resnet", "concepts", "signs", "single"]
READS: dict[Input, str] = {"vit": "patches", "resnet": "resnet", "concepts": "concepts", "single": "pooled"}
STACK = "stack"


class MetaClassifier(Record):
    """The paper's CNN reads the ResNet's features themselves; a blend reads logits alone."""

    kind: Literal["blend", "cnn"]
    inputs: tuple[Input, ...] = Field(min_length=1, max_length=4)


class Manifest(Header):
    kind: Literal["stack"] = "stack"
    classes: tuple[str, ...] = Field(min_length=2, max_length=MAX_TARGETS)
    versions: dict[str, str]
    layout: Layout
    backbone: str  # its digest
    base: str | None  # the fingerprint of the evolved model that the ViT came from
    heads: dict[Input, float]  # the inputs with linear heads on the backbone, and their penalties
    networks: dict[Input, tuple[GridChoice, ...]]  # the inputs that are whole ViTs, and how each was trained
    signs: sign_models.Manifest | None
    # STACK, and in a held-out fold those that it is compared with.
    meta_classifiers: dict[str, MetaClassifier] = Field(alias="judges", max_length=16)

    @model_validator(mode="after")
    def _has_every_input(self) -> Self:
        present = {*self.heads, *self.networks, *["signs"] * bool(self.signs)}
        for meta in self.meta_classifiers.values():
            if not set(meta.inputs) <= ({"vit", "resnet"} & {"resnet", *present} if meta.kind == "cnn" else present):
                raise ValueError("a meta-classifier reads an input that the model lacks")
        counts = {"vit": len(self.classes), "single": 1}
        if STACK not in self.meta_classifiers or any(
            len(each) != counts.get(name) for name, each in self.networks.items()
        ):
            raise ValueError("a classifier is missing")
        if self.signs and (self.signs.classes != self.classes or self.signs.ungrounded > self.ungrounded):
            raise ValueError("its signs are for other classes, or are ungrounded while it is not")
        return self


@dataclass(frozen=True)
class StackModel:
    manifest: Manifest
    arrays: Weights  # thresholds, familiarity.*, heads.INPUT, networks.INPUT.N.* and judges.NAME.*
    backbone: Backbone | None  # None in a held-out fold's file, which is a record of what was tested
    sign_model: sign_models.SignModel | None

    @functools.cached_property
    def fingerprint(self) -> str:
        signs = self.sign_model.fingerprint if self.sign_model else None
        return sha256(
            canonical_json([self.manifest.backbone, digest(self.arrays), signs, *self.manifest.scale.identity])
        )

    @property
    def thresholds(self) -> np.ndarray:
        return self.arrays["thresholds"]

    @property
    def concepts(self) -> dict[str, float]:
        return self.manifest.layout.concepts

    def infer(self, inputs: Inputs) -> Outputs:
        return self.infer_with_rivals(inputs)[STACK]

    def infer_with_rivals(self, inputs: Inputs) -> dict[str, Outputs]:
        """By meta-classifier: its own and, in a held-out fold, those that it is compared with."""
        values = self.sign_model.measure(inputs) if self.sign_model else np.zeros((len(inputs.items), 0))
        ood, batches = OodDetector.from_arrays(self.arrays), []
        for encoded, logits in self._first_level(inputs, values):
            each = [self._probabilities(name, logits, encoded) for name in self.manifest.meta_classifiers]
            batches.append((ood.unfamiliar(encoded["pooled"]), decision_rule.sigmoid(encoded["concepts"]), *each))
        unfamiliar, concepts, *probabilities = map(np.concatenate, zip(*batches, strict=True))
        rest = {"unfamiliar": unfamiliar, "concepts": concepts, "signs": values, "problems": inputs.problems(values)}
        return {
            name: Outputs.decided(each, self.thresholds, **rest)
            for name, each in zip(self.manifest.meta_classifiers, probabilities, strict=True)
        }

    def _first_level(self, inputs: Inputs, values: np.ndarray) -> Iterator[tuple[Weights, dict[Input, np.ndarray]]]:
        """Each image's encodings and first-level logits. One at a time, since rounding varies with a batch's size."""
        if self.backbone is None:
            raise InputError("This file is the record of a held-out fold. Predict with its run's model.signsmith.")
        manifest, layout = self.manifest, self.manifest.layout
        known = inputs.encodings(self.backbone) if inputs.encodings else None
        for row in range(len(inputs.items)):
            batch = slice(row, row + 1)
            if manifest.networks or not known:
                pixels = prepare(map(inputs.load, inputs.items[batch]), layout.genome.image_size)
            encoded = {part: known[part][batch] for part in known} if known else layout.parts(self._encoder(pixels))
            heads = under("heads", self.arrays)
            logits = {name: linear_logits(heads[name], encoded[READS[name]]) for name in manifest.heads}
            for name in manifest.networks:  # the whole ViTs of the paper's recipe
                logits[name] = np.hstack([each.features_and_logits(pixels)[1] for each in self._networks[name]])
            if self.sign_model:
                logits["signs"] = self.sign_model.learner.logits(values[batch])
            yield encoded, logits

    def _probabilities(self, name: str, logits: dict[Input, np.ndarray], encoded: Weights) -> np.ndarray:
        """For a population with the development data's mix of classes."""
        meta, weights = self.manifest.meta_classifiers[name], under(f"judges.{name}", self.arrays)
        if meta.kind == "blend":
            even = blended(weights["blend"], [logits[each] for each in meta.inputs])
        else:
            from signsmith.classifiers.stacknet.cnn import cnn_logits

            even = cnn_logits(weights, cnn_inputs(meta, logits, encoded))
        return softmax(even.astype(float) + np.log(self.thresholds))

    def save(self, path: Path) -> None:
        signs = self.sign_model
        arrays = self.arrays | prefixed("backbone", self.backbone.weights if self.backbone else {})
        arrays |= prefixed("signs", signs.learner.arrays() if signs else {})
        ModelFile(
            self.manifest.model_dump_json(indent=1, by_alias=True).encode(), arrays, signs.toolkit if signs else {}
        ).write(path)

    @functools.cached_property
    def _encoder(self) -> "Encoder":
        assert self.backbone
        require_extra("torch")
        from signsmith.classifiers.stacknet.forward_pass import Encoder

        return Encoder(self.manifest.layout.genome, self.manifest.layout.taps, self.backbone.weights)

    @functools.cached_property
    def _networks(self) -> dict[Input, list["ViT"]]:
        from signsmith.networks.vit import ViT

        genome = self.manifest.layout.genome
        return {
            name: [ViT(genome, under(f"networks.{name}.{index}", self.arrays)) for index in range(len(choices))]
            for name, choices in self.manifest.networks.items()
        }


def cnn_inputs(meta: MetaClassifier, logits: dict[Input, np.ndarray], encoded: Weights) -> np.ndarray:
    probabilities = decision_rule.sigmoid(logits["vit"]) if "vit" in meta.inputs else None
    return meta_features(probabilities, encoded["resnet"] if "resnet" in meta.inputs else None)


def restore(manifest: Manifest, arrays: Weights, toolkit: dict[str, str]) -> StackModel:
    """Raises ValueError or KeyError unless the arrays are just those that the manifest describes."""
    layout, backbone, signs = manifest.layout, None, None
    own = {name: array for name, array in arrays.items() if not name.startswith(("backbone.", "signs."))}
    if sum(map(len, manifest.networks.values())) * layout.genome.depth > len(own):
        raise ValueError("it lacks the weights of its networks")
    require_shapes(own, _shapes(manifest))
    if weights := under("backbone", arrays):
        shapes = prefixed("vit", vit_shapes(layout.genome, len(layout.concepts)))
        require_shapes(weights, shapes | prefixed("resnet", resnet_shapes(layout.resnet_width)))
        if (backbone := Backbone(layout, weights)).digest != manifest.backbone:
            raise ValueError("its networks are not those that it was fitted on")
    if manifest.signs:
        signs = sign_models.restore(manifest.signs, under("signs", arrays), toolkit)
    return StackModel(manifest, own, backbone, signs)


def _shapes(manifest: Manifest) -> Shapes:
    layout, classes = manifest.layout, len(manifest.classes)
    shapes: Shapes = {"thresholds": (classes,), **OodDetector.shapes(layout.sizes["pooled"])}
    shapes |= {f"heads.{name}": (layout.sizes[READS[name]] + 1, classes) for name in manifest.heads}
    for name, choices in manifest.networks.items():
        for index in range(len(choices)):
            shapes |= prefixed(f"networks.{name}.{index}", vit_shapes(layout.genome, classes // len(choices)))
    for title, meta in manifest.meta_classifiers.items():
        features = ("vit" in meta.inputs) * (classes + STATISTICS) + ("resnet" in meta.inputs) * layout.sizes["resnet"]
        own = cnn_shapes(features, classes) if meta.kind == "cnn" else {"blend": (len(meta.inputs) + classes,)}
        shapes |= prefixed(f"judges.{title}", own)
    return shapes
