from .auditing.audit import audit
from .boundary.gateway import NetworkSettings
from .errors import InputError, RunFailure, SignsmithError
from .estimators import SignClassifier, SignTransformer
from .jobs.check import check
from .jobs.estimate import estimate
from .jobs.evaluate import evaluate
from .jobs.evolve import evolve
from .jobs.refine.job import refine
from .jobs.replay import replay
from .jobs.review import review
from .jobs.run import run
from .jobs.stack import stack
from .models.loading import load_model
from .models.predictor import Prediction, Predictor, predict
from .reports.results import RunResult
from .sandbox.settings import SandboxSettings
from .study.loading import load_study
from .study.settings import Study

__all__ = [
    "InputError",
    "NetworkSettings",
    "Prediction",
    "Predictor",
    "RunFailure",
    "RunResult",
    "SandboxSettings",
    "SignClassifier",
    "SignTransformer",
    "SignsmithError",
    "Study",
    "audit",
    "check",
    "estimate",
    "evaluate",
    "evolve",
    "load_model",
    "load_study",
    "predict",
    "refine",
    "replay",
    "review",
    "run",
    "stack",
]
