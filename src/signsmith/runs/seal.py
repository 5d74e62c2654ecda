"""The only way to score test data. Every opening is counted and recorded before an image or a label is read."""

import io
import uuid
from collections.abc import Callable, Mapping

import numpy as np

from signsmith.boundary.ledger import Ledger
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.splits import Fold
from signsmith.errors import RunFailure
from signsmith.metrics.held_out import FoldPredictions
from signsmith.runs import registry
from signsmith.runs.folder import PRIVATE
from signsmith.spreadsheet import to_csv
from signsmith.storage import write_atomically

# From rows of the cohort to their probabilities and calls.
Predictor = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def count_opening(cohort: Cohort, rows: np.ndarray) -> int:
    """How often the most opened of these images has now served as test data on this machine."""
    return registry.count("opening", uuid.uuid4().hex, (cohort.digests[row] for row in rows))


def score_once(ledger: Ledger, cohort: Cohort, fold: Fold, predict: Predictor) -> FoldPredictions:
    """A resumed run reads the predictions that it made, and does not open the fold again."""
    if not ledger.find("frozen", fold.name):
        raise RunFailure(f"The test data of {fold.name} stays sealed until its model is frozen.")
    path = ledger.folder / PRIVATE / "predictions" / f"{fold.name}.npz"
    if ledger.find("test_scored", fold.name) and path.exists():
        with np.load(path) as stored:
            probabilities, calls = stored["probabilities"], stored["calls"]
    else:
        opening = {"fold": fold.name, "images": len(fold.test), "fingerprint": cohort.fingerprint(fold.test)}
        ledger.append("test_opened", opening | {"openings": count_opening(cohort, fold.test)})
        probabilities, calls = predict(fold.test)
        np.savez(content := io.BytesIO(), probabilities=probabilities, calls=calls)
        write_atomically(path, content.getvalue())
        ledger.append("test_scored", {}, key=fold.name)
    return FoldPredictions(
        fold.held_out or fold.name, cohort.labels[fold.test], cohort.groups[fold.test], probabilities, calls
    )


def write_predictions(ledger: Ledger, cohort: Cohort, parts: Mapping[Fold, FoldPredictions]) -> None:
    header = ["image", "fold", "label", "prediction", *(f"probability_{name}" for name in cohort.classes)]
    rows = [
        [cohort.names[row], fold.name, cohort.classes[label], cohort.classes[call], *probabilities.round(4).tolist()]
        for fold, part in parts.items()
        for row, label, call, probabilities in zip(fold.test, part.labels, part.calls, part.probabilities, strict=True)
    ]
    write_atomically(ledger.folder / PRIVATE / "predictions.csv", to_csv([header, *rows]))
