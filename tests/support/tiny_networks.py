"""Networks small enough for tests, with random weights, in the files that the product reads."""

import numpy as np
from safetensors.numpy import save_file

from signsmith.models.vit import Manifest, ViTModel
from signsmith.networks.weights import inherit
from signsmith.programs.genome import Genome, Layer

GENOME = Genome(layers=[Layer(heads=2, mlp=32)] * 2, width=16, patch=8, image_size=32, pooling="cls+mean")


def hub_resnet(width=2):
    """Transformers' own ResNet-50, but narrow."""
    import torch
    from transformers import ResNetConfig, ResNetModel

    torch.manual_seed(0)
    model = ResNetModel(ResNetConfig(embedding_size=width, hidden_sizes=[4 * width << stage for stage in range(4)]))
    for _ in range(20):  # gives the batch normalisations statistics of their own
        model(torch.randn(4, 3, 32, 32))
    return model.eval()


def write_resnet(folder, model=None):
    """Returns `folder`, for --weights."""
    (folder / "resnet-50").mkdir(parents=True)
    weights = {f"resnet.{name}": each.numpy() for name, each in (model or hub_resnet()).state_dict().items()}
    save_file(weights, folder / "resnet-50" / "model.safetensors")
    return folder


def tiny_vit(classes=(), concepts=(), genome=GENOME, cutoffs=None):
    targets = len(classes or concepts)
    weights = inherit(genome, {}, targets)
    weights["head.weight"] = np.random.default_rng(0).normal(size=(targets, genome.features)).astype(np.float32)
    manifest = Manifest(
        genome=genome,
        classes=classes,
        concepts=concepts,
        task="name what each image shows",
        positive=None,
        ungrounded=False,
        author="a test",
        uses_language_model=False,
        recipe="default",
        development_images=0,
        development_fingerprint="",
    )
    return ViTModel(manifest, weights, np.array(cutoffs or [0.5] * targets))
