"""Learners on fixed features. Each has twelve configurations, chosen on the inner folds, and is calibrated."""

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from signsmith.classifiers.decision_rule import softmax
from signsmith.classifiers.linear import balancing_weights, fit_calibration
from signsmith.classifiers.recipe import Recipe
from signsmith.classifiers.training import typical_and_spread
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.splits import inner_folds
from signsmith.cores import working_in_threads
from signsmith.evals.arms import Choice, Fitted, Predictions, Unavailable, Unit
from signsmith.evals.shifts import PLAIN
from signsmith.metrics import scores

Logits = Callable[[np.ndarray], np.ndarray]
Values = Callable[[np.ndarray, str], np.ndarray]  # for rows of the cohort, under a shift
LARGEST_Z = 6
NEEDS_EXTRA = 'is not installed: pip install ".[benchmark]"'


@dataclass(frozen=True)
class Family:
    title: str
    configurations: list[dict[str, Any]]
    # From (x, labels, configurations, seed, is_final) to a model for each configuration, in turn.
    fit: Callable[[np.ndarray, np.ndarray, Sequence[dict[str, Any]], int, bool], Iterator[Logits]]


def grid(**values: Sequence[Any]) -> list[dict[str, Any]]:
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())]


def _logits_of(model: Any) -> Logits:
    if not hasattr(model, "decision_function"):
        return lambda x: np.log(model.predict_proba(x) + 1e-4)
    if len(model.classes_) > 2:
        return model.decision_function
    return lambda x: np.outer(model.decision_function(x), (-0.5, 0.5))


def _logistic(x: np.ndarray, labels: np.ndarray, settings: Sequence[dict], seed: int, _: bool) -> Iterator[Logits]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    # The solution lies in the span of the rows, so a wide table is fitted there: the same model, much sooner.
    basis = np.linalg.qr(x.T)[0] if x.shape[1] > len(x) else np.eye(x.shape[1], dtype=x.dtype)
    model = LogisticRegression(class_weight="balanced", max_iter=300, warm_start=True)
    reduced = x @ basis
    for each in settings:
        # NumPy and SciPy each bring a BLAS, whose threads fight over the cores when the solver alternates between them.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), working_in_threads():
            logits = _logits_of(model.set_params(**each).fit(reduced, labels))
        yield lambda x, logits=logits: logits(x @ basis)  # type: ignore[misc]


def _forest(x: np.ndarray, labels: np.ndarray, settings: Sequence[dict], seed: int, final: bool) -> Iterator[Logits]:
    from sklearn.ensemble import RandomForestClassifier

    trees = Recipe().trees if final else Recipe().search_trees
    for each in settings:
        forest = RandomForestClassifier(trees, class_weight="balanced", random_state=seed, **each)
        yield _logits_of(forest.fit(x, labels))


def _svm(x: np.ndarray, labels: np.ndarray, settings: Sequence[dict], seed: int, _: bool) -> Iterator[Logits]:
    from sklearn.svm import SVC

    for each in settings:
        yield _logits_of(SVC(C=each["C"], gamma=each["gamma"] / x.shape[1], class_weight="balanced").fit(x, labels))


def _tree(x: np.ndarray, labels: np.ndarray, settings: Sequence[dict], seed: int, _: bool) -> Iterator[Logits]:
    from sklearn.tree import DecisionTreeClassifier

    for each in settings:
        yield _logits_of(DecisionTreeClassifier(class_weight="balanced", random_state=seed, **each).fit(x, labels))


def _boosting(x: np.ndarray, labels: np.ndarray, settings: Sequence[dict], seed: int, _: bool) -> Iterator[Logits]:
    try:
        from xgboost import XGBClassifier
    except ImportError:
        raise Unavailable(f"XGBoost {NEEDS_EXTRA}") from None
    for each in settings:
        model = XGBClassifier(subsample=0.8, colsample_bytree=0.5, max_bin=32, random_state=seed, n_jobs=1, **each)
        yield _logits_of(model.fit(x, labels, sample_weight=balancing_weights(labels)))


FAMILIES = {
    "logistic": Family("Logistic regression", grid(C=[float(f"{c:.2g}") for c in np.logspace(-4, 1, 12)]), _logistic),
    "svm": Family("RBF-SVM", grid(C=(0.3, 1, 3, 10), gamma=(0.1, 0.3, 1)), _svm),
    "tree": Family("One tree", grid(max_depth=(2, 3, 5, 8), min_samples_leaf=(20, 8, 3)), _tree),
    "forest": Family("Random forest", grid(max_depth=(4, 8, 16), min_samples_leaf=(8, 5, 3, 1)), _forest),
    "xgboost": Family(
        "XGBoost", grid(max_depth=(2, 3, 5), learning_rate=(0.05, 0.15), n_estimators=(50, 150)), _boosting
    ),
}


def site_macro(cohort: Cohort, rows: np.ndarray, calls: np.ndarray) -> float:
    """Balanced accuracy as a search validates it: each class's recall is a mean over sites."""
    counts = scores.confusion_by_site(cohort.labels[rows], calls, len(cohort.classes), cohort.sites[rows])
    return float(scores.mean_of_known(scores.mean_of_known(scores.recalls(counts), 0)))


def calibrated(logits: np.ndarray, calibration: Sequence[float], labels: np.ndarray) -> Predictions:
    """Probabilities for the mix of classes in `labels`, and the calls that give the best balanced accuracy."""
    even = calibration[0] * logits + np.asarray(calibration[1:])
    return {"probabilities": softmax(even + np.log(np.bincount(labels))), "calls": even.argmax(1)}


def standardiser(x: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A value that could not be measured becomes the median."""
    centre, spread = typical_and_spread(x)
    spread = np.maximum(spread, np.nanstd(np.where(np.isnan(x), centre, x), 0))  # rare activations are not outliers
    return lambda x: np.nan_to_num((x - centre) / spread).clip(-LARGEST_Z, LARGEST_Z).astype(np.float32)


def tuned(family: Family, cohort: Cohort, values: Values, unit: Unit, choice: Choice | None) -> Fitted:
    rows = unit.rows(cohort)
    choice = choice or _choose(family, cohort, values, rows, unit.seed)
    x, labels = values(rows, PLAIN), cohort.labels[rows]
    scale, calibration = standardiser(x), choice["calibration"]
    logits = next(family.fit(scale(x), labels, [choice["configuration"]], unit.seed, True))
    return Fitted(
        choice["validation"],
        choice,
        lambda rows, shift: calibrated(logits(scale(values(rows, shift))), calibration, labels),
    )


def _choose(family: Family, cohort: Cohort, values: Values, rows: np.ndarray, seed: int) -> Choice:
    splits, by_split = inner_folds(cohort, rows, seed), []
    for fit, held in splits:
        scale = standardiser(x := values(fit, PLAIN))
        validated = scale(values(held, PLAIN))
        models = family.fit(scale(x), cohort.labels[fit], family.configurations, seed, False)
        by_split.append([logits(validated) for logits in models])
    held = np.concatenate([held for _, held in splits])
    candidates: np.ndarray = np.concatenate(by_split, 1)
    accuracies = [site_macro(cohort, held, logits.argmax(1)) for logits in candidates]
    best = int(np.argmax(accuracies))
    return {
        "configuration": family.configurations[best],
        "validation": accuracies[best],
        "calibration": fit_calibration(candidates[best].astype(float), cohort.labels[held]).tolist(),
    }
