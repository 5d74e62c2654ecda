"""Class-balanced logistic regression that starts from an expected direction for each sign, and calibration."""

from collections.abc import Callable

import numpy as np

from signsmith.classifiers.decision_rule import softmax

PENALTY = 0.4  # times the number of signs: the more there are, the less each may weigh
PRIOR_WEIGHT = 1.0
SLOPE_PENALTY = 4.0
OFFSET_PENALTY = 400.0  # offsets move the threshold, and on a few hundred images they are mostly noise


def balancing_weights(labels: np.ndarray) -> np.ndarray:
    counts = np.bincount(labels)
    return len(labels) / np.count_nonzero(counts) / counts[labels]


def linear_logits(coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The last row of `coefficients` is the intercepts."""
    return np.asarray(x, float) @ coefficients[:-1] + coefficients[-1]


def _log_loss(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The weighted loss, and its gradient by the logits."""
    residual, rows = softmax(logits), np.arange(len(labels))
    loss = -weights @ np.log(residual[rows, labels] + 1e-300)
    residual[rows, labels] -= 1
    return loss, residual * weights[:, None]


def _minimise(objective: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize

    return minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-8, "maxiter": 300}).x


def fit_linear(z: np.ndarray, labels: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Coefficients shaped (signs + 1, classes), the last row being the intercepts.

    `directions` is (signs, classes): 1 where a class is expected to have higher values, -1 lower, 0 unknown. The
    penalty pulls towards those directions instead of towards zero, which matters when images are few.
    """
    signs, classes = directions.shape
    design, weights = np.column_stack([z, np.ones(len(z))]), balancing_weights(labels)
    expected = np.vstack([PRIOR_WEIGHT * directions / np.maximum((z @ directions).std(0), 1), np.zeros(classes)])
    stiffness = np.append(np.full(signs, PENALTY * signs), 0)[:, None]

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = flat.reshape(expected.shape)
        loss, residual = _log_loss(design @ coefficients, labels, weights)
        pull = stiffness * (coefficients - expected)
        return loss + (pull * (coefficients - expected)).sum() / 2, (design.T @ residual + pull).ravel()

    return _minimise(objective, expected.ravel()).reshape(expected.shape)


def fit_calibration(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """One slope and an offset for each class that make out-of-fold `logits` right where classes are equally common."""
    weights, unchanged = balancing_weights(labels), no_calibration(logits.shape[1])
    stiffness = np.where(unchanged, SLOPE_PENALTY, OFFSET_PENALTY)

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        loss, residual = _log_loss(values[0] * logits + values[1:], labels, weights)
        pull = stiffness * (values - unchanged)
        return loss + pull @ (values - unchanged) / 2, np.append((residual * logits).sum(), residual.sum(0)) + pull

    fitted = _minimise(objective, unchanged)
    fitted[0] = max(fitted[0], 0.05)  # signs that are worse than chance give even odds, never a reversed call
    return fitted


def no_calibration(classes: int) -> np.ndarray:
    return np.append(1.0, np.zeros(classes))
