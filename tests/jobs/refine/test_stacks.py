import pytest

pytest.importorskip("torch")

from support.tiny_networks import tiny_vit, write_resnet

from signsmith import audit, load_model, predict, review


@pytest.mark.slow
def test_a_stack_is_challenged_and_loses_a_rejected_sign_like_any_champion(clinic, night):
    weights = write_resnet(clinic.folder / "weights")
    tiny_vit(concepts=("network",)).save(weights / "vit.signsmith")
    night(refine__stack="true", stack__base=weights / "vit.signsmith", training__weights=weights, training__workers=1)
    clinic.add(60)
    second = night(training__workers=1)  # the champion supplies the networks
    assert (second.challenger.signs, second.test.patients) == (3, 50)
    assert load_model(clinic.out / second.challenger.path).manifest.kind == "stack"

    review(clinic.out, "green", accept=False, reason="It reads the lamp.", reviewer="ada")
    assert night(refine__rounds=0, training__workers=1).champion_because == "withdrawal"
    champion = load_model(clinic.out)
    assert champion.manifest.kind == "stack"
    assert "green" not in [sign.name for sign in champion.sign_model.signs]
    assert predict(clinic.out, [clinic.folder / clinic.rows[0][0]])[0].prediction
    assert audit(clinic.out).status == "passed"
