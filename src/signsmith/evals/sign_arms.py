"""The arms built on signs: the method itself, its ablations, other learners, deletion and the permutation controls."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from signsmith.classifiers.decision_rule import softmax
from signsmith.classifiers.linear import fit_linear
from signsmith.classifiers.trees import fit_forest
from signsmith.evals.arms import Arm, Choice, Description, Fitted, Group, Predictions, Unavailable, Unit
from signsmith.evals.plan import Plan
from signsmith.evals.shifts import PLAIN
from signsmith.evals.sign_searches import ArmSearches, Variant
from signsmith.evals.tuning import FAMILIES, tuned
from signsmith.metrics.significance import permuted_within
from signsmith.models.signs import SignModel
from signsmith.programs.directions import direction
from signsmith.study.settings import Study

DELETED_SIGNS, RANDOM_DELETIONS = 3, 20
PERMUTATION_TREES = 10
ABLATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "one-shot": ("One-shot", {"budget.rounds": 1}),
    "runtime-only": ("Runtime feedback only", {"feedback": "runtime"}),
    "no-shap": ("No SHAP", {"feedback": "no_shap"}),
    "no-literature": ("No literature", {"evidence.ungrounded": True}),
    "shuffled-feedback": ("Shuffled feedback", {"feedback": "shuffled"}),
    "paper": ("The paper's recipe", {"recipe": "paper"}),
}
OnModel = Callable[[ArmSearches, SignModel, Unit, Choice | None], Fitted]


class SignArms:
    """One author's arms. `searches` is called only when an arm is fitted."""

    def __init__(self, study: Study, plan: Plan, basis: str, searches: Callable[[], ArmSearches]) -> None:
        self._study, self._plan, self._basis, self._searches = study, plan, basis, searches
        kind, target = study.author.kind, study.author.target
        self._author = f"{kind}:{Path(target).name if kind == 'exchange' else target}" * study.uses_language_model
        self.variants: dict[str, Variant] = {}

    def main(self) -> Arm:
        return self._arm("signs", "Signs", "signs", _as_frozen)

    def others(self) -> Iterator[Arm]:
        study = self._study
        switches = [name for name, value in study.method if value is True]
        departures = {f"without-{name}": (f"Without {name}", {"without": [*study.without, name]}) for name in switches}
        for name, (title, changes) in (ABLATIONS | departures).items():
            yield self._arm(name, title, "ablations", _as_frozen, Variant(study.changed(changes)))
        for name, family in FAMILIES.items():
            yield self._arm(f"learner:{name}", family.title, "learners", functools.partial(_swapped, name))
        yield self._arm("deletion", "Deletion of signs", "deletion", _deleting)
        count = self._plan.permutations
        yield self._arm(
            "permutations", "Permuted labels", "controls", functools.partial(_permuting, count), count=count
        )
        unguided = Variant(study.changed({"without": [*study.without, "prior"]}), permuted=True)
        yield self._arm(
            "permuted-search", "Whole search on permuted labels, no prior", "controls", _as_frozen, unguided
        )

    def _arm(
        self, name: str, title: str, group: Group, on_model: OnModel, own: Variant | None = None, count: int = 0
    ) -> Arm:
        main = Variant(self._study)
        variant, suffix = own or main, f"@{self._author}" if self._author else ""
        description = Description(
            name=name + suffix,
            title=f"{title}, by {self._author}" if self._author else title,
            group=group,
            settings=[variant.settings, count],
            basis=self._basis,
            reference="" if group == "signs" else f"signs{suffix}",
            ungrounded=variant.study.ungrounded,
            no_language_model=not variant.study.uses_language_model,
            note="cannot differ from the full method" if own and own.settings == main.settings else "",
            permutations=count,
            aliases=(name, "learner") if group == "learners" else (name,),
        )
        self.variants[description.name] = variant

        def fit(unit: Unit, choice: Choice | None) -> Fitted:
            searches = self._searches()
            if (model := searches.model(variant, unit)) is None:
                raise Unavailable(f"The search of {unit.fold.name} with seed {unit.seed} wrote no usable sign.")
            fitted = on_model(searches, model, unit, choice)
            origin = {"search": searches.name(variant, unit), "model": model.fingerprint, "signs": len(model.signs)}
            return Fitted(fitted.validation, fitted.choice | origin, fitted.predict)

        return Arm(description, fit, stressed=group == "signs", once=bool(count))


def sign_arms(
    study: Study, plan: Plan, basis: str, searches: Callable[[], ArmSearches]
) -> tuple[list[Arm], dict[str, Variant]]:
    """The study's author has every arm, and each further author the main one."""
    own = SignArms(study, plan, basis, searches)
    further = [SignArms(_by(study, author), plan, basis, searches) for author in plan.authors]
    arms = [own.main(), *(each.main() for each in further), *own.others()]
    return arms, {name: variant for each in (own, *further) for name, variant in each.variants.items()}


def _by(study: Study, author: str) -> Study:
    """The study's own server, key and prices belong to its own author, so none is handed to another."""
    name = re.sub(r"^exchange:(.+)", lambda found: f"exchange:{Path(found[1]).expanduser().absolute()}", author)
    return study.changed({"author": {"name": name, "wait": study.author.wait}})


def _as_frozen(searches: ArmSearches, model: SignModel, unit: Unit, _: Choice | None) -> Fitted:
    def predict(rows: np.ndarray, shift: str) -> Predictions:
        outputs = model.infer(searches.inputs(rows, shift))
        return {"probabilities": outputs.probabilities, "calls": outputs.calls}

    return Fitted(model.manifest.validation_balanced_accuracy, {}, predict)


def _swapped(family: str, searches: ArmSearches, model: SignModel, unit: Unit, choice: Choice | None) -> Fitted:
    return tuned(FAMILIES[family], searches.cohort, functools.partial(searches.values, model), unit, choice)


def _deleting(searches: ArmSearches, model: SignModel, unit: Unit, _: Choice | None) -> Fitted:
    """A deleted sign takes its development median. The ranking is the frozen model's, from validation."""
    ranked = np.argsort([-each.importance for each in model.manifest.signs], kind="stable")
    random = np.random.default_rng(unit.seed)
    sets = {
        "none": [ranked[:0]],
        "top": [ranked[:DELETED_SIGNS]],
        "random": [random.permutation(ranked)[:DELETED_SIGNS] for _ in range(RANDOM_DELETIONS)],
    }

    def predict(rows: np.ndarray, shift: str) -> Predictions:
        x = model.measure(inputs := searches.inputs(rows, shift))

        def calls(deleted: np.ndarray) -> np.ndarray:
            values = np.where(np.isin(np.arange(len(ranked)), deleted), np.nan, x)
            return model.infer(replace(inputs, sign_values=lambda *_: values)).calls

        return {name: np.stack([calls(deleted) for deleted in each]) for name, each in sets.items()}

    return Fitted(None, {"top": [model.signs[index].name for index in sets["top"][0]]}, predict)


def _permuting(count: int, searches: ArmSearches, model: SignModel, unit: Unit, _: Choice | None) -> Fitted:
    """Refits a small learner on the true labels, and then on each permutation of them.

    Expected directions predict without any label, so with them a permuted fit may rightly beat chance, and could
    mask a leak. Both are fitted: without them for the control, and with them to show what they give alone.
    """
    cohort, learner, rows = searches.cohort, model.learner, unit.rows(searches.cohort)
    x, truth, random = searches.values(model, rows, PLAIN), cohort.labels[rows], np.random.default_rng(unit.seed)
    expected = np.array([direction(sign, cohort.classes) for sign in model.signs])
    priors = {"without_prior": 0 * expected, "with_prior": expected}
    filled, z, refits = learner.filled(x), learner.standardised(x), []
    for number in range(count + 1):
        labels = permuted_within(truth, cohort.sites[rows], random) if number else truth
        forest = fit_forest(filled, labels, PERMUTATION_TREES, number)
        refits.append((forest, {name: fit_linear(z, labels, prior) for name, prior in priors.items()}))

    def predict(rows: np.ndarray, shift: str) -> Predictions:
        x = searches.values(model, rows, shift)
        filled, z, calls = learner.filled(x), learner.standardised(x), {name: [] for name in priors}  # type: ignore[var-annotated]
        for forest, linear in refits:
            votes = forest.probabilities(filled)
            for name, coefficients in linear.items():
                calls[name].append((votes + softmax(z @ coefficients[:-1] + coefficients[-1])).argmax(1))
        return {name: np.array(each, np.int16) for name, each in calls.items()}

    return Fitted(None, {"trees": PERMUTATION_TREES}, predict)
