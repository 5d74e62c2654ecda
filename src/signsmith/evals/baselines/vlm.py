"""A local vision-language model, asked directly. Nothing is fitted."""

from collections.abc import Iterator

import numpy as np

from signsmith.evals.arms import Arm, Choice, Description, Fitted, Predictions, Unit
from signsmith.evals.baselines import VERSION, Bench, loading_network
from signsmith.evals.shifts import PLAIN
from signsmith.networks.preprocessing import Embed


def arms(bench: Bench) -> Iterator[Arm]:
    source, task, classes = bench.checkpoint(bench.plan.vlm), bench.study.task, bench.cohort.classes
    title = f"{source.title}, asked directly"
    arm = Description(name="vlm", title=title, group="baselines", settings=[VERSION, source.identity])

    @loading_network()
    def load() -> Embed:
        from signsmith.evals.baselines.vlm_likelihoods import load_answerer

        return load_answerer(source, task, classes)

    answers = bench.features(arm, load)

    def predict(rows: np.ndarray, shift: str) -> Predictions:
        probabilities = answers(rows, shift).astype(float)
        return {"probabilities": probabilities, "calls": probabilities.argmax(1)}

    def fit(unit: Unit, _: Choice | None) -> Fitted:
        predict(unit.fold.development[:1], PLAIN)  # so that a model that cannot be had opens no test data
        return Fitted(None, {}, predict)

    yield Arm(arm, fit, once=True)
