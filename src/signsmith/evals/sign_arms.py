"""The arms built on signs: the method itself, its ablations, other learners, deletion and the permutation controls."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from signsmith.classifiers.decision_rule import softmax
from signsmith.classifiers.linear import fit_linear, linear_logits
from signsmith.classifiers.trees import fit_forest
from signsmith.evals.arms import Arm, Choice, Description, Fitted, Group, Predictions, Unavailable, Unit
from signsmith.evals.plan import Plan
from signsmith.evals.shifts import PLAIN
from signsmith.evals.sign_searches import ArmSearches, Variant
from signsmith.evals.tuning import FAMILIES, Family, tuned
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


@dataclass(frozen=True, kw_only=True)
class SignArm(Arm):
    variant: Variant


def sign_arms(study: Study, plan: Plan, basis: str, searches: Callable[[], ArmSearches]) -> Iterator[SignArm]:
    """The study's author has every arm, and each further author the main one. Only fitting calls `searches`."""

    def arm(name: str, title: str, group: Group, on_model: OnModel, variant: Variant, count: int = 0) -> SignArm:
        author = _author(variant.study)
        suffix = f"@{author}" if author else ""
        changes_nothing = group == "ablations" and variant.settings == main.settings
        description = Description(
            name=name + suffix,
            title=f"{title}, by {author}" if author else title,
            group=group,
            settings=[variant.settings, count],
            basis=basis,
            reference="" if group == "signs" else f"signs{suffix}",
            ungrounded=variant.study.ungrounded,
            no_language_model=not variant.study.uses_language_model,
            note="cannot differ from the full method" if changes_nothing else "",
            permutations=count,
            aliases=(name, "learner") if group == "learners" else (name,),
        )

        def fit(unit: Unit, choice: Choice | None) -> Fitted:
            if (model := searches().model(variant, unit)) is None:
                raise Unavailable(f"The search of {unit.fold.name} with seed {unit.seed} wrote no usable sign.")
            fitted = on_model(searches(), model, unit, choice)
            origin = {"search": variant.search_name(basis, unit), "model": model.fingerprint, "signs": len(model.signs)}
            return replace(fitted, choice=fitted.choice | origin)

        return SignArm(description, fit, stressed=group == "signs", once=bool(count), variant=variant)

    main = Variant(study)
    for variant in (main, *(Variant(_by(study, author)) for author in plan.authors)):
        yield arm("signs", "Signs", "signs", _as_frozen, variant)
    switches = [name for name, value in study.method if value is True]
    departures = {f"without-{name}": (f"Without {name}", {"without": [*study.without, name]}) for name in switches}
    for name, (title, changes) in (ABLATIONS | departures).items():
        yield arm(name, title, "ablations", _as_frozen, Variant(study.changed(changes)))
    for name, family in FAMILIES.items():
        yield arm(f"learner:{name}", family.title, "learners", functools.partial(_swapped, family), main)
    yield arm("deletion", "Deletion of signs", "deletion", _deleting, main)
    permuting = functools.partial(_permuting, plan.permutations)
    yield arm("permutations", "Permuted labels", "controls", permuting, main, plan.permutations)
    unguided = Variant(study.changed({"without": [*study.without, "prior"]}), permuted=True)
    yield arm("permuted-search", "Whole search on permuted labels, no prior", "controls", _as_frozen, unguided)


def _author(study: Study) -> str:
    """As an arm's name shows it; empty without a language model."""
    kind, target = study.author.kind, study.author.target
    return f"{kind}:{Path(target).name if kind == 'exchange' else target}" * study.uses_language_model


def _by(study: Study, author: str) -> Study:
    """The study's own server, key and prices belong to its own author, so none is handed to another."""
    name = re.sub(r"^exchange:(.+)", lambda found: f"exchange:{Path(found[1]).expanduser().absolute()}", author)
    return study.changed({"author": {"name": name, "wait": study.author.wait}})


def _as_frozen(searches: ArmSearches, model: SignModel, unit: Unit, _: Choice | None) -> Fitted:
    def predict(rows: np.ndarray, shift: str) -> Predictions:
        outputs = model.infer(searches.inputs(rows, shift))
        return {"probabilities": outputs.probabilities, "calls": outputs.calls}

    return Fitted(model.manifest.validation_balanced_accuracy, {}, predict)


def _swapped(family: Family, searches: ArmSearches, model: SignModel, unit: Unit, choice: Choice | None) -> Fitted:
    return tuned(family, searches.cohort, functools.partial(searches.values, model), unit, choice)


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
        filled, z = learner.filled(x), learner.standardised(x)
        calls: dict[str, list[np.ndarray]] = {name: [] for name in priors}
        for forest, linear in refits:
            votes = forest.probabilities(filled)
            for name, coefficients in linear.items():
                calls[name].append((votes + softmax(linear_logits(coefficients, z))).argmax(1))
        return {name: np.array(each, np.int16) for name, each in calls.items()}

    return Fitted(None, {"trees": PERMUTATION_TREES}, predict)
