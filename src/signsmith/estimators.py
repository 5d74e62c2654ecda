"""scikit-learn estimators. `X` is a sequence of image paths or arrays."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from signsmith.cohort.loading import cohort_from_arrays
from signsmith.cohort.words import spelling_key
from signsmith.errors import InputError, RunFailure
from signsmith.jobs.fit import fit_signs
from signsmith.models.inference import Outputs
from signsmith.models.predictor import Image, Predictor
from signsmith.models.signs import SignModel
from signsmith.progress import silent
from signsmith.runs.folder import FINAL
from signsmith.runs.recording import identity
from signsmith.sandbox.pool import Sandbox
from signsmith.search.freezing import load_frozen
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.storage import canonical_json, sha256
from signsmith.study.loading import load_study
from signsmith.study.settings import Study


class _SignEstimator(BaseEstimator):
    def __init__(
        self,
        task: str = "",
        *,
        author: str = "catalogue",
        literature: Path | str | None = None,
        offline: bool = False,
        ungrounded: bool = False,
        recipe: str = "default",
        sandbox: str = "auto",
        random_state: int = 0,
        out: Path | str | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.task, self.author, self.recipe, self.random_state = task, author, recipe, random_state
        self.literature, self.offline, self.ungrounded = literature, offline, ungrounded
        self.sandbox, self.out, self.settings = sandbox, out, settings

    def fit(
        self,
        X: Sequence[Image],
        y: Sequence[Any],
        groups: Sequence[Any] | None = None,
        sites: Sequence[Any] | None = None,
    ) -> Self:
        """Search and fit on all of `X`, and return the estimator. Nothing is held out: cross-validate for a score.

        `X` holds image paths or arrays, `y` their classes, `groups` their patients and `sites` their hospitals.
        """
        study, self.classes_ = self._study(), np.unique(y)
        cohort = cohort_from_arrays(_images(X), list(y), sites=sites, patients=groups, positive=study.cohort.positive)
        if len(cohort.classes) != len(self.classes_) or len(self.classes_) < 2:
            raise InputError("y needs at least two classes, each spelled in one way.")
        keys = [spelling_key(name) for name in cohort.classes]
        self._columns = [keys.index(spelling_key(str(label))) for label in self.classes_]
        sends = study.uses_language_model or not (study.ungrounded or study.network.offline)
        what = identity(study, cohort, [])
        with tempfile.TemporaryDirectory() as scratch, Sandbox(study.sandbox) as sandbox:
            kept = self.out or ("signsmith-fits" if sends else None)
            folder = Path(kept or scratch).absolute() / sha256(canonical_json(what))[:12]
            rows = {FINAL: np.arange(len(cohort))}
            ledger = fit_signs(study, MeasuredCohort(cohort, sandbox), rows, folder, what, silent, is_kept=bool(kept))
            if not ledger.find("frozen", FINAL):
                raise RunFailure(
                    "No program with a usable sign was written. Set `out` to keep the programs and their errors."
                )
            self.model_, self.run_ = load_frozen(ledger, FINAL, SignModel), folder if kept else None
        return self

    def _study(self) -> Study:
        if not self.task:
            raise InputError('Say what to tell apart, as in task="melanoma versus nevus in dermoscopy".')
        named = {
            "task": self.task,
            "author.name": None if self.author == "catalogue" else self.author,  # named, it would join a program
            "evidence.literature": self.literature,
            "evidence.ungrounded": self.ungrounded,
            "network.offline": self.offline,
            "recipe": self.recipe,
            "sandbox.kind": self.sandbox,
            "seed": self.random_state,
        }
        return load_study(Path(), named | (self.settings or {}))

    def _infer(self, X: Sequence[Image]) -> Outputs:
        check_is_fitted(self, "model_")
        with Predictor(self.model_, self._study().sandbox) as predictor:
            outputs = self.model_.infer(predictor.inputs(_images(X)))
        for row, problem in outputs.problems.items():  # an array has no place to say so
            raise InputError(f"Row {row} has no result. {problem} `Predictor` answers for each image apart.")
        return outputs


class SignClassifier(ClassifierMixin, _SignEstimator):
    """The whole search for signs as a scikit-learn classifier.

    Parameters
    ----------
    task : str
        What to tell apart, in a sentence that names the kind of image.
    author, literature, offline, ungrounded, recipe, sandbox : optional
        As the options of `signsmith run`.
    random_state : int, optional
        The study's seed.
    out : path, optional
        Each fit keeps its ledger in a new folder here. By default `signsmith-fits` if anything is sent, else nowhere.
    settings : dict, optional
        Any other setting of a study, named as in `budget.rounds`.

    Attributes
    ----------
    model_ : FrozenModel
        `model_.save(path)` writes a file that `signsmith predict` reads.

    Examples
    --------
    >>> classifier = signsmith.SignClassifier("melanoma versus nevus", ungrounded=True, settings={"budget.rounds": 1})
    >>> classifier.fit(images, labels).predict_proba(images[:3]).shape
    (3, 2)
    """

    def predict_proba(self, X: Sequence[Image]) -> np.ndarray:
        return self._infer(X).probabilities[:, self._columns]

    def predict(self, X: Sequence[Image]) -> np.ndarray:
        """The class furthest above its share of the training data: the most probable one, if those are equal."""
        calls = self._infer(X).calls
        return self.classes_[np.argsort(self._columns)[calls]]


class SignTransformer(TransformerMixin, _SignEstimator):
    """Images to the values of the signs that the search kept, for any learner.

    Parameters
    ----------
    task, author, literature, offline, ungrounded, recipe, sandbox, random_state, out, settings
        As for `SignClassifier`.

    Examples
    --------
    >>> signs = signsmith.SignTransformer("melanoma versus nevus", ungrounded=True, settings={"budget.rounds": 1})
    >>> signs.fit(images, labels).transform(images[:3]).shape == (3, len(signs.get_feature_names_out()))
    True
    """

    def transform(self, X: Sequence[Image]) -> np.ndarray:
        """A value that could not be measured is the sign's median in training."""
        values = self._infer(X).signs
        return self.model_.learner.filled(values)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "model_")
        return np.array([sign.name for sign in self.model_.signs], object)


def _images(X: Any) -> list[Any]:
    """Also from a one-column table of paths."""
    return list(np.asarray(X)[:, 0] if len(getattr(X, "shape", ())) == 2 and X.shape[1] == 1 else X)
