import numpy as np
import pytest
from support.evolving import pretrained

from signsmith.errors import InputError
from signsmith.networks.trunks import load_trunk
from signsmith.networks.weights import inherit
from signsmith.programs.genome import TRUNKS, Genome, Layer

torch = pytest.importorskip("torch")
PIXELS = np.random.default_rng(0).integers(0, 256, (1, 224, 224, 3), np.uint8)


def features(genome, source, pixels):
    from signsmith.networks.device import as_array, as_tensor
    from signsmith.networks.vit import ViT

    return as_array(ViT(genome, inherit(genome, source, 2)).features(as_tensor(pixels)))


@pytest.mark.slow
@pytest.mark.parametrize("name", TRUNKS)
def test_a_trunk_computes_what_transformers_does(name):
    from transformers import AutoModel

    trunk = pretrained(name, 224)
    colours = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)) if name == "dinov2-small" else (0.5, 0.5)
    inputs = torch.tensor((PIXELS / 255 - colours[0]) / colours[1]).float().permute(0, 3, 1, 2)
    with torch.no_grad():
        theirs = AutoModel.from_pretrained(TRUNKS[name].repository)(inputs).last_hidden_state[:, 0].numpy()
        assert features(Genome.from_trunk(name, 10), trunk, PIXELS) == pytest.approx(theirs, abs=2e-3)


def test_growing_changes_nothing_at_first_and_pruning_keeps_the_strongest():
    trunk, pixels = pretrained("dinov2-small", 28), PIXELS[:, :28, :28]
    own = Genome.from_trunk("dinov2-small", 11, image_size=28)
    grown = own.varied(layers=[Layer(heads=8, mlp=2048), Layer(heads=3, mlp=64)])
    assert features(grown, trunk, pixels) == pytest.approx(features(own, trunk, pixels), abs=1e-4)
    strength = np.linalg.norm(trunk["layers.11.expand.weight"], axis=1) * np.linalg.norm(
        trunk["layers.11.reduce.weight"], axis=0
    )
    pruned = inherit(own.varied(layers=[Layer(heads=3, mlp=8)]), trunk, 2)
    assert (
        pruned["layers.11.expand.weight"] == trunk["layers.11.expand.weight"][np.sort(np.argsort(-strength)[:8])]
    ).all()
    assert pruned["layers.11.merge.weight"].shape == (384, 192)


def test_flops_are_those_that_torch_counts():
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    genome = Genome(layers=[Layer(heads=2, mlp=48), Layer(heads=4, mlp=16)], width=32, patch=8, image_size=32)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        features(genome, {}, PIXELS[:, :32, :32])
    assert counter.get_total_flops() == genome.trained_flops()


def test_a_gpu_is_chosen_where_torch_sees_one(monkeypatch):
    from signsmith.networks.device import device

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert device.__wrapped__().type == "cuda"


def test_weights_that_cannot_be_had_say_what_to_do(tmp_path, monkeypatch):
    from huggingface_hub import constants
    from safetensors.numpy import save_file

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="Run once without --offline"):
        load_trunk("dinov2-small", offline=True)
    with pytest.raises(InputError, match=r"Put the model\.safetensors"):
        load_trunk("dinov2-small", folder=tmp_path)
    (tmp_path / "dinov2-small").mkdir()
    save_file({"other": np.zeros(3)}, tmp_path / "dinov2-small/model.safetensors")
    with pytest.raises(InputError, match="not those of facebook/dinov2-small"):
        load_trunk("dinov2-small", folder=tmp_path)
