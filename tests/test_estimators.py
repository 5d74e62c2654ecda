import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from signsmith import SignClassifier, SignTransformer, load_model
from signsmith.programs.phantoms import Spot, draw

QUICK = {"task": "scars", "ungrounded": True, "settings": {"budget.rounds": 1, "budget.programs": 1}}
LABELS = np.tile([10, 2], 12)  # in another order as text
IMAGES = [
    draw(Spot(redness=0.9 * (label == 10), texture=seed / 50), seed, (96, 96)) for seed, label in enumerate(LABELS)
]


def test_the_classifier_keeps_the_users_labels_and_saves_a_model(tmp_path):
    with pytest.raises(NotFittedError):
        SignClassifier(**QUICK).predict(IMAGES)
    classifier = clone(SignClassifier(**QUICK)).fit(IMAGES[:16], LABELS[:16])
    assert classifier.predict(IMAGES[16:]).tolist() == LABELS[16:].tolist()
    assert classifier.classes_[classifier.predict_proba(IMAGES[16:]).argmax(1)].tolist() == LABELS[16:].tolist()
    classifier.model_.save(tmp_path / "model.signsmith")
    assert load_model(tmp_path / "model.signsmith").fingerprint == classifier.model_.fingerprint


def test_the_transformer_works_in_a_pipeline_and_names_its_signs():
    pipeline = make_pipeline(SignTransformer(**QUICK), StandardScaler(), LogisticRegression())
    assert cross_val_score(pipeline, np.stack(IMAGES), LABELS, cv=2).min() > 0.9
    transformer = SignTransformer(**QUICK).fit(IMAGES, LABELS)
    assert transformer.transform(IMAGES[:3]).shape == (3, len(transformer.get_feature_names_out()))
    assert list(transformer.get_feature_names_out()) == [sign.name for sign in transformer.model_.signs]
