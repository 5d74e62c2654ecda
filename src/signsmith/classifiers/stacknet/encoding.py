"""What the frozen networks see in an image. It holds no label, so folds and nights may share it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version

import numpy as np
from pydantic import Field

from signsmith.cache import Cache, key_of
from signsmith.cohort.pixels import PixelStore
from signsmith.networks.preprocessing import prepare
from signsmith.networks.resnet_weights import WIDTH, resnet_features
from signsmith.networks.weights import Weights
from signsmith.programs.genome import Genome
from signsmith.progress import Progress, silent
from signsmith.sandbox.tasks import Shared, Task, TaskRunner, required
from signsmith.storage import Record, canonical_json, sha256

FORMAT_VERSION = 1
IMAGES_A_TASK = 64
TAPS = (4 / 6, 5 / 6, 1)  # of the ViT's depth
MAX_CONCEPTS = 1000


class Layout(Record):
    genome: Genome
    concepts: dict[str, float] = Field(max_length=MAX_CONCEPTS)  # each with the probability from which it is present
    resnet_width: int = Field(ge=1, le=WIDTH)

    @property
    def taps(self) -> list[int]:
        """The layers, counted from 1, whose patch tokens are read."""
        return sorted({max(1, round(share * self.genome.depth)) for share in TAPS})

    @property
    def sizes(self) -> dict[str, int]:
        """The parts of an image's encoding, in order."""
        return {
            "patches": len(self.taps) * self.genome.width,
            "pooled": self.genome.features,  # what the ViT's own head would read
            "concepts": len(self.concepts),  # logits
            "resnet": resnet_features(self.resnet_width),
        }

    def parts(self, encodings: np.ndarray) -> dict[str, np.ndarray]:
        """Float32 (images, features), by part."""
        ends = np.cumsum(list(self.sizes.values()))
        return dict(zip(self.sizes, np.split(encodings.astype(np.float32), ends[:-1], 1), strict=True))


@dataclass(frozen=True)
class Backbone:
    """The frozen networks. The ViT's head gives the concepts, and has no rows where there are none."""

    layout: Layout
    weights: Weights  # vit.* and resnet.*

    @functools.cached_property
    def shared(self) -> Shared:
        return Shared(dict(sorted(self.weights.items())))

    @property
    def digest(self) -> str:
        return sha256(canonical_json([FORMAT_VERSION, self.layout.model_dump(mode="json"), self.shared.key]))


@dataclass
class Encodings:
    """A cohort's encodings, each computed once and kept by the hash of the image's pixels. Thread-safe."""

    backbone: Backbone
    pixels: PixelStore
    trainers: TaskRunner
    cache: Cache
    progress: Progress = silent
    check_stop: Callable[[], None] = lambda: None
    _known: dict[str, bytes] = field(default_factory=dict, init=False)

    def read(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """By part."""
        self.fill(rows)
        content = b"".join(self._known[self.pixels.digests[row]] for row in rows)
        return self.backbone.layout.parts(np.frombuffer(content, "<f2").reshape(len(rows), -1))

    def fill(self, rows: np.ndarray) -> None:
        row_of, conditions = {self.pixels.digests[row]: row for row in rows}, [self.backbone.digest, version("torch")]
        keys = {image: key_of(["encoding", conditions, image]) for image in row_of if image not in self._known}
        self._known |= (found := {image: content for image, key in keys.items() if (content := self.cache.get(key))})
        todo = sorted(keys.keys() - found.keys())  # an order that says nothing of label, site or name
        batches = [todo[start : start + IMAGES_A_TASK] for start in range(0, len(todo), IMAGES_A_TASK)]
        encoded = self.trainers.each(lambda batch: self._encode([row_of[each] for each in batch]), batches)
        for number, (batch, encodings) in enumerate(zip(batches, encoded, strict=True)):
            self._known.update(zip(batch, map(bytes, encodings.astype("<f2")), strict=True))
            self.cache.put({keys[image]: self._known[image] for image in batch})
            self.progress(f"Encoded {number * IMAGES_A_TASK + len(batch):,} of {len(todo):,} images")
            self.check_stop()

    def _encode(self, rows: list[int]) -> np.ndarray:
        layout = self.backbone.layout
        settings = {"genome": layout.genome.model_dump(mode="json"), "taps": layout.taps}
        pixels = {"pixels": prepare((self.pixels[row] for row in rows), layout.genome.image_size)}
        task = Task("signsmith.classifiers.stacknet.forward_pass:encode", settings, pixels, [self.backbone.shared])
        return required(self.trainers.run(task), "Encoding the images").arrays["encodings"]
