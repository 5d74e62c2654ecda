"""Frozen encoders: any that transformers loads, BiomedCLIP's OpenCLIP layout, and Derm Foundation's SavedModel."""

import io
import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, ResNetConfig, ResNetModel

from signsmith.errors import InputError
from signsmith.networks.checkpoints import Checkpoint
from signsmith.networks.device import as_array, as_tensor, autocast, device
from signsmith.networks.open_clip import clip_image_embedding
from signsmith.networks.preprocessing import IMAGENET, SIZE, Colours, Embed, prepare, standardised

DERM_FOUNDATION_SIDE = 448


def load_encoder(source: Checkpoint) -> Embed:
    with source.opened() as folder:
        if (folder / "saved_model.pb").exists():
            embed = _saved_model(folder)
        elif (folder / "open_clip_config.json").exists() and not (folder / "config.json").exists():
            embed = _open_clip(folder)
        else:
            embed = _transformers_model(folder)
        embed([np.zeros((32, 32, 3), np.uint8)])  # a model that takes no images fails here, while it is being loaded
        return embed


def random_resnet() -> Embed:
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        model = ResNetModel(ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512]))
    model = model.eval().to(device())
    return _embedding(lambda batch: model(batch).pooler_output, SIZE, IMAGENET)


def _embedding(network: Callable[[torch.Tensor], torch.Tensor], side: int, colours: Colours) -> Embed:
    def embed(images: Sequence[np.ndarray]) -> np.ndarray:
        with torch.inference_mode(), autocast():
            return as_array(network(standardised(as_tensor(prepare(images, side)), colours)).flatten(1))

    return embed


def _transformers_model(folder: Path) -> Embed:
    model, loading = AutoModel.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
    )
    # Weights that the checkpoint lacks are random. A classifier's checkpoint lacks only the pooler.
    if any("pooler" not in name for name in loading["missing_keys"]):
        raise ValueError("the checkpoint lacks some of the network's weights")
    tower = getattr(model, "vision_model", model).eval().to(device())
    settings = json.loads((folder / "preprocessor_config.json").read_bytes())
    size = settings.get("crop_size") or settings.get("size", SIZE)
    side = size if isinstance(size, int) else size.get("height") or size["shortest_edge"]

    def network(batch: torch.Tensor) -> torch.Tensor:
        output = tower(pixel_values=batch)
        pooled = None if loading["missing_keys"] else output.get("pooler_output")
        return output.last_hidden_state[:, 0] if pooled is None else pooled

    colours = Colours(settings.get("image_mean", IMAGENET.centre), settings.get("image_std", IMAGENET.spread))
    return _embedding(network, side, colours)


def _open_clip(folder: Path) -> Embed:
    settings = json.loads((folder / "open_clip_config.json").read_bytes())
    stored = torch.load(folder / "open_clip_pytorch_model.bin", "cpu", weights_only=True)
    weights = {name: tensor.float().to(device()) for name, tensor in stored.items() if name.startswith("visual.")}
    side = settings["model_cfg"]["vision_cfg"]["image_size"]
    colours = Colours(settings["preprocess_cfg"]["mean"], settings["preprocess_cfg"]["std"])
    return _embedding(lambda batch: clip_image_embedding(weights, batch), side, colours)


def _saved_model(folder: Path) -> Embed:
    """It takes each image as a PNG inside a serialised tf.train.Example."""
    try:
        import tensorflow as tf
    except ImportError:
        raise InputError("This encoder is a TensorFlow model: pip install tensorflow") from None
    model = tf.saved_model.load(str(folder))

    def embed_one(image: np.ndarray) -> np.ndarray:
        Image.fromarray(image).save(content := io.BytesIO(), "PNG")
        example = tf.train.Example()
        example.features.feature["image/encoded"].bytes_list.value.append(content.getvalue())
        answer = model.signatures["serving_default"](inputs=tf.constant([example.SerializeToString()]))
        return answer["embedding"].numpy().ravel()

    return lambda images: np.stack([embed_one(image) for image in prepare(images, DERM_FOUNDATION_SIDE)])
