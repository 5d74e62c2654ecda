"""A drawn table of concepts, and a study whose networks are small enough to train in a moment."""

import importlib.util

import numpy as np
import pytest
from PIL import Image

from signsmith.errors import SignsmithError
from signsmith.study.loading import load_study

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="the torch extra is not installed")

TINY_SPACE = {"width": 16, "patch": 8, "image_size": 16, "layers": [1, 3], "heads": [2, 4], "mlp": [16, 32]}
TINY_SPACE |= {"learning_rate": [1e-3], "pooling": ["mean"]}


def write_concepts(folder, images=72, diagnosis=True):
    """`red` and `blue` tint an image. `rare` is in too few patients for feedback, and shows nowhere."""
    random, lines = np.random.default_rng(0), []
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(images):
        red, blue, rare = number % 2, number // 2 % 2, int(number % 9 == 0)
        pixels = random.integers(0, 160, (16, 16, 3)) + np.array([90 * red, 0, 90 * blue])
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"SECRETFILE{number}.png")
        label = ("plain", "flushed")[red] + "," if diagnosis else ""
        lines.append(f"SECRETFILE{number}.png,{label}SECRETPATIENT{number},{red},{blue},{rare}")
    header = f"image,{'label,' * diagnosis}patient,concept_red,concept_blue,concept_rare"
    (folder / "labels.csv").write_text("\n".join([header, *lines]) + "\n")
    return folder / "labels.csv"


def tiny_settings():
    """The paper's recipe, at a tiny size."""
    search = {"population": 4, "generations": 2, "folds": 2, "epochs": 2}
    search |= {f"space.{name}": value for name, value in TINY_SPACE.items()}
    fixed = {"task": "name the tints", "recipe": "paper", "sandbox.kind": "kernel", "training.workers": 1}
    return fixed | {f"evolve.{name}": value for name, value in search.items()}


def tiny_study(table, changes=None):
    return load_study(table, tiny_settings() | (changes or {}))


def pretrained(name, image_size):
    from signsmith.networks.trunks import load_trunk

    try:
        return load_trunk(name, image_size)
    except SignsmithError:
        pytest.skip(f"{name} cannot be downloaded")
