"""The only way to score test data. Every opening is counted and recorded before an image or a label is read."""

import io
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from signsmith.boundary.ledger import Ledger
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.splits import Fold
from signsmith.errors import RunFailure
from signsmith.metrics.held_out import FoldPredictions
from signsmith.metrics.no_result import counted_wrong
from signsmith.runs import registry
from signsmith.runs.folder import PRIVATE
from signsmith.spreadsheet import to_csv
from signsmith.storage import write_atomically

Predicted = tuple[np.ndarray, np.ndarray, dict[int, str]]  # probabilities, calls, and why a row has no result
Predict = Callable[[np.ndarray], Predicted]  # from rows of the cohort


def count_opening(cohort: Cohort, rows: np.ndarray, name: str = "") -> int:
    """How often the most opened of these images has now served as test data on this machine. A `name` counts once."""
    return registry.count("opening", name or uuid.uuid4().hex, (cohort.digests[row] for row in rows))


def open_test_data(ledger: Ledger, cohort: Cohort, name: str, rows: np.ndarray, **facts: Any) -> None:
    """For what the ledger holds as frozen under `name`."""
    if not ledger.find("frozen", name):
        raise RunFailure(f"The test data of {name} stays sealed until its model is frozen.")
    opening = {"fold": name, "images": len(rows), "fingerprint": cohort.fingerprint(rows), **facts}
    ledger.append("test_opened", opening | {"openings": count_opening(cohort, rows)})


def score_once(ledger: Ledger, cohort: Cohort, fold: Fold, predict: Predict) -> FoldPredictions:
    """A resumed run reads the predictions that it made, and does not open the fold again."""
    path = ledger.folder / PRIVATE / "predictions" / f"{fold.name}.npz"
    if ledger.find("test_scored", fold.name) and path.exists():
        with np.load(path) as stored:
            probabilities, calls = stored["probabilities"], stored["calls"]
            problems = {int(row): text for row, text in stored.get("problems", np.zeros((0, 2))).tolist()}
    else:
        open_test_data(ledger, cohort, fold.name, fold.test)
        probabilities, calls, problems = predict(fold.test)
        probabilities, calls = counted_wrong(probabilities, calls, cohort.labels[fold.test], problems)
        listed = np.array(list(problems.items()), str)
        np.savez(content := io.BytesIO(), probabilities=probabilities, calls=calls, problems=listed)
        write_atomically(path, content.getvalue())
        ledger.append("test_scored", {"problems": sorted(problems.values())} if problems else {}, key=fold.name)
    labels, groups = cohort.labels[fold.test], cohort.groups[fold.test]
    return FoldPredictions(fold.held_out or fold.name, labels, groups, probabilities, calls, problems)


def write_predictions(
    ledger: Ledger, cohort: Cohort, names: Sequence[str], truth: np.ndarray, folds: Mapping[Fold, FoldPredictions]
) -> None:
    """`truth` and the calls hold, for each image, one index into `names` or a row of booleans."""
    spelled = np.array(names)

    def in_words(chosen: np.ndarray) -> str:
        return "; ".join(np.atleast_1d(spelled[chosen]))

    def result(made: FoldPredictions, at: int) -> list[object]:
        if at in made.problems:
            return [None, *[None] * len(names), made.problems[at]]
        return [in_words(made.calls[at]), *made.probabilities[at].round(4).tolist(), None]

    rows = [
        [cohort.names[row], fold.name, in_words(truth[row]), *result(made, at)]
        for fold, made in folds.items()
        for at, row in enumerate(fold.test)
    ]
    header = ["image", "fold", "label", "prediction", *(f"probability_{name}" for name in names), "problem"]
    write_atomically(ledger.folder / PRIVATE / "predictions.csv", to_csv([header, *rows]))
