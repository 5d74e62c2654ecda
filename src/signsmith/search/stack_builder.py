"""One stack from one development set: the first level, and then meta-classifiers on its out-of-fold logits."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

from signsmith.classifiers.ood import OodDetector
from signsmith.classifiers.stacknet.blending import fit_blend
from signsmith.classifiers.stacknet.encoding import Encodings
from signsmith.classifiers.stacknet.grid import Grid, GridChoice, Tuned
from signsmith.classifiers.stacknet.heads import fit_heads
from signsmith.cohort.grouping import Grouping
from signsmith.models.signs import SignModel
from signsmith.models.stack import READS, STACK, Input, Manifest, MetaClassifier, StackModel, cnn_inputs
from signsmith.networks.preprocessing import prepare
from signsmith.networks.weights import Weights, compact, prefixed, under
from signsmith.sandbox.tasks import Shared, Task, TaskRunner, required
from signsmith.search.backbone import Basis
from signsmith.search.development import Development
from signsmith.study.settings import Study

SINGLE: Input = "single"


@dataclass
class FirstLevel:
    rows: np.ndarray  # positions in the development data that have out-of-fold logits
    logits: dict[Input, np.ndarray] = field(default_factory=dict)
    arrays: Weights = field(default_factory=dict)
    heads: dict[Input, float] = field(default_factory=dict)
    networks: dict[Input, tuple[GridChoice, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class StackBuilder:
    study: Study
    basis: Basis
    encodings: Encodings
    trainers: TaskRunner
    checkpoints: Path
    check_stop: Callable[[], None]

    def build(self, data: Development, signs: SignModel | None, compared: bool) -> StackModel:
        """A `compared` stack also holds the single ViT, each input alone, and itself without each input."""
        cohort, encoded, is_paper = data.measured.cohort, self.encodings.read(data.rows), self.study.recipe == "paper"
        first = self._whole_networks(data, compared) if is_paper else self._heads(data, encoded, signs, compared)
        own: tuple[Input, ...] = (
            ("vit", "resnet") if is_paper else tuple(each for each in first.logits if each != SINGLE)
        )
        metas = {STACK: MetaClassifier(kind="cnn" if is_paper else "blend", inputs=own)}
        metas |= _rivals(metas[STACK]) if compared else {}
        arrays = first.arrays | OodDetector.fit(encoded["pooled"], cohort.groups[data.rows]).arrays()
        arrays["thresholds"] = np.bincount(data.labels) / len(data.labels)
        for name, meta in metas.items():
            arrays |= prefixed(f"judges.{name}", self._fit_meta(meta, first, encoded, data.labels[first.rows]))
        manifest = Manifest(
            task=self.study.task,
            classes=data.classes,
            positive=cohort.positive,
            ungrounded=signs.manifest.ungrounded if signs else False,
            author=signs.manifest.author if signs else "nobody: it has no signs",
            uses_language_model=signs.manifest.uses_language_model if signs else False,
            recipe=self.study.recipe,
            development_images=len(data.rows),
            development_fingerprint=cohort.fingerprint(data.rows),
            scale=cohort.pixels.scale,
            versions={name: metadata.version(name) for name in ("signsmith", "torch")},
            layout=self.basis.backbone.layout,
            backbone=self.basis.backbone.digest,
            base=self.basis.evolved,
            heads=first.heads,
            networks=first.networks,
            signs=signs.manifest if signs else None,
            judges=metas,
        )
        return StackModel(manifest, arrays, self.basis.backbone, signs)

    def _heads(self, data: Development, encoded: Weights, signs: SignModel | None, compared: bool) -> FirstLevel:
        first = FirstLevel(np.concatenate([held for _, held in data.splits]))
        for name, part in READS.items():
            if encoded[part].size and (compared or name != SINGLE):
                self.check_stop()
                fitted = fit_heads(encoded[part], data.labels, data.splits, one_vs_all=name != SINGLE)
                first.logits[name], first.heads[name] = fitted.out_of_fold, fitted.penalty
                first.arrays[f"heads.{name}"] = fitted.coefficients
        if signs:
            first.logits["signs"] = data.validation(signs.signs).logits
        return first

    def _whole_networks(self, data: Development, compared: bool) -> FirstLevel:
        backbone, cohort = self.basis.backbone, data.measured.cohort
        genome, grouping = backbone.layout.genome, Grouping(cohort, data.rows, self.study.seed)
        position = np.zeros(len(cohort), int)
        position[grouping.rows] = np.arange(len(grouping.rows))
        grid = Grid(
            trainers=self.trainers,
            genome=genome,
            base=Shared(under("vit", backbone.weights)),
            pixels=Shared({"pixels": prepare((cohort.pixels[row] for row in data.rows), genome.image_size)}),
            labels=data.labels,
            deal=cache(lambda folds: grouping.deal(min(folds, grouping.groups_per_class.min()))[position[data.rows]]),
            settings=self.study.stack,
            seed=self.study.seed,
            folder=self.checkpoints,
            check_stop=self.check_stop,
        )
        first = FirstLevel(np.arange(len(data.rows)))
        tuned: dict[Input, list[Tuned]] = {"vit": [grid.one_vs_all(label) for label in range(len(data.classes))]}
        if compared:
            tuned[SINGLE] = [grid.multi_class()]
        for name, networks in tuned.items():
            first.logits[name] = np.hstack([each.out_of_fold for each in networks])
            first.networks[name] = tuple(each.choice for each in networks)
            for index, each in enumerate(networks):
                first.arrays |= prefixed(f"networks.{name}.{index}", compact(each.weights))
        return first

    def _fit_meta(self, meta: MetaClassifier, first: FirstLevel, encoded: Weights, labels: np.ndarray) -> Weights:
        if meta.kind == "blend":
            return {"blend": fit_blend({name: first.logits[name] for name in meta.inputs}, labels)[0]}
        self.check_stop()
        settings = {"seed": self.study.seed, "epochs": self.study.stack.meta_epochs}
        arrays = {"features": cnn_inputs(meta, first.logits, encoded), "labels": labels}
        task = Task("signsmith.classifiers.stacknet.cnn:fit_cnn", settings, arrays)
        return compact(required(self.trainers.run(task), "Training the meta-classifier").arrays)


def _rivals(stack: MetaClassifier) -> dict[str, MetaClassifier]:
    rivals: dict[str, MetaClassifier] = {SINGLE: MetaClassifier(kind="blend", inputs=(SINGLE,))}
    for name in stack.inputs:
        rivals[f"only-{name}"] = MetaClassifier(kind=stack.kind, inputs=(name,))
        if len(rest := tuple(each for each in stack.inputs if each != name)) > 1:
            rivals[f"without-{name}"] = MetaClassifier(kind=stack.kind, inputs=rest)
    return rivals
