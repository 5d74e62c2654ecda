"""Frozen layers run once an image. Their tokens hold no label, so folds and genomes may share them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from signsmith.cohort.pixels import PixelStore
from signsmith.networks.preprocessing import prepare
from signsmith.networks.weights import Weights
from signsmith.programs.genome import Genome
from signsmith.progress import Progress, silent
from signsmith.sandbox.tasks import Shared, Task, TaskRunner, checkpointed, required
from signsmith.storage import sha256

FORMAT_VERSION = 1
IMAGES_A_TASK = 64


def tokens_name(genome: Genome) -> str:
    """Equal for the genomes of one trunk that can share cached tokens."""
    return f"tokens.{genome.frozen}.{genome.grid}"


def cache_tokens(
    trainers: TaskRunner,
    genomes: Sequence[Genome],
    weights: Weights,
    pixels: PixelStore,
    rows: Sequence[int] | None = None,
    folder: Path | None = None,
    progress: Progress = silent,
) -> dict[str, np.ndarray]:
    """{tokens_name(genome): float16 (rows, 1 + grid², width)} for genomes of one trunk, from one pass.

    Each genome must freeze a layer. With a `folder`, which belongs under a run's private/, finished parts outlive the
    process.
    """
    rows = range(len(pixels)) if rows is None else rows
    deepest, trunk = max(genomes, key=lambda genome: genome.frozen), Shared(weights)
    taps = {tokens_name(genome): [genome.frozen, genome.grid] for genome in genomes}
    settings = {"genome": deepest.varied(layers=(), grid=0).model_dump(mode="json"), "taps": taps}
    tokens = {
        tokens_name(each): np.empty((len(rows), 1 + (each.grid or each.side) ** 2, each.width), np.float16)
        for each in genomes
    }

    def fill(start: int) -> int:
        batch = prepare((pixels[row] for row in rows[start : start + IMAGES_A_TASK]), deepest.image_size)
        task = Task("signsmith.networks.tokens:frozen_tokens", settings, {"pixels": batch}, [trunk])
        inputs = [FORMAT_VERSION, trunk.key, taps, sha256(batch.tobytes())]
        outcome = required(checkpointed(folder, inputs, lambda: trainers.run(task)), "Running the frozen layers")
        for name, part in outcome.arrays.items():
            tokens[name][start : start + len(batch)] = part
        return start + len(batch)

    for done in trainers.each(fill, range(0, len(rows), IMAGES_A_TASK)):
        progress(f"Frozen layers: {done} of {len(rows)} images")
    return tokens
