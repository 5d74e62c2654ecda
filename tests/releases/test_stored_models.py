import pytest

SIGN_MODELS = ["run", "run/models/fold-1.signsmith", "half/models/fold-1.signsmith", "refined"]
NETWORKS = ["concepts", "classes", "stack", "paper.signsmith"]


def probabilities(answer):
    return [
        value
        for each in answer["predictions"]
        for value in (*each["probabilities"].values(), *each["concept_probabilities"].values())
    ]


@pytest.mark.parametrize("model", SIGN_MODELS + NETWORKS)
def test_a_model_predicts_as_it_did(stored, model):
    if model in NETWORKS:
        pytest.importorskip("torch")
    found = stored.repeat(name := f"predict {model}")
    # Only some processors run networks in bf16. Against float32, that moves these by under 0.01, but the paper's CNN
    # by 0.19 on one image.
    leeway = 0.25 if model == "paper.signsmith" else 0.03
    assert probabilities(found) == pytest.approx(probabilities(stored.answer(name)), abs=leeway)
    with stored.exactly():
        stored.assert_same(name, found, tolerance=1e-5)
