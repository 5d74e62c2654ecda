"""The loading code, on tiny random networks, and on published checkpoints where this machine has them."""

import json

import numpy as np
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from safetensors.torch import load_file  # noqa: E402

from signsmith.cohort.loading import load_cohort  # noqa: E402
from signsmith.cohort.splits import plan_folds  # noqa: E402
from signsmith.errors import InputError  # noqa: E402
from signsmith.evals.arms import Unavailable, Unit  # noqa: E402
from signsmith.evals.baselines import finetuning, loading_network  # noqa: E402
from signsmith.evals.baselines.vlm import load_answerer  # noqa: E402
from signsmith.networks.checkpoints import Checkpoint  # noqa: E402
from signsmith.networks.efficientnet import efficientnet  # noqa: E402
from signsmith.networks.encoders import load_encoder  # noqa: E402
from signsmith.networks.preprocessing import Colours, prepare, standardised  # noqa: E402

IMAGES = list(np.random.default_rng(0).integers(0, 256, (2, 40, 50, 3), np.uint8))
GREY = (0.5, 0.5, 0.5)
INPUTS = standardised(torch.tensor(prepare(IMAGES, 32)), Colours(GREY, GREY))


def at(folder):
    return Checkpoint(str(folder), offline=True)


def downloaded(name):
    try:
        with Checkpoint(name, offline=True).opened() as folder:
            return folder
    except InputError:
        pytest.skip(f"{name} is not on this machine: hf download {name}")


def saved(model, folder):
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"size": 32, "image_mean": GREY, "image_std": GREY}))
    return at(folder)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.mark.parametrize("family", ["Dinov2", "DINOv3ViT"])
def test_a_dino_encoder_gives_its_pooled_output(family, tmp_path):
    settings = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}
    model = getattr(transformers, f"{family}Model")(getattr(transformers, f"{family}Config")(**settings)).eval()
    expected = model(INPUTS).pooler_output.detach().numpy()
    assert load_encoder(saved(model, tmp_path))(IMAGES) == pytest.approx(expected, abs=0.05)


def test_biomedclips_layout_gives_what_torchs_own_transformer_gives(tmp_path):
    nn = torch.nn
    block = nn.TransformerEncoderLayer(128, 2, 256, 0, "gelu", 1e-6, batch_first=True, norm_first=True).eval()
    patches, norm, head = nn.Conv2d(3, 128, 16, 16), nn.LayerNorm(128, 1e-6), nn.Linear(128, 8, bias=False)
    token, places = torch.randn(1, 1, 128), torch.randn(1, 5, 128)
    renamed = {"self_attn.in_proj_": "attn.qkv.", "self_attn.out_proj": "attn.proj", "linear": "mlp.fc"}
    trunk = {"cls_token": token, "pos_embed": places} | patches.state_dict(prefix="patch_embed.proj.")
    for name, tensor in (block.state_dict(prefix="blocks.0.") | norm.state_dict(prefix="norm.")).items():
        for old, new in renamed.items():
            name = name.replace(old, new)
        trunk[name] = tensor
    weights = {f"visual.trunk.{name}": tensor for name, tensor in trunk.items()}
    torch.save(weights | head.state_dict(prefix="visual.head.proj."), tmp_path / "open_clip_pytorch_model.bin")
    settings = {"model_cfg": {"vision_cfg": {"image_size": 32}}, "preprocess_cfg": {"mean": GREY, "std": GREY}}
    (tmp_path / "open_clip_config.json").write_text(json.dumps(settings))
    x = torch.cat([token.expand(2, 1, 128), patches(INPUTS).flatten(2).mT], 1) + places
    expected = head(norm(block(x))[:, 0]).detach().numpy()
    assert load_encoder(at(tmp_path))(IMAGES) == pytest.approx(expected, abs=0.02)


def test_derm_foundations_signature_is_given_png_examples(tmp_path):
    tf = pytest.importorskip("tensorflow")

    class MeanColour(tf.Module):
        @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "inputs")])
        def serve(self, inputs):
            fields = tf.io.parse_single_example(inputs[0], {"image/encoded": tf.io.FixedLenFeature([], tf.string)})
            image = tf.cast(tf.io.decode_png(fields["image/encoded"]), tf.float32)
            return {"embedding": tf.reduce_mean(image, (0, 1))[None]}

    model = MeanColour()
    tf.saved_model.save(model, str(tmp_path), {"serving_default": model.serve})
    assert load_encoder(at(tmp_path))(IMAGES) == pytest.approx(np.mean(IMAGES, (1, 2)), abs=1)


def test_a_checkpoint_that_cannot_be_had_names_its_cause(tmp_path):
    with pytest.raises(Unavailable, match="Run once without --offline"), loading_network():
        load_encoder(Checkpoint("nobody/nothing", offline=True))
    with pytest.raises(Unavailable, match="could not be loaded") as failure, loading_network():
        load_encoder(at(tmp_path))
    assert str(tmp_path) not in str(failure.value)


@pytest.mark.parametrize("preset", ["quick", "full"])
def test_fine_tuning_tries_twelve_configurations_and_resumes_from_its_weights(
    preset, small_study, tmp_path, monkeypatch
):
    rungs = ((0.5, 2), (2, 1)) if preset == "quick" else ((1, 1),)
    monkeypatch.setitem(finetuning.PRESETS, preset, finetuning.Preset(32, preset == "quick", rungs))
    tried, trial = [], finetuning._Training
    monkeypatch.setattr(finetuning, "_Training", lambda *given: tried.append(given[1]) or trial(*given))
    settings = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic")
    source, cohort = saved(model := transformers.ResNetModel(settings), tmp_path), load_cohort(small_study.cohort)
    unit = Unit(1, 0, plan_folds(cohort, 0).folds[0])
    fitted = finetuning.FineTuner(source, preset, cohort, tmp_path).fit(unit, "unit", None)
    resumed = finetuning.FineTuner(source, preset, cohort, tmp_path).fit(unit, "unit", fitted.choice)
    assert len(tried) == 12
    first, second = (each.predict(unit.fold.test, "blur")["probabilities"] for each in (fitted, resumed))
    assert np.array_equal(first, second)
    trained = load_file(tmp_path / "unit.safetensors")[
        f"0.{2 * (preset == 'full')}.layers.0.layer.0.convolution.weight"
    ]
    assert 0 < (trained - model.encoder.stages[1].layers[0].layer[0].convolution.weight).abs().max() < 0.01


def photographs():
    from skimage import data

    return [data.chelsea(), data.coffee()]


def test_efficientnet_b0_knows_a_cat_and_an_espresso():
    weights = load_file(downloaded("timm/efficientnet_b0.ra_in1k") / "model.safetensors")
    inputs = standardised(torch.tensor(prepare(photographs())))
    features = torch.nn.Sequential(*efficientnet(weights)).eval()(inputs).mean((2, 3))
    cat, drink = (features @ weights["classifier.weight"].T + weights["classifier.bias"]).argmax(1).tolist()
    assert 281 <= cat <= 285 and drink == 967  # ImageNet's classes


@pytest.mark.slow
def test_a_vision_language_model_tells_a_cat_from_a_drink(tmp_path):
    for path in downloaded("HuggingFaceTB/SmolVLM-256M-Instruct").iterdir():
        (tmp_path / path.name).symlink_to(path)
    settings = json.loads((path := tmp_path / "preprocessor_config.json").read_bytes())
    path.unlink()
    path.write_text(json.dumps(settings | {"do_image_splitting": False}))  # one tile, not seventeen
    answers = load_answerer(at(tmp_path), "what a photograph shows", ["Cat", "Coffee"])(photographs())
    assert answers.argmax(1).tolist() == [0, 1]
    assert answers.sum(1) == pytest.approx(1)
