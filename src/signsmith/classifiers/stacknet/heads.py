"""Linear classifiers on a frozen network's features, with their out-of-fold logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from signsmith.classifiers.decision_rule import sigmoid, softmax
from signsmith.classifiers.linear import balancing_weights
from signsmith.classifiers.stacknet.blending import fit_blend
from signsmith.classifiers.training import Split

COMPONENTS = 384  # the penalty would silence the rest, and a fit then costs the same for any network
PENALTIES = (0.3, 0.1, 0.03, 0.01)  # for features whose variances add up to 1; strongest first
WORTHWHILE_GAIN = 0.005  # in log loss, for which a weaker penalty is taken


@dataclass(frozen=True)
class FittedHeads:
    coefficients: np.ndarray  # (features + 1, classes), the last row being the intercepts
    out_of_fold: np.ndarray  # the logits of each split's held rows, one split after another
    penalty: float


def fit_heads(features: np.ndarray, labels: np.ndarray, splits: Sequence[Split], one_vs_all: bool) -> FittedHeads:
    """Balanced one-vs-all logistic regressions, or one balanced softmax. The splits choose the penalty."""
    centre, spread = features.mean(0, dtype=np.float32), features.std(0, dtype=np.float32) + np.float32(1e-4)
    spread *= features.shape[1] ** 0.5
    standard = (features - centre) / spread
    axes = _principal_axes(standard)
    design = np.column_stack([standard @ axes, np.ones(len(features), np.float32)])
    held_labels = np.concatenate([labels[held] for _, held in splits])
    fitted = [np.zeros((design.shape[1], labels.max() + 1))] * len(splits)
    tried: list[tuple[float, float, np.ndarray]] = []
    for penalty in PENALTIES:
        fitted = [
            _regression(design[fit], labels[fit], penalty, one_vs_all, start)
            for (fit, _), start in zip(splits, fitted, strict=True)
        ]
        logits = np.concatenate([design[held] @ each for (_, held), each in zip(splits, fitted, strict=True)])
        loss = fit_blend({"heads": logits}, held_labels)[1]
        if tried and loss > tried[-1][0] - WORTHWHILE_GAIN:
            break
        tried.append((loss, penalty, logits))
    _, penalty, logits = tried[-1]
    whole = _regression(design, labels, penalty, one_vs_all, fitted[0])
    slopes = axes @ whole[:-1] / spread[:, None]
    return FittedHeads(np.vstack([slopes, whole[-1] - centre @ slopes]), logits, penalty)


def _principal_axes(standard: np.ndarray) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd

    return randomized_svd(standard, min(COMPONENTS, *standard.shape), n_iter=1, random_state=0)[2].T


def _regression(
    design: np.ndarray, labels: np.ndarray, penalty: float, one_vs_all: bool, start: np.ndarray
) -> np.ndarray:
    from scipy.optimize import minimize

    members = np.eye(start.shape[1])[labels]
    weights = balancing_weights(labels)[:, None]
    if one_vs_all:  # a class weighs as much as all the others, which share their half equally
        weights = weights * (members + (1 - members) / (start.shape[1] - 1)) * start.shape[1] / 2
    pull = np.append(np.full(len(start) - 1, penalty), 0)[:, None]
    # In units of each coefficient's curvature, the optimiser needs a tenth of the steps.
    unit = ((design**2).sum(0)[:, None] / 8 + pull) ** -0.5

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = flat.reshape(start.shape) * unit
        logits = (design @ coefficients.astype(np.float32)).astype(float)
        if one_vs_all:
            stated, losses = sigmoid(logits), np.logaddexp(0, logits) - members * logits
        else:
            stated = softmax(logits)
            losses = -members * np.log(stated + 1e-300)
        gradient = design.T @ (weights * (stated - members)).astype(np.float32) + pull * coefficients
        return (weights * losses).sum() + (pull * coefficients**2).sum() / 2, (gradient * unit).ravel()

    found = minimize(objective, (start / unit).ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
    return found.reshape(start.shape) * unit
