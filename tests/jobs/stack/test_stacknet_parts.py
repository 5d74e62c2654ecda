# ruff: noqa: E402
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from support.tiny_networks import GENOME, hub_resnet, write_resnet

from signsmith.classifiers.linear import linear_logits
from signsmith.classifiers.stacknet.blending import LEAST_WEIGHT, blended, fit_blend
from signsmith.classifiers.stacknet.cnn import cnn_logits, fit_cnn, focal_loss
from signsmith.classifiers.stacknet.encoding import Layout
from signsmith.classifiers.stacknet.finetuning import fine_tune
from signsmith.classifiers.stacknet.focus import focus
from signsmith.classifiers.stacknet.forward_pass import encode, second_view
from signsmith.classifiers.stacknet.grid import Grid, balanced_set
from signsmith.classifiers.stacknet.heads import fit_heads
from signsmith.classifiers.stacknet.meta_features import meta_features, probability_statistics
from signsmith.classifiers.stacknet.settings import StackSettings
from signsmith.metrics import scores
from signsmith.metrics.comparison import class_metrics, compare
from signsmith.metrics.held_out import FoldPredictions
from signsmith.networks.preprocessing import IMAGENET, prepare
from signsmith.networks.resnet import ResNet
from signsmith.networks.resnet_weights import WIDTH, load_resnet, resnet_features, resnet_shapes
from signsmith.networks.weights import inherit, prefixed
from signsmith.programs.genome import Genome, Layer
from signsmith.sandbox.tasks import Outcome, Shared, TaskRunner

EVERYTHING = {"head", "norm", "layers", "embedding"}


def clusters(images=90, classes=3, features=12, apart=1.5):
    labels = np.arange(images) % classes
    values = np.random.default_rng(0).normal(size=(images, features))
    values[np.arange(images), labels] += apart
    return values.astype(np.float32), labels


def thirds(images):
    fold = np.arange(images) * 3 // images
    return [(np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in range(3)]


def dark_and_light(images=16):
    labels = np.arange(images) % 2
    return (np.random.default_rng(0).integers(0, 99, (images, 32, 32, 3)) + 150 * labels[:, None, None, None]).astype(
        np.uint8
    ), labels


def test_folding_in_the_batch_normalisations_leaves_the_resnets_features(tmp_path):
    theirs, pixels = hub_resnet(), torch.randint(0, 256, (2, 64, 64, 3), dtype=torch.uint8)
    ours = ResNet(load_resnet(write_resnet(tmp_path, theirs)))(pixels)
    with torch.no_grad():
        colours = ((pixels / 255 - torch.tensor(IMAGENET.centre)) / torch.tensor(IMAGENET.spread)).permute(0, 3, 1, 2)
        stages = theirs(colours, output_hidden_states=True).hidden_states[1:]
    expected = torch.cat([stage.mean((2, 3)) for stage in stages], 1)
    assert (ours.cpu() - expected).norm() < 0.1 * expected.norm()
    assert ours.shape[1] == resnet_features(2) and resnet_features(WIDTH) == 3840


@pytest.mark.parametrize("one_vs_all", [False, True])
def test_heads_agree_with_scikit_learn(one_vs_all):
    features, labels = clusters()
    fitted = fit_heads(features, labels, thirds(90), one_vs_all)
    standard = (features - features.mean(0)) / features.std(0) / 12**0.5
    ours = linear_logits(fitted.coefficients, features)
    if one_vs_all:
        theirs = LogisticRegression(C=1 / fitted.penalty, class_weight="balanced").fit(standard, labels == 1)
        assert ours[:, 1] == pytest.approx(theirs.decision_function(standard), abs=0.03)
    else:
        theirs = LogisticRegression(C=1 / fitted.penalty).fit(standard, labels)
        assert ours == pytest.approx(theirs.decision_function(standard), abs=0.03)


def test_out_of_fold_logits_cannot_remember_labels():
    features, labels = clusters(images=150, features=300, apart=0)
    fitted = fit_heads(features, labels, thirds(150), one_vs_all=True)
    assert (linear_logits(fitted.coefficients, features).argmax(1) == labels).mean() > 0.9
    assert (fitted.out_of_fold.argmax(1) == labels).mean() < 0.45


def test_a_blend_trusts_the_informative_input_and_never_reverses_one():
    values, labels = clusters(images=600)
    inputs = [values[:, :3], values[:, 3:6], -values[:, :3]]
    blend, _ = fit_blend(dict(zip(("resnet", "vit", "signs"), inputs, strict=True)), labels)
    assert blend[0] > 1 and blend[1] < 0.2 and blend[2] == LEAST_WEIGHT
    assert (blended(blend, inputs).argmax(1) == labels).mean() > 0.7


def test_a_blend_lifts_a_rare_class_that_its_input_calls_too_seldom():
    values, labels = clusters(images=900, classes=2)
    rows = np.flatnonzero((labels == 0) | (np.arange(900) < 100))
    timid, labels = values[rows, :2] - [0, 2], labels[rows]
    calls = blended(fit_blend({"vit": timid}, labels)[0], [timid]).argmax(1)
    assert timid.argmax(1)[labels == 1].mean() < 0.5 and calls[labels == 1].mean() > 0.75


def test_the_focus_finds_what_differs_from_the_outskirts():
    grid = torch.randn(16, 16, 24, generator=torch.Generator().manual_seed(0)) / 4
    grid[3:10, 6:13, 0] += 3
    weights = focus(grid.flatten(0, 1)).view(16, 16)
    assert float(weights.sum()) == pytest.approx(1) and weights[3:10, 6:13].sum() > 0.95
    assert weights[6, 9] > 3 * weights[3, 6]


@given(st.integers(1, 8), st.sampled_from([0.0, 1.0]))
def test_the_focus_is_a_weighting_on_any_grid_and_on_a_blank(side, spread):
    tokens = spread * torch.randn(side**2, 8, generator=torch.Generator().manual_seed(side))
    assert float(focus(tokens).sum()) == pytest.approx(1, abs=1e-4) and focus(tokens).min() >= 0


MERGING = Genome.from_trunk("dinov2-small", 2, layers=[Layer(heads=2, mlp=8)], grid=2, image_size=56)


@pytest.mark.parametrize("genome", [GENOME, MERGING])
def test_an_encoding_does_not_depend_on_the_images_beside_it(genome):
    layout = Layout(genome=genome, concepts={"dots": 0.5}, resnet_width=1)
    resnet = {name: np.full(shape, 0.01, np.float32) for name, shape in resnet_shapes(1).items()}
    weights = prefixed("vit", inherit(layout.genome, {}, 1)) | prefixed("resnet", resnet)
    settings = {"genome": genome.model_dump(), "taps": layout.taps}
    pixels = prepare(dark_and_light(3)[0], genome.image_size)
    together, alone = (encode(weights | {"pixels": each}, settings)[0]["encodings"] for each in (pixels, pixels[1:2]))
    assert together.shape == (3, sum(layout.sizes.values())) and not np.array_equal(together[0], together[1])
    assert np.array_equal(alone[0], together[1])


def test_the_second_view_undoes_a_cameras_tint():
    image = torch.tensor(dark_and_light()[0][1])
    tinted = (image * torch.tensor([1, 0.8, 0.6])).to(torch.uint8)
    assert (second_view(image, 24).int() - second_view(tinted, 24).int()).abs().max() <= 2


def test_the_statistics_are_equation_16s():
    probabilities = np.array([[0.9, 0.1, 0.6, 0.3, 0.1]])
    assert probability_statistics(probabilities)[0] == pytest.approx([0.4, 0.096**0.5, 0.6, 0.3])
    assert meta_features(np.zeros((1, 23)), np.zeros((1, 3840))).shape == (1, 3867)


def test_focal_loss_discounts_easy_examples():
    loss = focal_loss(torch.tensor([[0.9, 0.1]]).log(), torch.tensor([[1.0, 0.0]]), torch.tensor([3.0, 1.0]))
    assert float(loss) == pytest.approx(-3 * 0.1**2 * np.log(0.9), rel=1e-4)


def test_the_cnn_learns():
    features, labels = clusters(images=150, features=13, apart=4)
    weights, _ = fit_cnn({"features": features[:120], "labels": labels[:120]}, {"seed": 0, "epochs": 6})
    assert (cnn_logits(weights, features[120:]).argmax(1) == labels[120:]).mean() > 0.66  # twice chance


@pytest.mark.parametrize(
    ("unfreezing", "epochs", "changed"),
    [("gradual", 1, {"head"}), ("gradual", 3, EVERYTHING), ("full", 1, EVERYTHING)],
)
def test_what_each_unfreezing_trains(unfreezing, epochs, changed):
    (pixels, labels), base = dark_and_light(), inherit(GENOME, {}, 1)
    settings = {"genome": GENOME.model_dump(), "outputs": 1, "epochs": epochs, "seed": 0, "unfreezing": unfreezing}
    settings |= {"learning_rate": 0.05, "momentum": 0.9, "batch_size": 4}
    trained, _ = fine_tune(base | {"pixels": pixels, "fit": np.arange(16), "targets": labels}, settings)
    assert {name.split(".")[0] for name in base if not np.array_equal(base[name], trained[name])} == changed


class InProcess(TaskRunner):
    kind, workers = "none", 1

    def __init__(self):
        self.tasks = []

    def run(self, task):
        self.tasks.append(task)
        return Outcome(*fine_tune({**task.shared[0].arrays, **task.shared[1].arrays, **task.arrays}, task.settings))

    def close(self):
        pass


def test_the_grid_picks_by_f1_predicts_out_of_fold_and_resumes(tmp_path):
    (pixels, labels), trainers = dark_and_light(24), InProcess()
    labels = labels * (np.arange(24) < 16)
    pixels[16:] = pixels[:8:2].repeat(2, 0)
    settings = StackSettings(
        folds=(2, 4), unfreezing=("full",), learning_rates=(0.05,), momentums=(0.9,), batch_sizes=(4,), epochs=2
    )
    shared = Shared(inherit(GENOME, {}, 0)), Shared({"pixels": pixels})
    grid = Grid(
        trainers, GENOME, *shared, labels, lambda k: np.arange(24) // 2 % k, settings, 0, tmp_path, lambda: None
    )
    tuned = grid.one_vs_all(1)
    assert tuned.choice.f1 == 1 and ((tuned.out_of_fold[:, 0] > 0) == labels).all() and len(trainers.tasks) == 2 + 4 + 1
    for task in trainers.tasks[:-1]:
        assert task.arrays["targets"].mean() == 0.5 and not set(task.arrays["fit"]) & set(task.arrays["check"])
    assert grid.one_vs_all(1).choice == tuned.choice and len(trainers.tasks) == 7


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1), st.integers(0, 9))
def test_a_balanced_set_is_as_large_as_it_can_be(flags, seed):
    is_member, allowed = np.array(flags).T
    chosen = balanced_set(is_member, np.flatnonzero(allowed), seed)
    assert allowed[chosen].all() and len(set(chosen)) == len(chosen) == 2 * is_member[chosen].sum()
    assert len(chosen) == 2 * min((is_member & allowed).sum(), (~is_member & allowed).sum())


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40))
def test_class_metrics_agree_with_scikit_learn(pairs):
    labels, calls = np.array(pairs).T
    overall, by_class = class_metrics(scores.confusion(labels, calls, 4))

    def theirs(true, called, **how):
        middle = metrics.precision_recall_fscore_support(true, called, zero_division=0, **how)[:3]
        return [metrics.accuracy_score(true, called), *middle, metrics.matthews_corrcoef(true, called)]

    expected = theirs(labels, calls, average="macro", labels=np.unique(labels))
    assert list(overall.model_dump().values()) == pytest.approx(expected, abs=1e-4)
    label = labels[0]
    expected = theirs(labels == label, calls == label, average="binary")
    assert list(by_class[label].model_dump().values()) == pytest.approx(expected, abs=1e-4)
    assert [each is not None for each in by_class] == [each in labels for each in range(4)]


def test_a_lead_is_paired():
    labels = np.arange(200) % 2
    calls = np.where(np.arange(200) < 60, 1 - labels, labels)
    whole, rival = (FoldPredictions("a", labels, np.arange(200), np.eye(2)[each], each) for each in (labels, calls))
    assert compare({"stack": [rival], "twin": [rival]}, "stack")["twin"].stack_leads_by["macro_f1"].high == 0
    lead = compare({"stack": [whole], "rival": [rival]}, "stack")["rival"].stack_leads_by["balanced_accuracy"]
    assert lead.value == 0.3 and 0.2 < lead.low < lead.high < 0.4
